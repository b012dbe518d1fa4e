"""The entries of the journal. Each message in one takes a position, and so does each other entry."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Flags, Floats, Ints, Keys

NO_LABEL, FORGET = -1, -2  # in place of a label's number
UNNAMED_EXTRACTOR = ""  # release 1 didn't record which one made an entry's features

FeaturesByExtractor = dict[str, Features]


def features_for(extractor: str, features: FeaturesByExtractor) -> Features | None:
    return features.get(extractor) or features.get(UNNAMED_EXTRACTOR)


class Hashes(NamedTuple):
    """Hashes, each with a row for each message."""

    key: Keys  # of the lesson that it is, or would be
    id: Keys
    alias: Keys  # a mail's Message-ID
    sender: Keys
    teacher: Keys
    place: Keys  # where it was read, if it can be read there again

    def select(self, rows: Any) -> "Hashes":
        return Hashes(*(column[rows] for column in self))


class UserReport(NamedTuple):
    """Who gave a mail its label, and the list or address that it came from. Its name may have been left out."""

    user: str
    source: int
    source_name: str
    is_bulk: bool


@dataclass(frozen=True, kw_only=True)
class Entry:
    time: float

    @property
    def length(self) -> int:
        """How many positions it takes."""
        return 1


@dataclass(frozen=True, kw_only=True)
class Messages(Entry):
    """Consecutive messages for one model. Those that are only scored have no position, and aren't stored.

    There are no `features` for labels whose lessons are in the ledger already.
    """

    model: str
    names: Hashes
    features: FeaturesByExtractor
    spellings: list[str]
    labels: NDArray[np.int32]  # a place in `spellings`, NO_LABEL or FORGET
    sample_weights: Floats  # how many messages of the feed it stands for in the sample, or 0
    excerpts: list[Any]  # empty, or for each message None or what describes it in the sample
    reports: list[UserReport | None] = field(default_factory=list)  # empty, or for each message
    waits: list[int | None] = field(default_factory=list)  # empty, or the waiting label that each message stands for
    action: int = 0  # the request or command that taught them
    is_feed: bool = False  # whether a feed brought them, which doesn't mean to repeat itself

    @property
    def is_journalled(self) -> Flags:
        journalled: Flags = (self.labels != NO_LABEL) | (self.sample_weights > 0)
        return journalled

    @property
    def length(self) -> int:
        return int(np.count_nonzero(self.is_journalled))

    def positions(self, first: int) -> Ints:
        """Each message's own, or else that of the next one to have any."""
        journalled = self.is_journalled
        return first + np.cumsum(journalled) - journalled

    def select(self, rows: Ints) -> "Messages":
        return replace(
            self,
            names=self.names.select(rows),
            features={name: x.select(rows) for name, x in self.features.items()},
            labels=self.labels[rows],
            sample_weights=self.sample_weights[rows],
            excerpts=[self.excerpts[row] for row in rows.tolist()] if self.excerpts else [],
            reports=[self.reports[row] for row in rows.tolist()] if self.reports else [],
            waits=[self.waits[row] for row in rows.tolist()] if self.waits else [],
        )


@dataclass(frozen=True, kw_only=True)
class ForgetId(Entry):
    """Take back every lesson with this id."""

    model: str | None
    id: int
    teacher: int
    action: int = 0
    place: int = 0
    is_feed: bool = False


@dataclass(frozen=True, kw_only=True)
class WaitingLabel(Entry):
    """A label whose message hasn't been found. A lesson or an expiry names its position, and only the first counts."""

    id: str
    label: str
    by: str | None
    user: str | None
    model: str | None
    place: str
    until: float
    hint: str | None


@dataclass(frozen=True, kw_only=True)
class ExpireWaits(Entry):
    """These labels wait no longer, and are due a dead letter with this cause and text."""

    positions: list[int]
    cause: str
    error: str


@dataclass(frozen=True, kw_only=True)
class CloseWaits(Entry):
    """Their dead letters are in the same transaction as this entry."""

    positions: list[int]


@dataclass(frozen=True, kw_only=True)
class Undo(Entry):
    """Take back the teachings that fit all that is given."""

    model: str | None
    teacher: int
    since: float
    action: int = 0


@dataclass(frozen=True, kw_only=True)
class Erase(Entry):
    """Take back the lessons that have any of these names, and leave nothing of their messages."""

    id: int
    alias: int
    sender: int
    user: int  # whom they were scored for. That user's opinions go too

    def fits(self, id: int, alias: int, sender: int) -> bool:
        return any(
            ours and ours == theirs for ours, theirs in ((self.id, id), (self.alias, alias), (self.sender, sender))
        )


@dataclass(frozen=True, kw_only=True)
class LabelCluster(Entry):
    model: str
    cluster: int
    label: str
    teacher: int
    action: int = 0


@dataclass(frozen=True, kw_only=True)
class Promote(Entry):
    """This shadow and its model swap names."""

    model: str


@dataclass(frozen=True, kw_only=True)
class Rename(Entry):
    """A class, in the model and its shadows."""

    model: str
    old: str
    new: str


@dataclass(frozen=True, kw_only=True)
class EndOfInput(Entry):
    """The end of a file. `blocks` counts its lessons, by model and label, if they came sorted by class."""

    blocks: dict[str, dict[str, int]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class AdvanceSearch(Entry):
    """For a slow feed: one begins a search for clusters, and the next ends it."""

    model: str


@dataclass(frozen=True, kw_only=True)
class Configure(Entry):
    """By model: the `explicit` settings, and those with the writer's `defaults` filled in."""

    explicit: dict[str, dict[str, Any]]
    defaults: dict[str, dict[str, Any]]
    ledger_entries: int | None


@dataclass(frozen=True, kw_only=True)
class Expire(Entry):
    """The journal is over its size: lessons whose features are before this position leave the ledger."""

    before: int


@dataclass(frozen=True, kw_only=True)
class FromRelease1(Entry):
    """An entry that release 1 wrote, which is folded by its rules."""

    entry: Entry


@dataclass(frozen=True, kw_only=True)
class KeptFeatures(Entry):
    """What is left of entries that are behind every snapshot: the features that may still be needed."""

    extractor: str
    positions: Ints
    x: Features

    @property
    def length(self) -> int:
        return 0
