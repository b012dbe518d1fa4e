"""This is the protocol that every kind of model offers to the engine."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from typing import Any, NamedTuple, Self

from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Dump, Floats, Keys, Vectors
from streamnb.messages.predictions import Explanation, Predictions
from streamnb.models.clusters.inputs import ClusterInput
from streamnb.models.label_rules import LabelRules
from streamnb.models.meaning.term import MeaningTerm
from streamnb.models.rehearsal import REHEARSED
from streamnb.models.settings import ModelSettings
from streamnb.models.type_warnings import AttributeTypes

Receipts = Floats  # a row for each message: what learning it added. Only the model that wrote it reads it
CountedLessons = Callable[[], Iterable[tuple[Features, str, Floats]]]  # reads each one's features, label and receipt


class Examples(NamedTuple):
    """Examples are messages as a model sees them, in the journal's order."""

    x: Features
    labels: Sequence[str | None]  # a message without one is only scored
    keys: Keys  # a message has the same key whenever it comes again
    sample_weights: Floats  # how many messages of the feed each stands for in the sample, or 0
    is_sorted: bool = False  # whether the lessons come sorted by class, so that their scores are unlike the feed's
    wants_evidence: bool = False  # whether the predictions are recorded, to be explained later

    def rows(self, start: int, stop: int) -> "Examples":
        rows = slice(start, stop)
        x, weights = self.x.rows(start, stop), self.sample_weights[rows]
        return Examples(x, self.labels[rows], self.keys[rows], weights, self.is_sorted, self.wants_evidence)


class Model(ABC):
    """A model predicts, learns, and can subtract exactly what a lesson added.

    A kind of model fills in the abstract methods. They must be deterministic, however the examples are cut into
    batches. A label that isn't among `classes`, which counts the lessons in force, comes in a batch of one message.

    What is no part of learning is left to three small objects, which a kind may replace: `label_rules`,
    `cluster_input` and `attribute_types`.
    """

    receipt_width = 1
    rehearsed = REHEARSED  # lessons at a time
    has_fixed_classes = True  # any other kind can rename and merge classes, and never predicts retired ones

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.classes: Counter[str] = Counter()
        self.label_rules = LabelRules(settings, self.classes)
        self.cluster_input = ClusterInput()
        self.attribute_types: AttributeTypes | None = None

    @abstractmethod
    def predict(self, x: Features) -> Predictions:
        """Score these messages, and change nothing."""

    @abstractmethod
    def score_and_add(self, batch: Examples) -> tuple[Predictions, Receipts]:
        """Score each message, and learn it before the next is scored."""

    @abstractmethod
    def subtract(self, x: Features, label: str, key: int, receipt: Floats) -> None:
        """Take back one message."""

    @abstractmethod
    def explain(self, x: Features, names: Mapping[int, str]) -> Explanation:
        """Say what counted for and against one message's prediction. `names` has its features' names, by key."""

    @abstractmethod
    def digest(self) -> str:
        """Return a fingerprint that is the same for models which have learned the same."""

    @abstractmethod
    def dump(self) -> Dump:
        """Return what was learned, as JSON values and arrays."""

    @abstractmethod
    def load(self, state: Dump) -> None:
        """Take over what `dump` returned."""

    # The fold calls these, which also keep `classes` up to date.

    def learn(self, batch: Examples) -> tuple[Predictions, Receipts]:
        """Score each message, and learn those that have a label."""
        predictions, receipts = self.score_and_add(batch)
        self.classes.update(filter(None, batch.labels))
        return predictions, receipts

    def relearn(self, batch: Examples, earlier: Receipts | None) -> Receipts:
        """Learn corrections. With their `earlier` receipts, learn labels that an undo has brought back."""
        receipts = self.add_again(batch, earlier)
        self.classes.update(filter(None, batch.labels))
        return receipts

    def retract(self, batch: Examples, receipts: Receipts) -> None:
        """Take back lessons, given the receipts from learning them."""
        for row, (label, key) in enumerate(zip(batch.labels, batch.keys.tolist(), strict=True)):
            if label is not None:
                self.subtract(batch.x.row(row), label, key, receipts[row])
                self.classes -= Counter([label])

    def copy(self) -> Self:
        """Return a model that has learned the same, and shares no counts with this one."""
        twin = type(self)(self.settings)
        twin.classes.update(self.classes)
        twin.follow_labels(self.label_rules.renamed, self.label_rules.retired)
        twin.load(deepcopy(self.dump()))
        return twin

    # A kind may override these.

    def add_again(self, batch: Examples, earlier: Receipts | None) -> Receipts:
        """Add the counts for `relearn`."""
        return self.score_and_add(batch)[1]

    def rehearse(self, batch: Examples, receipts: Receipts) -> tuple[Predictions, Receipts]:
        """Subtract these lessons, score them, and learn them again. Each of their classes has other lessons too."""
        self.retract(batch, receipts)
        return self.predict(batch.x), self.relearn(batch, receipts)

    def reset_calibration(self) -> None:  # noqa: B027
        """Forget what turns scores into probabilities, since the latest lessons are about to be learned again."""

    def take_calibration(self, other: Self) -> None:  # noqa: B027
        """Take the calibration of a copy that has learned the latest lessons again."""

    def follow_labels(self, renamed: Mapping[str, str], retired: Iterable[str]) -> None:
        """Take the classes' former names, and those that are retired."""
        self.label_rules.follow(renamed, retired)

    def rename_class(self, old: str, new: str) -> None:
        """Give a class's counts another name. The caller updates `classes`."""
        raise NotImplementedError

    def merge_classes(self, old: str, into: str, lessons: CountedLessons) -> list[Floats]:
        """Add one class's counts to another's. The caller updates `classes`.

        `lessons` are those of both that the ledger has. Return their new receipts, or nothing if the old ones hold.
        """
        raise NotImplementedError

    @property
    def meaning(self) -> MeaningTerm | None:
        """Its model of vectors, once it takes them."""
        return None

    def begin_vectors(self, length: int) -> None:
        """Take vectors of this length from now on. Only a kind whose extractor reads them is asked to."""
        raise NotImplementedError

    def lacks_vector(self, receipt: Sequence[float]) -> bool:
        """Say whether the model takes vectors, and learned the lesson with this receipt without one."""
        return False

    def end_vectors(self) -> None:
        """Drop the model of vectors, which has no lessons."""
        raise NotImplementedError

    def describe(self, descriptions: Mapping[str, Vectors]) -> None:
        """Replace the vectors of the classes' descriptions. Only a model that takes vectors is asked to."""
        raise NotImplementedError

    def purge(self) -> None:  # noqa: B027
        """Drop any trace that retracted lessons have left."""

    def not_ready_reason(self) -> str | None:
        """Say why its predictions can't be trusted yet, if they can't."""
        if len(self.label_rules.known - self.label_rules.retired) > 1:
            return None
        return "only one class has been learned" if self.classes else "nothing has been learned"

    def figures(self) -> dict[str, Any]:
        """Return the model's own figures, for `status` and the metrics."""
        return {"vocabulary": 0, "max_features": self.settings.max_features}
