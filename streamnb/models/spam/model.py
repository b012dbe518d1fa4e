"""The spam filter as the engine's model: its scores, with calibrated probabilities and a verdict."""

from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from streamnb.errors import Refusal
from streamnb.features.sparse import Features, Floats
from streamnb.features.v1.spam import first_words
from streamnb.models.clusters.mixture import Mixture
from streamnb.models.counting import CountingModel
from streamnb.models.predictions import VERDICTS, Explanation, Predictions
from streamnb.models.protocol import Batch, Receipts
from streamnb.models.settings import ModelSettings
from streamnb.models.spam.calibration import Calibration
from streamnb.models.spam.filter import LABELS, Filter, Turns
from streamnb.models.table import CountTable, State

_COLUMNS = {None: -1, "ham": 0, "spam": 1}

Judged = tuple[float, str]  # the probability of spam, and the verdict


class FilterModel(CountingModel):
    watches_unlabelled = depends_on_order = True
    patience = 4  # mail is costly enough without frequent searches
    bayes: Filter

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings, Filter(CountTable(settings.max_features, settings.half_life), settings.alpha))
        self.calibration = Calibration(settings.false_positive_budget)

    @property
    def positive(self) -> str:
        return "spam"

    def accept(self, label: str, coming: Collection[str] = ()) -> str:
        if label.strip().lower() not in LABELS:
            raise Refusal("label", "a filter's labels are spam and ham")
        return label.strip().lower()

    def predict(self, x: Features) -> Predictions:
        turns, is_ready = self.bayes.score(x), _is_ready(self.classes)
        return self._predictions(turns, [self._judge(score, is_ready) for score in turns.scores.tolist()])

    def score_and_add(self, batch: Batch) -> tuple[Predictions, Receipts]:
        """The scores don't depend on the calibration, so it follows them afterwards."""
        turns = self.bayes.score_and_learn(batch.x, np.array([_COLUMNS[label] for label in batch.labels]))
        classes, is_ready, judged = self.classes.copy(), _is_ready(self.classes), []
        rows = zip(turns.scores.tolist(), batch.labels, batch.keys.tolist(), batch.stands_for.tolist(), strict=True)
        for score, label, key, stands_for in rows:
            judged.append(self._judge(score, is_ready))
            if label:
                if is_ready:
                    self.calibration.observe(_number(key), score, label == "spam")
                classes[label] += 1
                is_ready = _is_ready(classes)
            elif stands_for and is_ready:
                self.calibration.presume(_number(key), score, stands_for)
        return self._predictions(turns, judged), np.column_stack([turns.weights, turns.ticks])

    def weight(self, x: Features, label: str) -> float:
        return self.bayes.weight(x, _COLUMNS[label])

    def subtract(self, x: Features, label: str, key: int, receipt: Floats) -> None:
        super().subtract(x, label, key, receipt)
        self.calibration.retract(_number(key))
        self.calibration.refit()

    def explain(self, x: Features, names: Mapping[int, str]) -> Explanation:
        return self.bayes.explain(x, names)

    def shortcoming(self) -> str | None:
        if _is_ready(self.classes):
            return None
        if not self.classes:
            return super().shortcoming()
        (few, short), (many, other) = sorted((self.classes[label], label) for label in LABELS)
        return f"short of {short}: {few} learned, beside {many} {other}; verdicts are unsure until there is more"

    def figures(self) -> dict[str, Any]:
        return super().figures() | {"spam_cutoff": self.calibration.cutoff}

    def is_misled_by(self, block: Mapping[str, int]) -> bool:
        """Margin training depends on order, and one class after the other is the worst one."""
        return len(self.classes) == 2 and any(2 * count >= self.classes[label] for label, count in block.items())

    def start_over(self) -> None:
        self.calibration = Calibration(self.settings.false_positive_budget)

    def estimator(self) -> Any:
        from streamnb.models.spam.estimator import SpamFilter

        return SpamFilter._around(self)

    def clustered(self, x: Features, mixture: Mixture) -> Features:
        return first_words(x)

    def dump(self) -> State:
        return super().dump() | {"calibration": self.calibration.dump()}

    def load(self, state: State) -> None:
        super().load(state)
        self.calibration.load(state["calibration"])

    def _judge(self, score: float, is_ready: bool) -> Judged:
        return self.calibration.probability(score), self.calibration.verdict(score) if is_ready else "unsure"

    def _predictions(self, turns: Turns, judged: list[Judged]) -> Predictions:
        verdicts = np.array([VERDICTS.index(verdict) for _, verdict in judged], np.int64)
        if not self.classes:
            return Predictions.blank(len(judged))._replace(verdicts=verdicts)
        spam = np.array([probability for probability, _ in judged])
        best = np.array([p > 0.5 if verdict == "unsure" else verdict == "spam" for p, verdict in judged], np.int64)
        return Predictions(LABELS, np.column_stack([1 - spam, spam]), best, turns.scores, verdicts, turns.evidence)


def _is_ready(classes: Counter[str]) -> bool:
    """Ten of each class; and a hundred, or a twentieth of the other class."""
    ham, spam = classes.get("ham", 0), classes.get("spam", 0)
    return min(ham, spam) >= max(10, min(100, max(ham, spam) / 20))


def _number(key: int) -> int:
    """Small enough for a float to hold."""
    return key >> 12
