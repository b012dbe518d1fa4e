"""A Configure entry makes models and changes their settings. It comes with each section's settings merged already."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from pydantic import ValidationError

from streamnb.engine.fold.fold import Fold
from streamnb.engine.fold.long_entries.class_changes import catch_up
from streamnb.engine.fold.long_entries.steps import Steps
from streamnb.engine.fold.named_model import NamedModel, Seeding
from streamnb.engine.fold.shadows import Models, by_section, check_roles
from streamnb.errors import Refusal
from streamnb.journal.entries import Configure
from streamnb.messages.outcomes import DONE, Outcome
from streamnb.models.registry import settings_of
from streamnb.models.settings import FIXED_ONCE_TAUGHT, ModelSettings


def configure(fold: Fold, entry: Configure) -> Steps[Outcome]:
    """Build each section's model. A changed model keeps what it has learned, unless its kind or its features change."""
    models, sections = dict(fold.models), by_section(fold.models)
    for section, settings in checked_settings(fold.models, entry.models).items():
        old, new = sections.get(section), NamedModel(section, settings, fold.position)
        if old and _has_same_features(old, settings):
            new.load(old.dump())
        if (leader := fold.models.get(settings.shadows or "")) and not new.state.is_taught:
            _begin_shadow(new, leader, None if entry.migrated_from else fold.position)
        if section in entry.descriptions:
            new.state.describe(entry.descriptions[section])
        models[old.name if old else section] = new
    leaders = {name: model.leader for name, model in fold.models.items()}
    yield partial(_take_over, fold, models, entry.ledger_entries or fold.ledger_entries)
    for name in () if entry.migrated_from else leaders:
        if models[name].leader not in (None, leaders[name]):
            yield partial(_compare_anew, models[name])
            yield from catch_up(fold, models[name])
    return DONE


def checked_settings(models: Models, wanted: Mapping[str, Mapping[str, Any]]) -> dict[str, ModelSettings]:
    """Validate these sections' settings against the models as they are, or refuse them all.

    The entry's writer has done so too, but on a shared journal a model may have been taught since.
    """
    sections = by_section(models)
    checked = {name: _checked(name, sections.get(name), keys) for name, keys in wanted.items()}
    check_roles({name: model.settings for name, model in sections.items()} | checked, models)
    return checked


def _begin_shadow(shadow: NamedModel, leader: NamedModel, position: int | None) -> None:
    """Give a new shadow its leader's classes' names. With a `position`, it is to be seeded with all before that."""
    if not shadow.state.classifier.has_fixed_classes:
        rules = leader.state.classifier.label_rules
        shadow.follow_names(rules.former_names, rules.retired)
    if position is None:
        return
    if leader.state.is_taught:
        shadow.seeding = Seeding(position, offered=leader.state.classifier.classes.total())
    has_same_encoder = leader.settings.encoder_checksum == shadow.settings.encoder_checksum
    if has_same_encoder and _has_same_features(leader, shadow.settings) and not shadow.state.sampled:
        shadow.state.take_sample(leader.state)


def _has_same_features(stored: NamedModel, settings: ModelSettings) -> bool:
    own = stored.settings
    has_same_vectors = not stored.state.vector_length or own.encoder_checksum == settings.encoder_checksum
    return has_same_vectors and (own.kind, own.extractor) == (settings.kind, settings.extractor)


def _checked(name: str, stored: NamedModel | None, keys: Mapping[str, Any]) -> ModelSettings:
    for key in FIXED_ONCE_TAUGHT:
        if stored and stored.state.is_taught and keys.get(key) != (value := getattr(stored.settings, key)):
            fault = f"models.{name}.{key} is {value!r} in the stored counts and can't change"
            raise Refusal("invalid", f"{fault}: give the new value to a shadow with a new name, and promote that")
    if stored and stored.state.is_taught and stored.state.vector_length:
        _check_encoder(name, stored.settings, keys)
    try:
        return settings_of(keys)
    except ValidationError as error:
        detail = error.errors()[0]
        where = ".".join(map(str, ("models", name, *detail["loc"][:1])))
        reason = detail["msg"].removeprefix("Value error, ")
        advice = "delete or change the key, or give the section the kind that it is meant for"
        raise Refusal("invalid", f"{where}: {reason}. This model's kind is {keys['kind']}: {advice}") from None


def _check_encoder(name: str, stored: ModelSettings, keys: Mapping[str, Any]) -> None:
    if keys.get("encoder_checksum") != stored.encoder_checksum:
        taught_with = (
            f"{stored.encoder}, checksum {stored.encoder_checksum}" if stored.encoder else "messages' own vectors"
        )
        fault = f"models.{name}.encoder has other weights than the model was taught with ({taught_with})"
        raise Refusal("invalid", f"{fault}: go back to those, or give the new encoder to a shadow, and promote that")


def _compare_anew(shadow: NamedModel) -> None:
    """A model that follows again has missed the lessons meanwhile, so how it did before no longer counts."""
    shadow.comparison.start_over()
    shadow.may_swap_back = False


def _take_over(fold: Fold, models: dict[str, NamedModel], ledger_entries: int) -> None:
    fold.use_models(models)
    fold.ledger_entries = ledger_entries
    for model in models.values():
        model.state.ledger.expire(ledger_entries)
