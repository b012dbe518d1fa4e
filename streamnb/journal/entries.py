"""These are the entries of the journal. Each labelled or sampled message takes a position, and so does each action.

An entry never changes once it is made.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from streamnb.arrays.sparse import Features
from streamnb.arrays.types import Flags, Floats, Ints, Keys, Vectors
from streamnb.messages.arrival import Arrival, in_milliseconds

NO_LABEL, FORGET = -1, -2  # in place of a label's number
UNNAMED_EXTRACTOR = ""  # the features of a migrated message may not say which extractor made them

_OWN_VECTORS, _ENCODED_VECTORS = "vectors/own/", "vectors/encoder/"

FeaturesByExtractor = dict[str, Features]  # vectors are apart, under their `vectors_name`, since shadows may differ
FeaturesAt = Callable[[str, int], Features]  # reads a message's features from the journal, by extractor and position
NameVectors = dict[str, dict[str, Vectors]]  # by `vectors_name`, and then by label
LabelNumbers = NDArray[np.int32]


def features_for(extractor: str, features: FeaturesByExtractor) -> Features | None:
    """Pick the features that a model with this extractor can learn."""
    return features.get(extractor) or features.get(UNNAMED_EXTRACTOR)


def by_extractor(x: Features, extractor: str, vectors: str | None) -> FeaturesByExtractor:
    """Return one model's features as an entry has them, given the names of its extractor and of its vectors."""
    return {extractor: x.without_vectors} | (
        {} if x.vectors is None else {str(vectors): Features.of_vectors(x.vectors)}
    )


def vectors_name(encoder_checksum: str | None, length: int) -> str:
    """Name a model's vectors among features: by its encoder, or if they are the messages' own, by their length."""
    return f"{_ENCODED_VECTORS}{encoder_checksum}" if encoder_checksum else f"{_OWN_VECTORS}{length}"


def is_vectors_name(name: str) -> bool:
    return name.startswith((_OWN_VECTORS, _ENCODED_VECTORS))


def own_vectors(features: FeaturesByExtractor) -> Features | None:
    """Pick the vectors that messages brought for a model without an encoder, whatever their length."""
    return next((x for name, x in features.items() if name.startswith(_OWN_VECTORS)), None)


class Hashes(NamedTuple):
    """The journal knows messages by these hashes. Each array has a row for each message, and 0 stands for none."""

    key: Keys  # of its id and content together, which make one lesson
    id: Keys
    alias: Keys  # of a mail's Message-ID
    sender: Keys
    teacher: Keys
    place: Keys  # of where it was read, if it can be read there again
    user: Keys  # of whom it was scored for
    text: Keys  # of its id and text, which all versions of a lesson share. Other content has its key here

    def select(self, rows: Any) -> "Hashes":
        return Hashes(*(column[rows] for column in self))


class UserReport(NamedTuple):
    """A report says which user labelled a mail, and which list or address the mail came from."""

    user: str
    source: int
    source_name: str  # empty if no text is kept
    is_bulk: bool
    voucher: int = 0  # the hash of the domain that was authenticated for the source, if any
    verdict: str | None = None  # which the mail's score gave when it was delivered, if the history has that
    rule: str = ""  # which gave the verdict in place of the score
    seems_forged: bool = False  # whether its authentication failed, so that no opinion of ham holds for mail like it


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
class WaitingLabel(Entry):
    """This late label is open from its position on. Deliveries and expiries name that position."""

    id: str
    label: str
    by: str | None
    user: str | None
    model: str | None
    place: str
    until: float
    hint: str | None  # what to add to the text of its dead letter
    arrival: Arrival
    action: int = 0
    is_feed: bool = True

    @classmethod
    def from_dump(cls, values: Sequence[Any]) -> "WaitingLabel":
        stored = dict(zip(_WAITING_KEYS, values, strict=True))
        stored["arrival"] = Arrival(*stored["arrival"])
        return cls(**stored)

    def dump(self) -> list[Any]:
        return [getattr(self, key) for key in _WAITING_KEYS]


_WAITING_KEYS = ("time", "id", "label", "by", "user", "model", "place", "until", "hint", "arrival", "action", "is_feed")


