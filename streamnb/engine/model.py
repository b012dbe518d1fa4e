"""One configured model: its classifier, its clusterer and its running figures."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from xxhash import xxh3_64_intdigest

from streamnb import features
from streamnb.engine.clusters import Clusters
from streamnb.engine.labels import settle
from streamnb.engine.quality import Judgement, Quality, Trial
from streamnb.engine.settings import ModelSettings
from streamnb.errors import Failure, Refusal
from streamnb.features.sparse import Features
from streamnb.features.v1.spam import first_words
from streamnb.models.clusters.mixture import WORDS, Mixture
from streamnb.models.spam.calibration import Calibration
from streamnb.models.spam.filter import LABELS, Filter
from streamnb.models.table import CountTable, State
from streamnb.models.textbook.bayes import Bayes
from streamnb.models.textbook.bernoulli import Bernoulli
from streamnb.models.textbook.multinomial import Multinomial
from streamnb.models.textbook.records import Records


class Model:
    """`classes` counts the lessons in force, whatever weight each was given."""

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.bayes = self._classifier()
        self.clusters = Clusters(self._mixture()) if settings.clusters else None
        self.classes: Counter[str] = Counter()
        self.quality = Quality()
        self.last_label: float | None = None
        self.retyped: set[str] = set()  # attributes that this process has warned about

    @staticmethod
    def of(settings: ModelSettings) -> "Model":
        return (FilterModel if settings.kind == "filter" else Model)(settings)

    @property
    def takes_records(self) -> bool:
        return self.settings.kind in ("mixed", "categorical")

    @property
    def positive(self) -> str:
        """The class that the score is the evidence for."""
        return self.settings.positive

    def spell(self, label: str, also: Sequence[str] = ()) -> str:
        """The label as it is journalled. The classes that the settings name count as known."""
        if label in self.classes:
            return label
        prior = self.settings.prior
        return settle(label, [*self.classes, *also, self.positive, *(prior if isinstance(prior, dict) else ())])

    def accept(self, label: str, also: Sequence[str] = ()) -> str:
        """The label as it is stored. `also` are labels on their way to the journal."""
        if label not in self.classes and label not in also and len({*self.classes, *also}) >= self.settings.max_classes:
            raise Refusal("label", f"the model already has max_classes ({self.settings.max_classes}) classes")
        return label

    def judge(self, xs: Sequence[Features]) -> list[Judgement]:
        labels = self.bayes.labels
        if not labels:
            return [Judgement(None, {}, 0.0, None)] * len(xs)
        posterior, best, scores = self.bayes.judge(Features.stack(xs), self.settings.positive)
        return [
            Judgement(labels[column], dict(zip(labels, row, strict=True)), score, None)
            for row, column, score in zip(posterior.tolist(), best.tolist(), scores.tolist(), strict=True)
        ]

    def topic(self, x: Features) -> Features:
        """What the clusterer sees. It is short, which bounds the sample's memory and a search's time."""
        return self.clusters.mixture.view(x.head(WORDS)) if self.clusters else x

    def weight(self, x: Features, label: str, judgement: Judgement | None) -> float:
        return 1.0

    def measure(self, lesson: tuple[str, str], judgement: Judgement, label: str) -> None:
        if judgement.label is not None:
            self.quality.add(Trial.of(judgement, label))

    def shortcoming(self) -> str | None:
        """Why its predictions can't be trusted yet."""
        if isinstance(prior := self.settings.prior, dict) and (unnamed := sorted(self.classes.keys() - prior.keys())):
            return f"the prior doesn't name the class {unnamed[0]!r}, so it is never predicted"
        if len(self.classes) > 1:
            return None
        return "only one class has been learned" if self.classes else "nothing has been learned"

    def status(self) -> dict[str, Any]:
        return {
            "kind": self.settings.kind,
            "settings": self.settings.model_dump(),
            "classes": dict(sorted(self.classes.items())),
            "ready": self.shortcoming() is None,
            "note": self.shortcoming(),
            "vocabulary": self.bayes.events.table.live,
            "max_features": self.settings.max_features,
            "clusters": len(self.clusters.mixture.ids) if self.clusters else 0,
            "quality": self.quality.figures(self.positive),
        }

    def dump(self) -> State:
        return {
            "features_version": features.VERSION,
            "settings": self.settings.model_dump(),
            "bayes": self.bayes.dump(),
            "clusters": self.clusters.dump() if self.clusters else None,
            "classes": dict(self.classes),
            "quality": self.quality.dump(),
            "last_label": self.last_label,
        }

    def load(self, state: State) -> None:
        if state["features_version"] > features.VERSION:
            raise Failure(f"a model has features of version {state['features_version']}: upgrade streamnb")
        self.bayes.load(state["bayes"])
        if self.clusters and state["clusters"]:
            self.clusters.load(state["clusters"])
            if state["settings"]["clusters"] != self.settings.clusters:
                self.clusters.mixture.searched, self.clusters.mixture.searching = 0, False
        self.classes.update(state["classes"])
        self.quality.load(state["quality"])
        self.last_label = state["last_label"]

    def _classifier(self) -> Bayes:
        settings = self.settings
        table = CountTable(settings.max_features, settings.half_life, self.takes_records)
        if settings.kind == "filter":
            return Filter(table, settings.alpha)
        if self.takes_records:
            return Bayes(Records(table, settings.alpha, settings.m, measure=settings.kind == "mixed"), settings.prior)
        return Bayes(
            (Bernoulli if settings.kind == "bernoulli" else Multinomial)(table, settings.alpha), settings.prior
        )

    def _mixture(self) -> Mixture:
        settings = self.settings
        classes = None if settings.clusters == "auto" else settings.clusters
        if settings.kind == "filter":  # mail is costly enough without frequent searches
            return Mixture("multinomial", classes, None, settings.seed, patience=4)
        return Mixture(settings.kind, classes, None, settings.seed)


