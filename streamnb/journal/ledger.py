"""A model's ledger records who said what of each recent lesson, so that it can be corrected or taken back."""

import math
from collections import Counter
from collections.abc import Sequence
from functools import reduce
from operator import or_
from typing import Any, Literal, NamedTuple

import numpy as np

from streamnb.arrays.types import Dump, Flags, Floats, Ints, Keys
from streamnb.journal import ledger_index
from streamnb.journal.entries import Messages
from streamnb.journal.hashes import ANY_TEXT
from streamnb.messages.arrival import LONG_AGO, Arrival
from streamnb.ownership import Owned

TEACHINGS_FOR_EACH = 8  # on average. Beyond that, the ledger holds fewer lessons than its size


class Teaching(NamedTuple):
    """A teaching is what one teacher said of a lesson. A label of None says to forget the lesson.

    Teachings that agree count once: they share the `serial` and the `receipt` of the first. One that was never counted
    has no receipt, which the ledger stores as zeros.
    """

    label: str | None
    teacher: int
    action: int
    place: int
    time: float
    serial: int = 0
    receipt: Sequence[float] = ()
    is_undone: bool = False
    arrived: Arrival = LONG_AGO
    is_against: bool = False  # whether the model was confident of another label


class Lesson(NamedTuple):
    """A lesson is a message with all that was said of it, in order. Its features are in the journal at `position`."""

    key: int
    id: int
    alias: int
    sender: int
    position: int
    text: int
    arrival: Arrival
    cosenders: Sequence[int]
    teachings: tuple[Teaching, ...]

    @property
    def in_force(self) -> Teaching | None:
        """The latest teaching that hasn't been undone."""
        return next((teaching for teaching in reversed(self.teachings) if not teaching.is_undone), None)

    @property
    def label(self) -> str | None:
        return teaching.label if (teaching := self.in_force) else None


class ActionLessons(NamedTuple):
    """This sums up the lessons that are left of one action. `lesson` is one of them."""

    action: int
    time: float
    labels: Counter[str | None]
    lesson: Lesson


class TeacherCounts(NamedTuple):
    """A teacher has given so many labels, of which so many were against a confident prediction."""

    labels: int
    against: int
    last: float  # the time of the latest


_OF_LESSON = {"key": "u8", "id": "u8", "alias": "u8", "sender": "u8", "position": "i8", "text": "u8", "arrival": "i8"}
_INDEXED = ("key", "id", "text")
_OF_TEACHING = {
    "label": "i4",  # an index into `_labels`
    "teacher": "u8",
    "action": "u8",
    "place": "u8",
    "time": "f8",
    "serial": "i4",
    "receipt": "f8",
    "is_undone": "?",
    "arrived": "i8",
    "is_against": "?",
}
_OF_ROW = {"size": "i4", "is_held": "?"}  # a lesson's first row has the number of its rows
_NOTHING = Teaching(None, 0, 0, 0, 0.0, is_undone=True)  # stands in for a lesson without teachings