@dataclass(frozen=True, kw_only=True)
class Messages(Entry):
    """This entry holds consecutive messages for one model.

    A message that has no label, and is neither in the sample nor `unauthenticated`, is only scored: it has no position,
    and isn't stored. Late labels have no `features` if the ledger has their lessons already. Each of the sequences from
    `excerpts` on is either empty, or has an item for each message. On a shared journal, late labels have either `opens`
    or `waits`.
    """

    model: str
    hashes: Hashes
    features: FeaturesByExtractor
    spellings: Sequence[str]  # the distinct labels
    labels: LabelNumbers  # an index into `spellings`, NO_LABEL or FORGET
    sample_weights: Floats  # how many messages of the feed each stands for in the sample, or 0
    arrivals: Ints | None = None  # an Arrival in each row, unless the journal's own order is the true one
    label_arrivals: Ints | None = None  # the same for late labels, which don't arrive with their contents
    excerpts: Sequence[Any] = ()  # the text by which a sampled message describes its cluster
    reports: Sequence[UserReport | None] = ()
    teachers: Sequence[str | None] = ()  # their names
    unauthenticated: Sequence[bool] = ()  # whether a mail matched the allow list in vain
    cosenders: Sequence[Sequence[int]] = ()  # the hashes of a mail's From addresses after the first
    opens: Sequence[WaitingLabel] = ()  # the label that each message opens, and delivers first
    waits: Sequence[int] = ()  # the position of the open label that each message delivers
    name_vectors: NameVectors = field(default_factory=dict)  # of the `spellings` that are new to an encoder's model
    action: int = 0  # the request or command that taught them
    is_feed: bool = False  # whether they come from a feed, whose replays never teach again

    def __post_init__(self) -> None:
        self.labels.flags.writeable = self.sample_weights.flags.writeable = False

    @property
    def is_journalled(self) -> Flags:
        """Which messages have a position."""
        journalled: Flags = (self.labels != NO_LABEL) | (self.sample_weights > 0)
        return journalled | np.array(self.unauthenticated) if self.unauthenticated else journalled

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

    def arrivals_at(self, positions: Ints) -> Ints:
        """Return the messages' arrivals, given their positions."""
        if self.arrivals is not None:
            return self.arrivals
        arrivals = np.zeros((len(positions), len(Arrival._fields)), np.int64)
        arrivals[:, 0], arrivals[:, 2] = in_milliseconds(self.time), positions
        return arrivals

    def label_arrivals_at(self, positions: Ints) -> Ints:
        """Return the labels' arrivals, given the messages' positions."""
        return self.arrivals_at(positions) if self.label_arrivals is None else self.label_arrivals

    def erasable_by(self, row: int) -> list[int]:
        """Return the hashes by which an erasure can ask for this message."""
        own = (column.item(row) for column in (self.hashes.id, self.hashes.alias, self.hashes.sender, self.hashes.user))
        return [*own, *(self.cosenders[row] if self.cosenders else ())]

    def select(self, rows: Ints) -> Self:
        """Return an entry with only these messages."""

        def selected(column: Sequence[Any]) -> list[Any]:
            return [column[row] for row in rows.tolist()] if column else []

        return replace(
            self,
            hashes=self.hashes.select(rows),
            features={name: x.select(rows) for name, x in self.features.items()},
            labels=self.labels[rows],
            sample_weights=self.sample_weights[rows],
            arrivals=None if self.arrivals is None else self.arrivals[rows],
            label_arrivals=None if self.label_arrivals is None else self.label_arrivals[rows],
            excerpts=selected(self.excerpts),
            reports=selected(self.reports),
            teachers=selected(self.teachers),
            unauthenticated=selected(self.unauthenticated),
            cosenders=selected(self.cosenders),
            opens=selected(self.opens),
            waits=selected(self.waits),
        )

    def with_unjournalled(self, row: int) -> "Messages":
        """Return an entry in which this message neither teaches nor joins the sample."""
        labels, sample_weights = self.labels.copy(), self.sample_weights.copy()
        labels[row], sample_weights[row] = NO_LABEL, 0.0
        unauthenticated = [each and at != row for at, each in enumerate(self.unauthenticated)]
        return replace(self, labels=labels, sample_weights=sample_weights, unauthenticated=unauthenticated)