class FilterModel(Model):
    """Adds calibrated probabilities and the verdict."""

    bayes: Filter

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__(settings)
        self.calibration = Calibration(settings.false_positive_budget)

    @property
    def positive(self) -> str:
        return "spam"

    def accept(self, label: str, also: Sequence[str] = ()) -> str:
        if label.strip().lower() not in LABELS:
            raise Refusal("label", "a filter's labels are spam and ham")
        return label.strip().lower()

    def judge(self, xs: Sequence[Features]) -> list[Judgement]:
        if not self.classes:
            return [Judgement(None, {}, 0.0, "unsure")] * len(xs)
        judgements, ready = [], self._ready()
        for x in xs:
            score = self.bayes.score(x)
            spam = self.calibration.probability(score)
            verdict = self.calibration.verdict(score) if ready else "unsure"
            label = LABELS[spam > 0.5 if verdict == "unsure" else verdict == "spam"]
            judgements.append(Judgement(label, {"ham": 1 - spam, "spam": spam}, score, verdict))
        return judgements

    def topic(self, x: Features) -> Features:
        return first_words(x)

    def weight(self, x: Features, label: str, judgement: Judgement | None) -> float:
        return self.bayes.weight(x, label, judgement.score if judgement else self.bayes.score(x))

    def measure(self, lesson: tuple[str, str], judgement: Judgement, label: str) -> None:
        super().measure(lesson, judgement, label)
        self.calibrate(lesson, judgement.score, label)

    def calibrate(self, lesson: tuple[str, str], score: float, label: str | None, weight: float = 1.0) -> None:
        if self._ready() and label is None:
            self.calibration.presume(_number(lesson), score, weight)
        elif self._ready():
            self.calibration.observe(_number(lesson), score, label == "spam")

    def retract(self, lesson: tuple[str, str]) -> None:
        self.calibration.retract(_number(lesson))
        self.calibration.refit()

    def shortcoming(self) -> str | None:
        if self._ready():
            return None
        if not self.classes:
            return super().shortcoming()
        (few, short), (many, other) = sorted((self.classes[label], label) for label in LABELS)
        return f"short of {short}: {few} learned, beside {many} {other}; verdicts are unsure until there is more"

    def status(self) -> dict[str, Any]:
        return super().status() | {"spam_cutoff": self.calibration.cutoff}

    def dump(self) -> State:
        return super().dump() | {"calibration": self.calibration.dump()}

    def load(self, state: State) -> None:
        super().load(state)
        self.calibration.load(state["calibration"])

    def _ready(self) -> bool:
        """Ten of each class; and a hundred, or a twentieth of the other class."""
        ham, spam = self.classes.get("ham", 0), self.classes.get("spam", 0)
        return min(ham, spam) >= max(10, min(100, max(ham, spam) / 20))


def _number(lesson: tuple[str, str]) -> int:
    return xxh3_64_intdigest(" ".join(lesson).encode()) >> 12
