"""Running contenders over a feed, with labels coming as they would in use."""

import math
from collections import OrderedDict, deque
from collections.abc import Callable
from typing import Any, NamedTuple

from streamnb.engine.engine import Draft, Engine
from streamnb.engine.entry import Entry
from streamnb.engine.message import Message
from streamnb.engine.quality import Judgement, Trial
from streamnb.engine.settings import LEDGER_ENTRIES
from streamnb.engine.store import Store
from streamnb.features.sparse import Features

CLUSTERED = 50_000  # the latest labelled messages, which are assigned to clusters after the pass


class Regime(NamedTuple):
    delay: int
    feedback: str
    compare: bool

    def reports(self, trial: Trial) -> bool:
        """A mistake is a wrong `label`. By verdicts, an empty filter would never be told of any ham."""
        if self.feedback == "all" or (self.feedback == "mistakes-and-unsure" and trial.verdict == "unsure"):
            return True
        return trial.predicted != trial.truth


class Contender:
    """One model's trials. Subclasses score a message, and give back how to learn it."""

    def __init__(self, name: str, kind: str, positive: str, regime: Regime) -> None:
        self.name, self.kind, self.positive, self.regime = name, kind, positive, regime
        self.trials: list[Trial] = []
        self.probabilities: list[dict[str, float]] = []
        self.warning: str | None = None  # for the last message
        self._late: deque[Callable[[], object] | None] = deque()

    def record(self, judgement: Judgement, truth: str) -> Trial:
        self.trials.append(Trial.of(judgement, truth))
        self.probabilities.append(judgement.probabilities)
        return self.trials[-1]

    def later(self, lesson: Callable[[], object] | None) -> None:
        self._late.append(lesson)
        self._teach_due(self.regime.delay)

    def start_test(self) -> None:
        self._teach_due(0)
        self.trials, self.probabilities = [], []

    def see(self, message: Message, learn: bool) -> None:
        raise NotImplementedError

    def _teach_due(self, waiting: int) -> None:
        while len(self._late) > waiting:
            if lesson := self._late.popleft():
                lesson()


class EngineContender(Contender):
    """The daemon's own engine, on a temporary store."""

    def __init__(self, name: str, settings: dict[str, Any], regime: Regime) -> None:
        self.engine = Engine(Store(None, write=True))
        if entry := self.engine.configuration({name: settings}, None):
            self.engine.append(entry)
        self.model = self.engine.fold.models[name]
        super().__init__(name, self.model.settings.kind, self.model.positive, regime)
        self.topics: deque[tuple[Features, str]] = deque(maxlen=CLUSTERED)
        self.unlabelled: OrderedDict[str, Judgement] = OrderedDict()  # by id, in case the feed labels them later

    def see(self, message: Message, learn: bool) -> None:
        draft = Draft()
        (result,) = self.engine.plan([message], draft if learn else None)
        if result.outcome.refusal:
            raise result.outcome.refusal
        truth, self.warning = self.truth(message), result.warning
        if truth is None and learn:
            self.engine.keep(draft)
        entry, id = result.entry, str(result.id)
        judgement = result.judgement or self.unlabelled.pop(id, None)
        reported = True
        if judgement and truth:
            reported = self.regime.reports(self.record(judgement, truth))
            if self.model.clusters and result.content:
                self.topics.append((self.model.topic(result.content.features), truth))
        elif judgement:
            self.unlabelled[id] = judgement
            if len(self.unlabelled) > LEDGER_ENTRIES:
                self.unlabelled.popitem(last=False)
        if entry and truth and (self.regime.delay or not reported):
            self._append(entry._replace(label=None), result.judgement)
            lesson = entry._replace(sample=0.0)
            self.later((lambda: self._append(lesson, None)) if reported else None)
        elif entry:
            self._append(entry, result.judgement)
            self.later(None)

    def truth(self, message: Message) -> str | None:
        return self.model.accept(self.model.spell(message.label)) if message.label and not message.forget else None

    def _append(self, entry: Entry, judgement: Judgement | None) -> None:
        self.engine.append(entry, judgement)
        if self.engine.fold.position % 1000 == 0:
            self.engine.commit()
            self.engine.snapshot_if_due()


class LogisticContender(Contender):
    """River's logistic regression, one against the rest, on what the multinomial or the mixed contender reads.

    A record's categories are one-hot, and its numbers are standardised.
    """

    def __init__(self, reader: EngineContender) -> None:
        from river import linear_model, multiclass, optim, preprocessing

        super().__init__(reader.name, "logistic regression", reader.positive, reader.regime)
        self.reader = reader
        self.scaler: Any = preprocessing.StandardScaler()
        self.river: Any = multiclass.OneVsRestClassifier(linear_model.LogisticRegression(optim.AdaGrad()))

    def see(self, message: Message, learn: bool) -> None:
        content, truth = self.reader.engine.plan([message])[0].content, self.reader.truth(message)
        if not content or not truth:
            return
        if self.reader.model.takes_records:
            x = self._encoded(content.source, learn)
        else:
            x = dict(zip(content.features.keys.tolist(), content.features.values.tolist(), strict=True))
        probabilities: dict[str, float] = self.river.predict_proba_one(x)
        ranking = sorted(probabilities, key=lambda label: -probabilities[label])
        logs = [math.log(max(probabilities[label], 1e-300)) for label in sorted(ranking, key=self.positive.__ne__)]
        score = logs[0] - logs[1] if len(logs) > 1 else 0.0
        trial = self.record(Judgement(next(iter(ranking), None), probabilities, score, None), truth)
        if learn:
            self.later((lambda: self.river.learn_one(x, truth)) if self.regime.reports(trial) else None)

    def _encoded(self, record: dict[str, Any], learn: bool) -> dict[Any, float]:
        numbers = {name: value for name, value in record.items() if not isinstance(value, str | bool)}
        if learn:
            self.scaler.learn_one(numbers)
        categories = {(name, value): 1.0 for name, value in record.items() if name not in numbers}
        return {**categories, **self.scaler.transform_one(numbers)}