@dataclass(frozen=True, kw_only=True)
class Seeds(Messages):
    """A new shadow is to learn these lessons of its leader, whose ledger says by their keys what was taught.

    The entry has no `features` if the shadow can read the leader's own in the journal.
    """


@dataclass(frozen=True, kw_only=True)
class SentMail(Entry):
    """A user has sent a mail. These are the hashes of the user's names, and of its Message-ID and From address."""

    model: str
    users: list[int]
    alias: int
    sender: int


@dataclass(frozen=True, kw_only=True)
class ForgetId(Entry):
    """Take back every lesson with this id. With an `arrival`, only those that didn't arrive after it."""

    model: str | None
    id: int
    teacher: int
    action: int = 0
    place: int = 0
    is_feed: bool = False
    arrival: Arrival | None = None


@dataclass(frozen=True, kw_only=True)
class InputRead(Entry):
    """A batch of input was read. `undated` has each stream with unusable timestamps, and the offset after the last.

    An entry without any only gives the batch a journal record, with which its offsets reach the other replicas.
    """

    undated: Sequence[tuple[int, int]] = ()


@dataclass(frozen=True, kw_only=True)
class ExpireWaits(Entry):
    """The labels at these positions are closed. Those that don't stay taught get a dead letter with this text."""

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
    user: int  # this user's opinions and text go, but no lessons
    # The writer's history had so many messages that fit, which have these keys, and these ids and Message-IDs.
    recorded: int = 0
    keys: Keys = field(default_factory=lambda: np.zeros(0, np.uint64))
    names: Keys = field(default_factory=lambda: np.zeros(0, np.uint64))

    @property
    def hashes(self) -> list[int]:
        """Those of its hashes that are given."""
        return list(filter(None, (self.id, self.alias, self.sender, self.user)))

    def fits(self, id: int, alias: int, *senders: int) -> bool:
        """Say whether a message with these hashes is to be erased."""
        asked = ((self.id, [id]), (self.alias, [alias]), (self.sender, senders))
        return any(ours and ours in theirs for ours, theirs in asked)


@dataclass(frozen=True, kw_only=True)
class LabelCluster(Entry):
    """Teach a cluster's recent confident members with this label.

    After a preview, `keys` are those of the messages that it showed, and `last_labelling` is the action that had
    labelled the cluster last by then, or 0.
    """

    model: str
    cluster: int
    label: str
    teacher: int
    action: int = 0
    teacher_name: str | None = None
    keys: Keys | None = None
    last_labelling: int = 0


@dataclass(frozen=True, kw_only=True)
class WithdrawOpinion(Entry):
    """End a user's opinion of the source with this hash."""

    model: str
    user: str
    source: int
    teacher: int
    action: int
    teacher_name: str | None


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
class Merge(Entry):
    """Make two classes one, in the model and its shadows."""

    model: str
    old: str
    into: str


@dataclass(frozen=True, kw_only=True)
class Retire(Entry):
    """Retire a class, or bring it back, in the model and its shadows."""

    model: str
    label: str
    is_retired: bool


@dataclass(frozen=True, kw_only=True)
class EndOfInput(Entry):
    """A command's input has ended."""


@dataclass(frozen=True, kw_only=True)
class Relearn(EndOfInput):
    """At the end of an input, these lessons are learned again in this order. It has their keys by model.

    Only a migration makes such an entry, so it is never stored.
    """

    keys: dict[str, list[int]]


@dataclass(frozen=True, kw_only=True)
class AdvanceSearch(Entry):
    """On a slow feed, one such entry begins a search for clusters, and the next ends it."""

    model: str


@dataclass(frozen=True, kw_only=True)
class Configure(Entry):
    """Put settings in force. `models` has all the settings of each section that is new or changes.

    For each of those that has an encoder, `descriptions` has a row for each description, in the settings' order.
    """

    models: dict[str, dict[str, Any]]
    ledger_entries: int | None
    descriptions: dict[str, Vectors] = field(default_factory=dict)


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
