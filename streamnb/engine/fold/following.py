"""A shadow gets the messages that its leader has taken, and the two predictions of each are kept to compare them."""

from collections.abc import Iterator

import numpy as np

from streamnb.arrays.types import Flags
from streamnb.engine.fold.fold import Fold
from streamnb.engine.fold.lessons import MessagesApplier
from streamnb.engine.fold.named_model import NamedModel
from streamnb.engine.fold.seeds import seed_rows, unseeded
from streamnb.engine.monitoring.comparison import BothPredictions


def follow(fold: Fold, shadow: NamedModel, leading: MessagesApplier) -> None:
    """Give a shadow the messages that its leader's applier has just had.

    A lesson that it has yet to be seeded with comes as a seed, or it would lack what was said of it before.
    """
    entry = leading.entry
    are_taken: Flags = entry.is_journalled & [not (each.refusal or each.is_personal) for each in leading.outcomes]
    are_seeds = are_taken & unseeded(shadow, leading.model, entry.hashes.key)
    if are_seeds.any() and shadow.state.features_in(entry.features):
        seed_rows(fold, shadow, entry.select(rows := np.flatnonzero(are_seeds)), leading.positions[rows])
    rows = np.flatnonzero(are_taken & ~are_seeds)
    following = MessagesApplier(fold, shadow, entry.select(rows), leading.positions[rows])
    shadow.skipped += sum(bool(outcome.refusal) for outcome in following.run(False)[0])
    shadow.comparison.add(leading.model.section, _predicted_by_both(leading, following, rows.tolist()))


def _predicted_by_both(
    leading: MessagesApplier, following: MessagesApplier, rows: list[int]
) -> Iterator[tuple[int, bool, BothPredictions]]:
    """Yield the messages that were new to both models. One that the shadow couldn't take counts against it."""
    of_leader, of_shadow = _first_predictions(leading), _first_predictions(following)
    for own_row, row in enumerate(rows):
        is_refused = following.outcomes[own_row].refusal or following.x is None
        if row in of_leader and (own_row in of_shadow or is_refused):
            is_lesson = bool(leading.labels[row])
            weight = 1.0 if is_lesson else leading.sample_weights.item(row)
            both = BothPredictions(leading.positions.item(row), weight, of_leader[row], of_shadow.get(own_row))
            yield leading.entry.hashes.key.item(row), is_lesson, both


def _first_predictions(applier: MessagesApplier) -> dict[int, str | None]:
    """Return by row what was decided of each new lesson and each newly sampled message."""
    return {
        row: label
        for start, predictions in applier.feed_stretches
        for row, label in enumerate(predictions.decided(), start)
        if applier.labels[row] or applier.sample_weights[row]
    }
