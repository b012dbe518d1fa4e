"""The config is merged with the stored settings here, before the journal. An entry holds the result."""

import time
from typing import Any

from streamnb.engine.fold.fold import Fold
from streamnb.engine.fold.long_entries.configure import checked_settings
from streamnb.engine.fold.shadows import Models, by_section
from streamnb.errors import Failure, Refusal
from streamnb.journal.entries import Configure
from streamnb.models.registry import Sections, kind_of
from streamnb.models.settings import INHERITED, ModelSettings


def configure_entry(fold: Fold, sections: Sections, ledger_entries: int | None) -> Configure | None:
    """Return the entry that puts the config in force, or None if it is in force already.

    The keys that the config gives win over stored settings, and those over the defaults.
    """
    stored = by_section(fold.models)
    try:
        wanted = checked_settings(fold.models, {name: _merged(name, sections, fold.models) for name in sections})
    except Refusal as refusal:
        raise Failure(str(refusal)) from None
    in_force = {name: model.settings for name, model in stored.items()}
    changed = {name: settings.model_dump() for name, settings in wanted.items() if settings != in_force.get(name)}
    for name in changed.keys() - stored.keys():
        if leader := wanted[name].shadows:
            changed[name] |= _inherited(leader, fold.models, in_force | wanted, given=set(sections[name]))
    if not changed and ledger_entries in (None, fold.ledger_entries):
        return None
    return Configure(time=time.time(), models=changed, ledger_entries=ledger_entries)


def _merged(name: str, sections: Sections, models: Models) -> dict[str, Any]:
    """Merge one section. A model that is new, or untaught and given another kind, starts from its kind's defaults."""
    keys, stored = dict(sections[name]), by_section(models).get(name)
    if stored and (stored.state.is_taught or keys.get("kind") in (None, stored.settings.kind)):
        return stored.settings.model_dump() | keys
    leaders = {each: {"kind": model.settings.kind} | dict(sections.get(each, {})) for each, model in models.items()}
    return keys | {"kind": kind_of(name, {**sections, **leaders, name: keys})}


def _inherited(leader: str, models: Models, sections: dict[str, ModelSettings], given: set[str]) -> dict[str, Any]:
    """Return the settings that a new shadow takes from the model that answers under its leader's name."""
    return sections[models[leader].section if leader in models else leader].model_dump(include=INHERITED - given)
