"""A shadow is a model that gets another's messages and labels, and emits nothing. That other model is its leader.

A name has its role from the config section of that name. A promotion swaps the names of two models, and each
model keeps its own section, so the roles stay as they are and no config needs an edit.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.monitoring.comparison import Difference, LeadersLabels
from streamnb.errors import Refusal
from streamnb.features.extractors import extractor_named
from streamnb.messages.message import DEFAULT_MODELS
from streamnb.models.settings import ModelSettings

Models = Mapping[str, NamedModel]  # by name


def by_section(models: Models) -> dict[str, NamedModel]:
    return {model.section: model for model in models.values()}


def assign_roles(models: Models) -> None:
    """Tell each model its name, and which model it shadows."""
    sections = by_section(models)
    for name, model in models.items():
        model.name, model.leader = name, sections[name].settings.shadows or None
        model.failure = model.failure if model.leader else None


def shadows_of(models: Models, name: str) -> list[NamedModel]:
    """Return the shadows of this model that haven't failed."""
    return [model for model in models.values() if model.leader == name and not model.failure]


def is_leftover(models: Models, model: NamedModel, key: int) -> bool:
    """Say whether the model has this lesson only from its time as a shadow, so that an id doesn't mean it there."""
    if by_section(models)[model.name].settings.shadows != "":
        return False
    return any(other.state.ledger.get(key) for other in models.values() if other is not model and not other.leader)


@contextmanager
def containing_faults(model: NamedModel) -> Iterator[None]:
    """Let a fault in a shadow stop that shadow, and nothing else."""
    try:
        yield
    except Exception as error:
        if not model.is_stopped_by(error):
            raise
        model.stop(error)


def check_promotion(shadow: NamedModel) -> str:
    """Refuse a shadow that can't be promoted, or return the name that it would take."""
    name = shadow.name
    if not shadow.leader:
        raise Refusal("invalid", f"{name} is no shadow: only a model with `shadows` in its section can be promoted")
    if shadow.failure:
        raise Refusal("invalid", f"{name} has failed with {shadow.failure}, and has learned nothing since")
    if not shadow.state.classifier.classes:
        raise Refusal("invalid", f"{name} has learned nothing yet: let it follow the feed, or teach it with --model")
    return shadow.leader


def compared(shadow: NamedModel, leader: NamedModel) -> Difference:
    """Say how the shadow has done beside its leader."""
    has_only_reports = leader.figures.weighting.has_only_reports
    has_sample = bool(leader.state.clusterer or leader.settings.needs_sample)
    labels = LeadersLabels(
        leader.section, leader.state.ledger.labels, has_only_reports, has_sample, not leader.health.faults
    )
    return shadow.comparison.difference(labels)


def promotion_warning(old: NamedModel, new: NamedModel) -> str | None:
    """Say what the new model can't do that the old one could."""
    if lacking := sorted(old.state.open_classes().keys() - new.state.classifier.label_rules.known):
        return f"it has no lesson of {len(lacking):,} classes, such as {lacking[0]!a}, and can't predict them yet"
    if old.settings.gives_verdicts and not new.settings.gives_verdicts:
        return f"a {new.settings.kind} model gives no verdict, and takes any label as a class"
    if unread := [kind for kind in old.extractor.reads if kind not in new.extractor.reads]:
        return f"a {new.settings.kind} model refuses messages of these kinds: {', '.join(unread)}"
    return None


def check_roles(sections: Mapping[str, ModelSettings], models: Models) -> None:
    """Refuse these settings, which would be those of all sections, if a shadow couldn't follow its leader."""
    for name, settings in sections.items():
        if not (leader := settings.shadows):
            continue
        if leader not in sections:
            fault = f"no model is named {leader!r}; there are {', '.join(sections)}"
        elif leader == name:
            fault = "a model can't shadow itself"
        elif sections[leader].shadows:
            fault = f"{leader} is a shadow itself, and a shadow has none of its own"
        else:
            own, other = (sections[models[each].section if each in models else each] for each in (name, leader))
            fault = _unreadable(own, other, leader)
        if fault:
            raise Refusal("invalid", f"models.{name}.shadows: {fault}")


def _unreadable(shadow: ModelSettings, leader: ModelSettings, name: str) -> str:
    """Say why the shadow can't read what its leader gets, or return an empty text.

    A default model gets the content that goes to it by default. Another may get anything that it reads.
    """
    reads = extractor_named(leader.extractor).reads
    wanted = [kind for kind in reads if DEFAULT_MODELS.get(kind) == name][:1] or reads
    if set(wanted) & set(extractor_named(shadow.extractor).reads):
        return ""
    return f"a {shadow.kind} model can't read {wanted[0]}, which is what {name} gets"
