"""What every kind of model offers to the engine."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Dump, Floats, Keys
from streamnb.errors import Failure, Refusal
from streamnb.messages.contents import Content
from streamnb.messages.predictions import Explanation, Predictions
from streamnb.models.clusters.mixture import WORDS, Mixture
from streamnb.models.settings import ModelSettings

Receipts = Floats  # a row for each message: what learning it added. Only the model that wrote it reads it


class Examples(NamedTuple):
    """Messages in the journal's order."""

    x: Features
    labels: Sequence[str | None]  # a message without one is only scored
    keys: Keys  # a message has the same key whenever it comes again
    sample_weights: Floats  # how many messages of the feed an unlabelled one stands for, or 0

    def rows(self, start: int, stop: int) -> "Examples":
        return Examples(
            self.x.rows(start, stop), self.labels[start:stop], self.keys[start:stop], self.sample_weights[start:stop]
        )


class Model(ABC):
    """A kind fills in the abstract methods. They must be deterministic, whatever the batches' sizes.

    `classes` counts the lessons in force. A label that isn't among them comes in a batch of one message.
    """

    receipt_width = 1
    watches_unlabelled = False  # whether `sample_weights` matters to it
    depends_on_order = False  # whether lessons that come sorted by class mislead it
    patience = 1  # multiplies the gaps between searches for clusters

    def __init__(self, settings: ModelSettings) -> None:
        self.settings = settings
        self.classes: Counter[str] = Counter()

    @abstractmethod
    def predict(self, x: Features) -> Predictions: ...

    @abstractmethod
    def score_and_add(self, batch: Examples) -> tuple[Predictions, Receipts]:
        """Score each message, and learn it before the next is scored."""

    @abstractmethod
    def subtract(self, x: Features, label: str, key: int, receipt: Floats) -> None:
        """Take back one message."""

    @abstractmethod
    def explain(self, x: Features, names: Mapping[int, str]) -> Explanation: ...

    @abstractmethod
    def digest(self) -> str:
        """The same for models that have learned the same."""

    @abstractmethod
    def dump(self) -> Dump:
        """What was learned, as JSON values and arrays."""

    @abstractmethod
    def load(self, state: Dump) -> None: ...

    # What the fold calls.

    def learn(self, batch: Examples) -> tuple[Predictions, Receipts]:
        predictions, receipts = self.score_and_add(batch)
        self.classes.update(filter(None, batch.labels))
        return predictions, receipts

    def relearn(self, batch: Examples, earlier: Receipts | None) -> Receipts:
        """Learn corrections, or with their `earlier` receipts, labels that return."""
        receipts = self.add_again(batch, earlier)
        self.classes.update(filter(None, batch.labels))
        return receipts

    def retract(self, batch: Examples, receipts: Receipts) -> None:
        for row, (label, key) in enumerate(zip(batch.labels, batch.keys.tolist(), strict=True)):
            if label is not None:
                self.subtract(batch.x.row(row), label, key, receipts[row])
                self.classes -= Counter([label])

    def rename(self, old: str, new: str) -> None:
        self.rename_class(old, new)
        self.classes[new] = self.classes.pop(old)

    def copy(self) -> "Model":
        twin = self.settings.build()
        twin.classes = self.classes.copy()
        twin.load(deepcopy(self.dump()))
        return twin

    # What a kind may do otherwise.

    @property
    def positive(self) -> str:
        """The class that the score is the evidence for."""
        return self.settings.positive

    @property
    def choices(self) -> list[str]:
        """The labels to offer to someone who teaches it."""
        return sorted(self.classes)

    def accept(self, label: str, coming: Collection[str] = ()) -> str:
        """The label as it is stored, or a refusal. `coming` are new labels on their way to the journal."""
        is_new = label not in self.classes and label not in coming
        if is_new and len({*self.classes, *coming}) >= self.settings.max_classes:
            raise Refusal("label", f"the model already has max_classes ({self.settings.max_classes}) classes")
        return label

    def add_again(self, batch: Examples, earlier: Receipts | None) -> Receipts:
        return self.score_and_add(batch)[1]

    def not_ready_reason(self) -> str | None:
        """Why its predictions can't be trusted yet."""
        if len(self.classes) > 1:
            return None
        return "only one class has been learned" if self.classes else "nothing has been learned"

    def figures(self) -> dict[str, Any]:
        """For `status` and the metrics."""
        return {"vocabulary": 0, "max_features": self.settings.max_features}

    def attribute_type(self, name: str) -> str | None:
        """Whether it has learned this attribute of records as a "number", as a "category", or not at all."""
        return None

    def type_warnings(self, contents: Sequence[Content], x: Features) -> list[str]:
        """Warnings for the log, about input that is probably not what its sender meant."""
        return []

    def is_misled_by(self, block: Mapping[str, int]) -> bool:
        """Whether so many lessons of each label, sorted by class, call for learning all of them again, shuffled."""
        return False

    def start_over(self) -> None:  # noqa: B027
        """Forget what turns scores into probabilities, since lessons are about to be learned again."""

    def calibrate_like(self, other: "Model") -> None:  # noqa: B027
        """Take that from a copy, which has learned the latest lessons again."""

    def purge(self) -> None:  # noqa: B027
        """Drop any trace that retracted lessons have left."""

    def rename_class(self, old: str, new: str) -> None:
        raise Refusal("invalid", f"the classes of a {self.settings.kind} model can't be renamed")

    def estimator(self) -> Any:
        """The model as one of the library's."""
        raise Failure(f"the library has no estimator for a {self.settings.kind} model")

    def follow(self, mixture: Mixture | None) -> None:  # noqa: B027
        """Its clusters, whenever they may have been replaced. In between, they change only between batches."""

    def mixture_kind(self, first: Features) -> str:
        """The clusterer's event model, given the first message that it will learn."""
        return "multinomial"

    def clustered(self, x: Features, mixture: Mixture) -> Features:
        """What the clusterer sees. It is short, which bounds the sample's memory and a search's time."""
        return x.head(WORDS)
