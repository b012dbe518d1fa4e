"""Classes are renamed, merged and retired here, in a model and in its shadows. A refusal changes none of them."""

from functools import partial

from streamnb.engine.fold.fold import Fold
from streamnb.engine.fold.long_entries.steps import Steps, revise
from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.fold.reviser import Reviser
from streamnb.engine.fold.shadows import shadows_of
from streamnb.errors import Refusal
from streamnb.journal.entries import Merge, Rename, Retire
from streamnb.journal.waiting import ClassRename
from streamnb.messages.outcomes import Outcome
from streamnb.messages.path_check import nearest


def rename(fold: Fold, entry: Rename) -> Steps[Outcome]:
    """Rename a class. If it is retired, it stays so."""
    model = _with_classes(fold, entry.model, entry.old)
    rules = model.state.classifier.label_rules
    if entry.old in rules.described and entry.old not in model.state.classifier.classes:
        raise Refusal("label", f"the class {entry.old!a} has no lessons yet: rename its description in the config")
    if entry.new in model.state.classifier.classes or entry.new in rules.retired:
        raise Refusal("label", f"the {model.name} model already has a class {entry.new!a}: use merge to make two one")
    retired = {entry.new if label == entry.old else label for label in rules.retired}
    meant = rules.present_name(entry.new)
    outcome = yield from _move_class(fold, model, entry.old, entry.new, retired)
    if meant in (entry.old, entry.new):
        return outcome
    return outcome._replace(warning=f"the label {entry.new!a} went to {meant!a} until now, and no longer does")


def merge(fold: Fold, entry: Merge) -> Steps[Outcome]:
    """Merge a class into another, which mustn't be retired."""
    model = _with_classes(fold, entry.model, entry.old, entry.into)
    retired = model.state.classifier.label_rules.retired
    if entry.old == entry.into:
        raise Refusal("label", f"the class {entry.old!a} can't be merged with itself")
    if entry.into in retired:
        raise Refusal("label", f"the class {entry.into!a} is retired: bring it back first, or merge the other way")
    outcome = yield from _move_class(fold, model, entry.old, entry.into, retired - {entry.old})
    is_last = len(model.state.classifier.label_rules.choices) == 1
    return outcome._replace(warning="only one class is left, so the model isn't ready") if is_last else outcome


def retire(fold: Fold, entry: Retire) -> Steps[Outcome]:
    """Retire a class, or bring it back. Its counts stay as they are."""
    model = _with_classes(fold, entry.model, entry.label)
    rules, lessons = model.state.classifier.label_rules, model.state.classifier.classes[entry.label]
    if entry.is_retired == (entry.label in rules.retired):
        state = "is retired already" if entry.is_retired else "isn't retired"
        return Outcome("done", lessons=lessons, warning=f"the class {entry.label!a} {state}, so nothing changed")
    if entry.is_retired and len(rules.choices) <= 2:
        raise Refusal("label", f"{entry.label!a} can't be retired: the {model.name} model needs two classes to predict")
    retired = rules.retired ^ {entry.label}
    for each in _family(fold, model):
        yield partial(each.state.use_label_rules, retired)
    return Outcome("done", lessons=lessons)


def catch_up(fold: Fold, shadow: NamedModel) -> Steps[None]:
    """Have a model that becomes a shadow make the changes that its leader's classes have had without it."""
    if shadow.state.classifier.has_fixed_classes:
        return
    rules = fold.model(shadow.leader).state.classifier.label_rules
    former_names = rules.former_names
    for old in sorted(shadow.state.classifier.classes.keys() & former_names.keys()):
        yield from _move_in(fold, shadow, old, former_names[old], rules.retired)
    yield partial(shadow.follow_names, former_names, rules.retired)


def _with_classes(fold: Fold, name: str, *labels: str) -> NamedModel:
    """Return the model, unless its classes are fixed or it lacks one of these."""
    model = fold.model(name)
    rules = model.state.classifier.label_rules
    if model.state.classifier.has_fixed_classes:
        raise Refusal("invalid", f"the classes of a {model.settings.kind} model can't be renamed, merged or retired")
    for label in labels:
        if label not in rules.known:
            present = rules.present_name(label)
            hint = nearest(label, rules.known) if present == label else f": that is {present!a} by now"
            raise Refusal("label", f"the {model.name} model has no class {label!a}{hint}")
    return model


def _family(fold: Fold, model: NamedModel) -> list[NamedModel]:
    family = (model, *shadows_of(fold.models, model.name))
    return [each for each in family if not each.state.classifier.has_fixed_classes]


def _move_class(fold: Fold, model: NamedModel, old: str, new: str, retired: set[str]) -> Steps[Outcome]:
    """Give all that the model and its shadows have under one label to another. A shadow may lack either class."""
    for each in _family(fold, model):
        yield from _move_in(fold, each, old, new, retired)
    yield partial(fold.waiting.note_rename, ClassRename(fold.position, model.name, old, new))
    return Outcome("done", lessons=model.state.classifier.classes[new])


def _move_in(fold: Fold, model: NamedModel, old: str, new: str, retired: set[str]) -> Steps[None]:
    def move(reviser: Reviser) -> None:
        reviser.rename(old, new)
        reviser.state.use_label_rules(retired)

    is_merge = new in model.state.classifier.classes
    yield from revise(fold, model, move)
    yield partial(model.follow_rename, old, new, is_merge)
