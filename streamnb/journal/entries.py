"""These are the entries of the journal. Each labelled or sampled message takes a position, and so does each action.

An entry never changes once it is made.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Flags, Floats, Ints, Keys

NO_LABEL, FORGET = -1, -2  # in place of a label's number
UNNAMED_EXTRACTOR = ""  # the features of a migrated message may not say which extractor made them

FeaturesByExtractor = dict[str, Features]
LabelNumbers = NDArray[np.int32]


def features_for(extractor: str, features: FeaturesByExtractor) -> Features | None:
    """Pick the features that a model with this extractor can learn."""
    return features.get(extractor) or features.get(UNNAMED_EXTRACTOR)


class Hashes(NamedTuple):
    """The journal knows messages by these hashes. Each array has a row for each message, and 0 stands for none."""

    key: Keys  # of its id and content together, which make one lesson
    id: Keys
    alias: Keys  # of a mail's Message-ID
    sender: Keys
    teacher: Keys
    place: Keys  # of where it was read, if it can be read there again

    def select(self, rows: Any) -> "Hashes":
        return Hashes(*(column[rows] for column in self))


class UserReport(NamedTuple):
    """A report says which user labelled a mail, and which list or address the mail came from."""

    user: str
    source: int
    source_name: str  # empty if no text is kept
    is_bulk: bool


@dataclass(frozen=True, kw_only=True)
class Entry:
    """Every entry has the time at which it was made, so that the fold needs no clock."""

    time: float
    migrated_from: int | None = None  # the earlier format that it was decoded from, if any. This isn't stored

    @property
    def length(self) -> int:
        """The number of positions that it takes."""
        return 1


@dataclass(frozen=True, kw_only=True)
class Messages(Entry):
    """This entry holds consecutive messages for one model.

    A message that has no label and isn't in the sample is only scored: it has no position, and isn't stored. Late
    labels have no `features` if the ledger has their lessons already. Each of `excerpts`, `reports` and `waits` is
    either empty, or has an item for each message.
    """

    model: str
    hashes: Hashes
    features: FeaturesByExtractor
    spellings: Sequence[str]  # the distinct labels
    labels: LabelNumbers  # an index into `spellings`, NO_LABEL or FORGET
    sample_weights: Floats  # how many messages of the feed each stands for in the sample, or 0
    excerpts: Sequence[Any] = ()  # the text by which a sampled message describes its cluster
    reports: Sequence[UserReport | None] = ()
    waits: Sequence[int | None] = ()  # the position of the waiting label that each message delivers
    action: int = 0  # the request or command that taught them
    is_feed: bool = False  # whether they come from a feed, whose replays never teach again

    def __post_init__(self) -> None:
        self.labels.flags.writeable = self.sample_weights.flags.writeable = False

    @property
    def is_journalled(self) -> Flags:
        """Which messages have a position."""
        journalled: Flags = (self.labels != NO_LABEL) | (self.sample_weights > 0)
        return journalled

    @property
    def length(self) -> int:
        return int(np.count_nonzero(self.is_journalled))

    def named_labels(self) -> list[str | None]:
        """Return each message's label, with None where it has none or is to be forgotten."""
        spellings: list[str | None] = [*self.spellings, None, None]  # FORGET and NO_LABEL index from the end
        return list(map(spellings.__getitem__, self.labels.tolist()))

    def positions(self, first: int) -> Ints:
        """Return each message's position, given the entry's. One that has none gets that of the next one that has."""
        journalled = self.is_journalled
        return first + np.cumsum(journalled) - journalled

    def select(self, rows: Ints) -> "Messages":
        """Return an entry with only these messages."""

        def selected(column: Sequence[Any]) -> list[Any]:
            return [column[row] for row in rows.tolist()] if column else []

        return replace(
            self,
            hashes=self.hashes.select(rows),
            features={name: x.select(rows) for name, x in self.features.items()},
            labels=self.labels[rows],
            sample_weights=self.sample_weights[rows],
            excerpts=selected(self.excerpts),
            reports=selected(self.reports),
            waits=selected(self.waits),
        )

    def with_unjournalled(self, row: int) -> "Messages":
        """Return an entry in which this message neither teaches nor joins the sample."""
        labels, sample_weights = self.labels.copy(), self.sample_weights.copy()
        labels[row], sample_weights[row] = NO_LABEL, 0.0
        return replace(self, labels=labels, sample_weights=sample_weights)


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
    """This label waits for its message. A later lesson or expiry names its position, and only the first counts."""

    id: str
    label: str
    by: str | None
    user: str | None
    model: str | None
    place: str
    until: float
    hint: str | None  # what to add to the text of its dead letter

    def may_be_for(self, model: str | None) -> bool:
        """Say whether this label concerns the named model. Where either names none, it does."""
        return None in (model, self.model) or model == self.model


@dataclass(frozen=True, kw_only=True)
class ExpireWaits(Entry):
    """The labels at these positions wait no longer, and are due a dead letter with this cause and text."""

    positions: list[int]
    cause: str
    error: str


@dataclass(frozen=True, kw_only=True)
class CloseWaits(Entry):
    """The dead letters of these expired labels are written, in the same transaction as this entry."""

    positions: list[int]


@dataclass(frozen=True, kw_only=True)
class Undo(Entry):
    """Take back the teachings that fit all that is given. A teacher or an action of 0 fits any."""

    model: str | None
    teacher: int
    since: float
    action: int = 0


@dataclass(frozen=True, kw_only=True)
class Erase(Entry):
    """Take back the lessons that have any of these hashes, and leave nothing of their messages."""

    id: int
    alias: int
    sender: int
    user: int  # this user's opinions and history go, but no lessons

    @property
    def hashes(self) -> list[int]:
        """Those of its hashes that are given."""
        return list(filter(None, (self.id, self.alias, self.sender, self.user)))

    def fits(self, id: int, alias: int, sender: int) -> bool:
        """Say whether a message with these hashes is to be erased."""
        return any(
            ours and ours == theirs for ours, theirs in ((self.id, id), (self.alias, alias), (self.sender, sender))
        )


@dataclass(frozen=True, kw_only=True)
class LabelCluster(Entry):
    """Teach a cluster's recent confident members with this label."""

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
    """Rename a class, in the model and its shadows."""

    model: str
    old: str
    new: str


@dataclass(frozen=True, kw_only=True)
class EndOfInput(Entry):
    """A command's input has ended. `blocks` counts its lessons by model and label, if they came sorted by class."""

    blocks: dict[str, dict[str, int]] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class AdvanceSearch(Entry):
    """On a slow feed, one such entry begins a search for clusters, and the next ends it."""

    model: str


@dataclass(frozen=True, kw_only=True)
class Configure(Entry):
    """Put settings in force. `models` has all the settings of each section that is new or changes."""

    models: dict[str, dict[str, Any]]
    ledger_entries: int | None


@dataclass(frozen=True, kw_only=True)
class Expire(Entry):
    """The journal is over its size, so lessons whose features are before this position leave the ledger."""

    before: int


@dataclass(frozen=True, kw_only=True)
class AdoptSnapshot(Entry):
    """Every replica goes on from the shared snapshot with this checksum. Only the first such entry counts.

    Replicas that have folded migrated entries may differ, since each was upgraded at another position.
    """

    checksum: str


@dataclass(frozen=True, kw_only=True)
class KeptFeatures(Entry):
    """This is what is left of entries that are behind every snapshot: the features that may still be needed."""

    extractor: str
    positions: Ints
    x: Features

    @property
    def length(self) -> int:
        return 0
