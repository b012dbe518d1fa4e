"""Shadows: models that get another's messages and labels, and emit nothing.

A name has its role from the config section of that name. A promotion swaps the names of two models, and each
model keeps its own section, so the roles stay as they are and no config needs an edit.
"""

from collections.abc import Mapping

from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.mail.rules import MailRules
from streamnb.errors import Refusal
from streamnb.features.extractors import extractor_named
from streamnb.messages.message import DEFAULT_MODELS
from streamnb.models.settings import ModelSettings

Models = Mapping[str, NamedModel]


def by_section(models: Models) -> dict[str, NamedModel]:
    return {served.section: served for served in models.values()}


def with_roles(models: Models) -> dict[str, NamedModel]:
    """Tell each model its name, and which model it shadows."""
    sections = by_section(models)
    for name, served in models.items():
        served.name, served.leader = name, sections[name].settings.shadows or None
        served.policy = MailRules(sections[name].settings, served.settings)
        served.failure = served.failure if served.leader else None
    return dict(models)


def shadows_of(models: Models, name: str) -> list[NamedModel]:
    return [served for served in models.values() if served.leader == name and not served.failure]


def promoted(models: Models, shadow: NamedModel) -> dict[str, NamedModel]:
    leader = check_promotion(shadow)
    shadow.opinions, models[leader].opinions = models[leader].opinions, shadow.opinions
    return with_roles({**models, leader: shadow, shadow.name: models[leader]})


def check_promotion(shadow: NamedModel) -> str:
    """Returns the name that it would take."""
    name = shadow.name
    if not shadow.leader:
        raise Refusal("invalid", f"{name} is no shadow: only a model with `shadows` in its section can be promoted")
    if shadow.failure:
        raise Refusal("invalid", f"{name} has failed with {shadow.failure}, and has learned nothing since")
    if not shadow.model.classes:
        raise Refusal("invalid", f"{name} has learned nothing yet: let it follow the feed, or teach it with --model")
    return shadow.leader


def what_is_lost(old: NamedModel, new: NamedModel) -> str | None:
    """A warning, for a promotion."""
    if old.settings.gives_verdicts and not new.settings.gives_verdicts:
        return f"a {new.settings.kind} model gives no verdict, and takes any label as a class"
    if unread := [kind for kind in old.extractor.reads if kind not in new.extractor.reads]:
        return f"a {new.settings.kind} model refuses messages of {' or '.join(unread)}"
    return None


def check_roles(sections: Mapping[str, ModelSettings], models: Models) -> None:
    """`sections` are the settings that would be in force."""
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
    """A default model's content is what goes to it by default. Another's may be anything that it reads."""
    reads = extractor_named(leader.extractor).reads
    wanted = [kind for kind in reads if DEFAULT_MODELS.get(kind) == name][:1] or reads
    if set(wanted) & set(extractor_named(shadow.extractor).reads):
        return ""
    return f"a {shadow.kind} model can't read {wanted[0]}, which is what {name} gets"