class Ledger(Owned):
    """The ledger is a set of columns with a row for each teaching.

    A lesson's rows are together, and move to the end when it changes, so the oldest lesson is the first. Lessons whose
    features are before the position `floor` count as gone.
    """

    def __init__(self, receipt_width: int) -> None:
        super().__init__()
        self.floor = 0
        self.horizon = 0  # a message before this position may have been a lesson that has expired
        self.renamed: dict[str, str] = {}  # from a class's former name to its present one
        self._width = receipt_width
        self._labels: list[str | None] = []
        self._numbers: dict[str | None, int] = {}
        self._cosenders: dict[int, Sequence[int]] = {}  # by key, for the rare mail that has any
        shapes = {"receipt": (0, receipt_width)} | dict.fromkeys(("arrival", "arrived"), (0, len(Arrival._fields)))
        self._columns: dict[str, Any] = {
            name: np.zeros(shapes.get(name, 0), kind) for name, kind in (_OF_LESSON | _OF_TEACHING | _OF_ROW).items()
        }
        self._lessons = self._teachings = self._oldest = self._used = 0
        self._make_room(1)

    def __len__(self) -> int:
        return self._lessons

    def holds(self, keys: Keys, before: int | None = None) -> Flags:
        """Say which of these lessons it has, perhaps only of those whose features are `before` a position."""
        rows = self._find(keys)
        return np.asarray(rows >= 0 if before is None else (rows >= 0) & (self._columns["position"][rows] < before))

    def may_hold(self, column: Literal["id", "text"], hashes: Keys) -> Flags:
        """Say quickly for which of these hashes it has a lesson, or has had one lately."""
        return ledger_index.find(self._slots[column], self._columns[column], hashes) >= 0

    def get(self, key: int) -> Lesson | None:
        row = int(self._find(np.array([key], np.uint64))[0])
        return self._lesson(row) if row >= 0 else None

    def labels(self, keys: Keys) -> list[str | None]:
        """Return each lesson's label in force, with None for one that it lacks."""
        firsts, labels = self._find(keys), list[str | None]()
        lasts = firsts + self._columns["size"][firsts] - 1
        columns = firsts, self._columns["is_undone"][lasts], self._columns["label"][lasts]
        for first, is_undone, number in zip(*(column.tolist() for column in columns), strict=True):
            labels.append(None if first < 0 else self._lesson(first).label if is_undone else self._labels[number])
        return labels

    def matching(self, id: int = 0, alias: int = 0, sender: int = 0) -> list[Lesson]:
        """Return the lessons that have any of these hashes, the latest changed first."""
        return list(map(self._lesson, self._rows_with(id, alias, sender)[::-1].tolist()))

    def arrivals(self, id: int, alias: int) -> tuple[Keys, Ints]:
        """Return the keys and the arrivals of the lessons with this id or Message-ID, the latest changed last."""
        rows = self._rows_with(id, alias)
        return self._columns["key"][rows], self._columns["arrival"][rows]

    def taught_at(self, place: int, id: int, alias: int = 0) -> list[Lesson]:
        """Return the lessons with this id or Message-ID that have a teaching from this place."""
        rows = self._rows_with(id, alias, are_firsts=False)
        keys = self._columns["key"][rows[self._columns["place"][rows] == np.uint64(place)]]
        return list(filter(None, map(self.get, dict.fromkeys(keys.tolist()))))

    def versions(self, lesson: Lesson) -> list[Lesson]:
        """Return the lessons with a label in force that this one may replace or be replaced by, itself included."""
        columns, rows = self._columns, self._rows_with(lesson.id)
        if lesson.text != ANY_TEXT:
            rows = rows[np.isin(columns["text"][rows], np.array([lesson.text, ANY_TEXT], np.uint64))]
        lasts = rows + columns["size"][rows] - 1  # most versions end with their replacement, and needn't be read
        rows = rows[columns["is_undone"][lasts] | (columns["label"][lasts] != self._numbers.get(None, -1))]
        return [each for each in map(self._lesson, rows.tolist()) if each.label]

    def has_sender(self, sender: int) -> bool:
        return bool((self._firsts() & (self._column("sender") == np.uint64(sender))).any())

    def taught(self, teacher: int, action: int, since: float) -> Keys:
        """Return the keys of the lessons with such a teaching, in the journal's order. 0 is any teacher or action."""
        found = self._teachings_of(teacher, action, since)
        _, firsts = np.unique(self._column("position")[found], return_index=True)
        keys: Keys = self._column("key")[found][firsts]
        return keys

    def actions(self, teacher: int, most: int) -> list[ActionLessons]:
        """Return the teacher's latest actions that haven't been undone."""
        rows = np.flatnonzero(self._teachings_of(teacher, 0, -math.inf) & (self._column("action") > 0))
        rows = rows[np.argsort(-self._column("time")[rows], kind="stable")]
        actions, found = self._column("action")[rows], []
        for first in np.sort(np.unique(actions, return_index=True)[1])[:most].tolist():
            own = rows[actions == actions[first]]
            labels = Counter(map(self._labels.__getitem__, self._column("label")[own].tolist()))
            lesson = self._lesson(int(self._find(self._column("key")[own[:1]])[0]))
            found.append(ActionLessons(actions.item(first), self._column("time").item(own[0]), labels, lesson))
        return found

    def teachers(self, since: float) -> dict[int, TeacherCounts]:
        """Count each teacher's labels since this time that haven't been undone."""
        rows = self._teachings_of(0, 0, since) & (self._column("label") != self._numbers.get(None, -1))
        teachers, numbers, labels = np.unique(self._column("teacher")[rows], return_inverse=True, return_counts=True)
        against, last = np.bincount(numbers, self._column("is_against")[rows]).astype(int), np.zeros(len(teachers))
        np.maximum.at(last, numbers, self._column("time")[rows])
        return dict(
            zip(teachers.tolist(), map(TeacherCounts, labels.tolist(), against.tolist(), last.tolist()), strict=True)
        )

    def keys(self) -> Keys:
        """Return the keys of the lessons that have a teaching in force, in the journal's order."""
        return self.taught(0, 0, -math.inf)

    def latest(self, most: int) -> Keys:
        """Return the keys of so many of the lessons that were changed last, the oldest first."""
        keys: Keys = self._column("key")[self._firsts()][-most:]
        return keys

    def keys_at(self, positions: list[int]) -> dict[int, int]:
        """Return the keys of the lessons whose features are at these positions, by position."""
        rows = self._firsts() & np.isin(self._column("position"), positions)
        return dict(zip(self._column("position")[rows].tolist(), self._column("key")[rows].tolist(), strict=True))

    def keys_before(self, position: int) -> Keys:
        """Return the keys of the lessons whose features are before this position, in the journal's order."""
        rows = np.flatnonzero(self._firsts() & (self._column("position") < position))
        keys: Keys = self._column("key")[rows[np.argsort(self._column("position")[rows], kind="stable")]]
        return keys

    def positions(self) -> Ints:
        """Return the positions at which the journal has the lessons' features."""
        positions: Ints = self._column("position")[self._firsts()]
        return positions

    def add(
        self, entry: Messages, rows: Ints, positions: Ints, labels: list[str], receipts: Floats, against: Flags
    ) -> None:
        """Add these rows of an entry as new lessons, each with its first teaching. `positions` are of all its rows."""
        self.check_owner()
        self._make_room(len(labels))
        numbers = {label: self._number(label) for label in dict.fromkeys(labels)}
        hashes, action, time = entry.hashes.select(rows), entry.action, entry.time
        arrivals = entry.arrivals_at(positions[rows]) if entry.arrivals is None else entry.arrivals[rows]
        arrived = arrivals if entry.label_arrivals is None else entry.label_arrivals[rows]
        lesson = {name: getattr(hashes, name) for name in ("key", "id", "alias", "sender", "text")}
        lesson |= {"position": positions[rows], "arrival": arrivals}
        for key, row in zip(hashes.key.tolist(), rows.tolist(), strict=True) if entry.cosenders else ():
            self._note_cosenders(key, entry.cosenders[row])
        teaching = {"label": list(map(numbers.__getitem__, labels)), "teacher": hashes.teacher, "place": hashes.place}
        counted = {"action": action, "time": time, "serial": 0, "receipt": receipts, "is_undone": False, "size": 1}
        self._append(len(labels), lesson | teaching | counted | {"arrived": arrived, "is_against": against})

    def put(self, *lessons: Lesson) -> None:
        """Add or replace these lessons, which are then the youngest."""
        for lesson in lessons:
            self.remove(lesson.key)
        rows = [(lesson, teaching) for lesson in lessons for teaching in lesson.teachings or [_NOTHING]]
        self._make_room(len(rows))
        values = {name: [getattr(lesson, name) for lesson, _ in rows] for name in _OF_LESSON}
        values |= {name: [getattr(teaching, name) for _, teaching in rows] for name in _OF_TEACHING}
        values["label"] = list(map(self._number, values["label"]))
        values["receipt"] = [receipt if len(receipt) else [0.0] * self._width for receipt in values["receipt"]]
        sizes = [max(len(lesson.teachings), 1) for lesson in lessons]
        values["size"] = [0 if row else size for size in sizes for row in range(size)]
        if rows:
            self._append(len(rows), values)
        for lesson in lessons:
            self._note_cosenders(lesson.key, lesson.cosenders)

    def replace_receipt(self, key: int, serial: int, receipt: Floats | Sequence[float]) -> None:
        """Give a lesson's teachings with this serial another receipt. Its age stays."""
        self.check_owner()
        first = int(self._find(np.array([key], np.uint64))[0])
        rows = slice(first, first + self._columns["size"][first])
        self._columns["receipt"][rows][self._columns["serial"][rows] == serial] = receipt

    def identify(self, key: int, alias: int, sender: int) -> None:
        """Give a lesson whose sender was unknown its Message-ID and sender. Its age stays."""
        self.check_owner()
        first = int(self._find(np.array([key], np.uint64))[0])
        rows = slice(first, first + self._columns["size"][first])
        self._columns["alias"][rows], self._columns["sender"][rows] = alias, sender

    def remove(self, key: int) -> None:
        self.check_owner()
        self._cosenders.pop(key, None)
        row = int(ledger_index.find(self._slots["key"], self._columns["key"], np.array([key], np.uint64))[0])
        if row >= 0 and self._columns["is_held"][row]:
            size = int(self._columns["size"][row])
            self._columns["is_held"][row : row + size] = False
            self._lessons, self._teachings = self._lessons - 1, self._teachings - size

    def rename(self, old: str, new: str) -> None:
        """Give a class's teachings another label, which may be that of another class."""
        self.check_owner()
        self._labels = [new if label == old else label for label in self._labels]
        self._numbers = {label: number for number, label in enumerate(self._labels)}
        self.renamed = {former: new if now == old else now for former, now in self.renamed.items()} | {old: new}

    def order_like(self, other: "Ledger") -> None:
        """Give its lessons the ages that they have in another ledger. Those which that lacks become the oldest."""
        self.check_owner()
        if (np.diff(other._find(self._column("key")[self._firsts()])) < 0).any():
            state = self.dump()
            order = np.argsort(other._find(state["columns"]["key"]), kind="stable")
            self._use_columns({name: column[order] for name, column in state["columns"].items()}, state["labels"], 0)

    def expire(self, size: int) -> None:
        """Drop the oldest lessons, until at most so many are left."""
        self.check_owner()
        if self._lessons > size or self._teachings > TEACHINGS_FOR_EACH * size:
            excess = self._lessons - size, self._teachings - TEACHINGS_FOR_EACH * size
            is_held, sizes, positions = (self._columns[name] for name in ("is_held", "size", "position"))
            self._oldest, lessons, teachings, last = ledger_index.drop_oldest(
                is_held, sizes, positions, self._oldest, *excess
            )
            self._lessons, self._teachings = self._lessons - lessons, self._teachings - teachings
            self.horizon = max(self.horizon, last + 1)

    def expire_before(self, position: int) -> None:
        """Drop the lessons whose features are before this position."""
        self.check_owner()
        self.floor = max(self.floor, position)
        self._column("is_held")[self._column("position") < self.floor] = False
        self._recount_rows()

    def copy(self) -> "Ledger":
        twin = Ledger(self._width)
        twin.load(self.dump())
        return twin

    def dump(self) -> Dump:
        held = self._column("is_held") & (self._column("position") >= self.floor)
        columns = {name: self._column(name)[held] for name in self._columns}
        used, columns["label"] = np.unique(columns["label"], return_inverse=True)
        labels = [self._labels[number] for number in used.tolist()]
        return {
            "floor": self.floor,
            "horizon": self.horizon,
            "renamed": self.renamed,
            "labels": labels,
            "columns": columns,
            "cosenders": list(self._held_cosenders().items()),
        }

    def load(self, state: Dump) -> None:
        self.floor, self.horizon, self.renamed = state["floor"], state["horizon"], state["renamed"]
        self._cosenders = dict(state["cosenders"])
        self._use_columns(state["columns"], state["labels"], 0)

    def _column(self, name: str) -> Any:
        return self._columns[name][: self._used]

    def _teachings_of(self, teacher: int, action: int, since: float) -> Flags:
        found: Flags = self._column("is_held") & ~self._column("is_undone") & (self._column("time") >= since)
        for column, hash in (("teacher", teacher), ("action", action)):
            if hash:
                found &= self._column(column) == np.uint64(hash)
        found &= self._column("position") >= self.floor
        return found

    def _rows_with(self, id: int, alias: int = 0, sender: int = 0, are_firsts: bool = True) -> Ints:
        """Return the first rows, or else all rows, of the lessons that have any of these hashes."""
        if id and not self.may_hold("id", np.array([id], np.uint64))[0]:
            id = 0
        tests = [
            self._column(name) == np.uint64(hash)
            for name, hash in (("id", id), ("alias", alias), ("sender", sender))
            if hash
        ]
        if sender and (keys := [key for key, others in self._cosenders.items() if sender in others]):
            tests.append(np.isin(self._column("key"), np.array(keys, np.uint64)))
        if not tests:
            return np.zeros(0, np.int64)
        rows, columns = np.flatnonzero(reduce(or_, tests)), self._columns
        rows = rows[columns["is_held"][rows] & (columns["position"][rows] >= self.floor)]
        return np.asarray(rows[columns["size"][rows] > 0] if are_firsts else rows)

    def _note_cosenders(self, key: int, cosenders: Sequence[int]) -> None:
        if cosenders:
            self._cosenders[key] = cosenders

    def _held_cosenders(self) -> dict[int, Sequence[int]]:
        keys = np.array(list(self._cosenders), np.uint64)
        return {key: self._cosenders[key] for key in keys[self.holds(keys)].tolist()} if len(keys) else {}

    def _firsts(self) -> Flags:
        firsts: Flags = self._column("is_held") & (self._column("size") > 0)
        return firsts & (self._column("position") >= self.floor) if self.floor else firsts

    def _find(self, keys: Keys) -> Ints:
        """Return each lesson's first row, or -1."""
        rows = ledger_index.find(self._slots["key"], self._columns["key"], keys)
        return np.where(self._columns["is_held"][rows] & (self._columns["position"][rows] >= self.floor), rows, -1)

    def _lesson(self, first: int) -> Lesson:
        rows = slice(first, first + self._columns["size"][first])
        numbers, *others, arrived, against = (self._columns[name][rows].tolist() for name in _OF_TEACHING)
        labels = map(self._labels.__getitem__, numbers)
        teachings = tuple(map(Teaching, labels, *others, map(Arrival._make, arrived), against))
        key, id, alias, sender, position, text, arrival = (self._columns[name][first].tolist() for name in _OF_LESSON)
        return Lesson(
            key, id, alias, sender, position, text, Arrival(*arrival), self._cosenders.get(key, ()), teachings
        )

    def _number(self, label: str | None) -> int:
        if label not in self._numbers:
            self._numbers[label] = len(self._labels)
            self._labels.append(label)
        return self._numbers[label]

    def _append(self, count: int, values: dict[str, Any]) -> None:
        rows = slice(self._used, self._used + count)
        for name, value in (values | {"is_held": True}).items():
            self._columns[name][rows] = value
        firsts = self._used + np.flatnonzero(self._columns["size"][rows])
        self._point_at(firsts)
        self._used += count
        self._lessons, self._teachings = self._lessons + len(firsts), self._teachings + count

    def _point_at(self, firsts: Ints) -> None:
        for name in _INDEXED:
            ledger_index.point(self._slots[name], self._columns[name], firsts)

    def _make_room(self, rows: int) -> None:
        if self._used + rows > len(self._columns["key"]):
            state = self.dump()
            self._cosenders = dict(state["cosenders"])
            self._use_columns(state["columns"], state["labels"], rows)

    def _use_columns(self, columns: dict[str, Any], labels: list[str | None], more: int) -> None:
        self._used, self._oldest = len(columns["key"]), 0
        room = self._used + self._used // 2 + more + 256
        for name, old in self._columns.items():
            self._columns[name] = np.zeros((room, *old.shape[1:]), old.dtype)
            self._columns[name][: self._used] = columns.pop(name)
        self._labels, self._numbers = list(labels), {label: number for number, label in enumerate(labels)}
        self._slots = {name: ledger_index.empty(room) for name in _INDEXED}
        self._point_at(np.flatnonzero(self._column("size")))
        self._recount_rows()

    def _recount_rows(self) -> None:
        self._teachings = int(np.count_nonzero(self._column("is_held")))
        self._lessons = int(np.count_nonzero(self._column("is_held") & (self._column("size") > 0)))
