"""A model's status is what `status`, the metrics and the console show of it."""

import time
from difflib import get_close_matches
from itertools import islice

from streamnb.engine.fold.named_model import NamedModel, Seeding
from streamnb.engine.fold.shadows import compared
from streamnb.engine.monitoring.health import Health
from streamnb.engine.storage.state import State
from streamnb.messages.outcomes import Answer

CONFUSED_PAIRS = 10


def status_of(model: NamedModel, whole: State) -> Answer:
    state, figures, classifier = model.state, model.figures, model.state.classifier
    health = model.health
    return {
        "kind": model.settings.kind,
        "section": model.section,
        "shadows": model.leader,
        "unused": not whole.is_used(model),
        "seeded": model.seeding and _seeding(model.seeding, whole.is_seeding(model)),
        "comparison": compared(model, whole.fold.model(model.leader))._asdict() if model.leader else None,
        "skipped": model.skipped,
        "failure": model.failure,
        "reads": list(model.extractor.reads),
        "settings": model.settings.model_dump(),
        "classes": dict(sorted(classifier.classes.items())),
        "retired": sorted(classifier.label_rules.retired),
        "positive": model.positive,
        "ledger_lessons": len(state.ledger),
        "gives_verdicts": model.settings.gives_verdicts,
        "ready": classifier.not_ready_reason() is None,
        "note": classifier.not_ready_reason(),
        "healthy": not health.faults,
        "faults": health.faults,
        "drifting": health.is_worse or bool(health.worse),
        "worse_classes": health.worse,
        "drift_detections": figures.class_drift.detections,
        "warnings": _warnings(model)
        + _vector_warnings(model)
        + whole.history.new_attributes.warnings(model.name, classifier.classes.total()),
        "flag_cutoff": figures.flag_cutoff.cutoff if _flags(model) else None,
        "clusters": len(state.clusterer.mixture.ids) if state.clusterer else 0,
        "quality": _quality(model, health),
        **classifier.figures(),
        **_mail_figures(model),
    }


def _seeding(seeding: Seeding, is_under_way: bool) -> Answer:
    return {"lessons": seeding.taken, "of": seeding.offered, "done": not is_under_way}


def _mail_figures(model: NamedModel) -> Answer:
    if not model.settings.gives_verdicts or model.leader:
        return {}
    over = model.users.allowances.users_over(time.time())
    return {"unauthenticated": model.users.unauthenticated, "users_over_allowance": len(over)}


def _quality(model: NamedModel, health: Health) -> Answer:
    figures, has_sure = model.figures, not model.settings.gives_verdicts
    classes = model.state.open_classes()
    confused = (pair for pair in figures.quality.confused_pairs() if pair.first in classes and pair.second in classes)
    return figures.quality.figures(model.state.classifier.label_rules.positive) | {
        "feed_accuracy": health.accuracy,
        "by_class": health.by_class,
        "confused": [pair._asdict() for pair in islice(confused, CONFUSED_PAIRS)],
        "sure": figures.confusion.sure_share if has_sure else None,
        "sure_accuracy": figures.confusion.sure_accuracy,
        "flagged": figures.confusion.flagged_share
        if _flags(model) and figures.flag_cutoff.cutoff is not None
        else None,
        "mistakes_only": figures.weighting.has_only_reports,
    }


def _flags(model: NamedModel) -> bool:
    return model.positive in model.state.open_classes() and not model.settings.gives_verdicts


def _warnings(model: NamedModel) -> list[str]:
    """Report a `positive` that names no class, since then nothing is flagged."""
    positive, classes = model.positive, {label.casefold(): label for label in model.state.classifier.classes}
    if not (positive and classes) or model.settings.gives_verdicts or _flags(model):
        return []
    if positive in model.state.classifier.label_rules.retired:
        return [f"the positive class {positive!r} is retired, so nothing is flagged"]
    (nearest,) = get_close_matches(positive.casefold(), classes, 1, 0.0)
    return [f"positive = {positive!r} names no class, so nothing is flagged; the nearest is {classes[nearest]!r}"]


def _vector_warnings(model: NamedModel) -> list[str]:
    """Report the classes whose lessons all came before the encoder, since it does nothing for them."""
    meaning, classes = model.state.classifier.meaning, model.state.classifier.classes
    if not (meaning and model.settings.encoder):
        return []
    lacking = [
        label for label, count in zip(meaning.labels, meaning.sums.lessons, strict=True) if classes[label] and not count
    ]
    advice = "the encoder can't tell them from others until you learn your labelled data again, or new labels come"
    return [f"{len(lacking):,} classes have no lesson with a vector: {advice}"] if lacking else []
