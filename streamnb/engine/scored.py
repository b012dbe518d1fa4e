"""Predictions with all that goes out beside them."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from streamnb.features.sparse import Ints
from streamnb.models.clusters.mixture import Located
from streamnb.models.predictions import Predictions

RULES = ("", "allow", "block", "personal")


class Scored(NamedTuple):
    predictions: Predictions
    located: Located
    positions: Ints  # how much of the journal had been folded
    rules: Ints | None = None  # places in RULES: what gave the verdict, if the score didn't

    @property
    def length(self) -> int:
        return len(self.positions)

    @property
    def size(self) -> int:
        """About how many numbers it holds."""
        return self.predictions.probabilities.size + 10 * self.length

    def select(self, rows: Ints) -> "Scored":
        rules = None if self.rules is None else self.rules[rows]
        return Scored(self.predictions.select(rows), self.located.select(rows), self.positions[rows], rules)

    def to_json(self, model: str, ids: Sequence[str]) -> list[dict[str, Any]]:
        predictions, located = self.predictions, self.located
        labels, judgement = predictions.labels, "verdict" if predictions.sure is None else "sure"
        columns = zip(
            ids,
            predictions.predicted(),
            predictions.probabilities.tolist(),
            predictions.scores.tolist(),
            predictions.named_verdicts() if predictions.sure is None else predictions.sure.tolist(),
            located.ids.tolist(),
            located.probabilities.tolist(),
            located.novelties.tolist(),
            self.positions.tolist(),
            strict=True,
        )
        rows = [
            {
                "id": id,
                "model": model,
                "label": label,
                "probabilities": dict(zip(labels, probabilities)),  # noqa: B905 (it is slower)
                "score": score,
                judgement: judged,
                "cluster": None if cluster < 0 else cluster,
                "cluster_probability": None if cluster < 0 else share,
                "novelty": None if cluster < 0 else novelty,
                "position": position,
            }
            for id, label, probabilities, score, judged, cluster, share, novelty, position in columns
        ]
        for row, rule in enumerate(() if self.rules is None else self.rules.tolist()):
            if rule:
                rows[row]["rule"] = RULES[rule]
        return rows
