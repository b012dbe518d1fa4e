"""A model's status is what `status`, the metrics and the console show of it."""

from streamnb.engine.fold.named_model import NamedModel
from streamnb.messages.outcomes import Answer


def status_of(model: NamedModel, is_used: bool) -> Answer:
    state, figures, classifier = model.state, model.figures, model.state.classifier
    of_the_feed = {"sure": figures.sure_threshold.share, "feed_accuracy": figures.sure_threshold.accuracy}
    return {
        "kind": model.settings.kind,
        "section": model.section,
        "shadows": model.leader,
        "unused": not is_used,
        "skipped": model.skipped,
        "failure": model.failure,
        "reads": list(model.extractor.reads),
        "settings": model.settings.model_dump(),
        "classes": dict(sorted(classifier.classes.items())),
        "ledger_lessons": len(state.ledger),
        "sorted_lessons": dict(state.sorted_run.labels),
        "gives_verdicts": model.settings.gives_verdicts,
        "ready": classifier.not_ready_reason() is None,
        "note": classifier.not_ready_reason(),
        "clusters": len(state.clusterer.mixture.ids) if state.clusterer else 0,
        "quality": figures.quality.figures(classifier.label_rules.positive) | of_the_feed,
    } | classifier.figures()
