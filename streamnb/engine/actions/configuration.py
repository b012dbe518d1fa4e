"""The config is merged with the stored settings here, before the journal. An entry holds the result."""

import time
from collections.abc import Mapping
from typing import Any

from streamnb.arrays.types import Vectors
from streamnb.engine.fold.long_entries.configure import checked_settings
from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.fold.shadows import Models, by_section
from streamnb.engine.storage.state import State
from streamnb.errors import Failure, Refusal
from streamnb.features.encoders.encoder import load_encoder
from streamnb.journal.entries import Configure
from streamnb.models.registry import DEFAULT_KINDS, Sections, kind_of
from streamnb.models.settings import CAPS, ENCODER_KEYS, FIXED_ONCE_TAUGHT, INHERITED, ModelSettings


def configure_entry(state: State, sections: Sections, ledger_entries: int | None) -> Configure | None:
    """Return the entry that puts the config in force, or None if it is in force already.

    A section describes its model whole, so a key that it lacks has its default. A stored model that has no section
    stays as it is, and the models that always exist are made if they are missing. A section's model that no message has
    reached gets the default extractor too, since it has no features to lose.
    """
    fold, stored = state.fold, by_section(state.fold.models)
    in_force = {name: model.settings for name, model in stored.items()}
    sections = {name: dict[str, Any]() for name in DEFAULT_KINDS if name not in stored} | dict(sections)
    sections = {name: _with_checksum(keys) for name, keys in sections.items()}
    keys = {name: _with_stored(name, sections, fold.models) for name in sections}
    for name, model in stored.items():
        if name in sections and "extractor" not in sections[name] and not state.is_used(model):
            keys[name].pop("extractor", None)
    try:
        wanted = checked_settings(fold.models, keys)
        promoted_first = sorted(keys, key=lambda name: name not in stored or bool(stored[name].leader))
        for name in promoted_first:
            if leader := wanted[name].shadows or _promoted_to(name, stored.get(name)):
                source = _source_of(name, leader, fold.models)
                keys[name] = (in_force | wanted)[source].model_dump(include=INHERITED) | keys[name]
                wanted |= checked_settings(fold.models, keys)
    except Refusal as refusal:
        raise Failure(str(refusal)) from None
    for name, settings in wanted.items():
        if (settings.descriptions or settings.encoder_checksum) and not settings.encoder:
            key = "descriptions" if settings.descriptions else "encoder_checksum"
            raise Failure(f'models.{name}.{key} is for a model with an encoder: add encoder = "minilm" to the section')
    changed = {name: settings.model_dump() for name, settings in wanted.items() if settings != in_force.get(name)}
    if not changed and ledger_entries in (None, fold.ledger_entries):
        return None
    descriptions = {name: _description_vectors(wanted[name]) for name in changed if wanted[name].encoder}
    return Configure(time=time.time(), models=changed, ledger_entries=ledger_entries, descriptions=descriptions)


def _with_checksum(keys: Mapping[str, Any]) -> Mapping[str, Any]:
    """Load the encoder that a section names, if any, and add the checksum of its weights."""
    if not keys.get("encoder"):
        return keys
    return {**keys, "encoder_checksum": load_encoder(keys["encoder"], keys.get("encoder_checksum")).checksum}


def _description_vectors(settings: ModelSettings) -> Vectors:
    return load_encoder(str(settings.encoder), settings.encoder_checksum).vectors(list(settings.descriptions.values()))


def _with_stored(name: str, sections: Sections, models: Models) -> dict[str, Any]:
    """Add to a section what shapes its model's counts. A model that is untaught may be given another kind."""
    keys, stored = dict(sections[name]), by_section(models).get(name)
    if stored and stored.settings.shadows is not None:
        keys = {"shadows": ""} | keys  # by which it is known to have been a shadow's
    if not stored or not (stored.state.is_taught or keys.get("kind") in (None, stored.settings.kind)):
        leaders = {each: {"kind": model.settings.kind} | dict(sections.get(each, {})) for each, model in models.items()}
        return keys | {"kind": kind_of(name, {**sections, **leaders, name: keys})}
    settings = stored.settings
    if not stored.state.is_taught:
        return {"kind": settings.kind, "extractor": settings.extractor} | keys
    defaults = type(settings).model_fields
    raised = {key for key in CAPS if getattr(settings, key) > defaults[key].default}
    return settings.model_dump(include={*FIXED_ONCE_TAUGHT, *ENCODER_KEYS, *raised}) | keys


def _promoted_to(section: str, stored: NamedModel | None) -> str | None:
    """Return the name to which this section's shadow was promoted. It inherits for as long as it has that name."""
    return stored.name if stored and stored.settings.shadows is not None and stored.name != section else None


def _source_of(shadow: str, leader: str, models: Models) -> str:
    """Name the section that a shadow's section inherits from: that of the model which answers as its leader.

    Once the shadow is promoted that is its own, and it inherits from the section that has the leader's name.
    """
    return models[leader].section if leader in models and models[leader].section != shadow else leader
