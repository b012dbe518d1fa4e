"""Which settings are in force. Explicit keys win over stored settings, and those over defaults."""

import time
from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from streamnb.engine.served import Served
from streamnb.errors import Refusal
from streamnb.journal.entries import Configure
from streamnb.models.registry import with_defaults
from streamnb.models.settings import FIXED_ONCE_TAUGHT, ModelSettings


def wishing(explicit: dict[str, dict[str, Any]], ledger_entries: int | None) -> Configure:
    defaults = {name: with_defaults(name, keys).model_dump() for name, keys in explicit.items()}
    return Configure(time=time.time(), explicit=explicit, defaults=defaults, ledger_entries=ledger_entries)


def changes(models: Mapping[str, Served], entry: Configure) -> dict[str, ModelSettings]:
    """The models that the entry would make or change."""
    changed = {}
    for name, explicit in entry.explicit.items():
        served = models.get(name)
        stored = served.settings.model_dump() if served else {}
        fixed = [key for key in FIXED_ONCE_TAUGHT if key in explicit and explicit[key] != stored.get(key)]
        if served and fixed and served.is_taught:
            was = f"models.{name}.{fixed[0]} is {stored[fixed[0]]!r} in the stored counts"
            raise Refusal("invalid", f"{was} and can't change: use another model name or state")
        try:
            settings = with_defaults(
                name, stored | explicit if served and "kind" not in fixed else entry.defaults[name]
            )
        except ValidationError as error:
            raise Refusal("invalid", f"models.{name}: {error.errors()[0]['msg']}") from None
        if not served or settings != served.settings:
            changed[name] = settings
    return changed


def configured(models: Mapping[str, Served], entry: Configure) -> dict[str, Served]:
    """A changed model keeps what it has learned, unless its features are others now."""
    result = dict(models)
    for name, settings in changes(models, entry).items():
        old, result[name] = models.get(name), Served(name, settings)
        if old and (old.settings.kind, old.settings.extractor) == (settings.kind, settings.extractor):
            result[name].load(old.dump())
    return result
