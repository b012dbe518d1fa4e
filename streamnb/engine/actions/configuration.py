"""Which settings are in force. Explicit keys win over stored settings, and those over defaults."""

import time
from typing import Any

from pydantic import ValidationError

from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.fold.shadows import Models, by_section, check_roles, with_roles
from streamnb.errors import Refusal
from streamnb.journal.entries import Configure
from streamnb.models.registry import kind_of, settings_of
from streamnb.models.settings import FIXED_ONCE_TAUGHT, INHERITED, ModelSettings


def wishing(explicit: dict[str, dict[str, Any]], ledger_entries: int | None) -> Configure:
    defaults = {name: {**explicit[name], "kind": kind_of(name, explicit)} for name in explicit}
    return Configure(time=time.time(), explicit=explicit, defaults=defaults, ledger_entries=ledger_entries)


def changes(models: Models, entry: Configure) -> dict[str, ModelSettings]:
    """The sections that the entry would make or change."""
    sections = by_section(models)
    stored = {name: served.settings for name, served in sections.items()}
    wished = {name: _wished(name, sections.get(name), entry) for name in entry.explicit}
    check_roles(stored | wished, models)
    for name, settings in wished.items():
        if settings.shadows and name not in sections:
            leader = (stored | wished)[
                models[settings.shadows].section if settings.shadows in models else settings.shadows
            ]
            wished[name] = settings.model_copy(
                update=leader.model_dump(include=INHERITED - entry.explicit[name].keys())
            )
    return {name: settings for name, settings in wished.items() if settings != stored.get(name)}


def configured(models: Models, entry: Configure, position: int) -> dict[str, NamedModel]:
    """A changed model keeps what it has learned, unless its features are others now."""
    result, sections = dict(models), by_section(models)
    for section, settings in changes(models, entry).items():
        old, new = sections.get(section), NamedModel(section, settings, position)
        if old and (old.settings.kind, old.settings.extractor) == (settings.kind, settings.extractor):
            new.load(old.dump())
        result[old.name if old else section] = new
    return with_roles(result)


def _wished(name: str, served: NamedModel | None, entry: Configure) -> ModelSettings:
    explicit, keys = entry.explicit[name], entry.defaults[name]
    if served:
        stored = served.settings.model_dump()
        fixed = [key for key in FIXED_ONCE_TAUGHT if key in explicit and explicit[key] != stored[key]]
        if fixed and served.is_taught:
            was = f"models.{name}.{fixed[0]} is {stored[fixed[0]]!r} in the stored counts"
            raise Refusal("invalid", f"{was} and can't change: give the new value to a shadow, and promote that")
        if served.is_taught or "kind" not in fixed:
            keys = stored | explicit
    try:
        return settings_of(
            {k: v for k, v in keys.items() if keys["kind"] == "filter" or k not in ("personal", "allow", "block") or v}
        )
    except ValidationError as error:
        raise Refusal("invalid", f"models.{name}: {error.errors()[0]['msg']}") from None
