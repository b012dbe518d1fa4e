"""The ledger: what each recent lesson taught, so that it can be corrected or taken back."""

from collections.abc import Iterator
from typing import NamedTuple

from streamnb.models.table import State


class Teaching(NamedTuple):
    """A label of None records a forgetting. `tick` is the count table's clock just after."""

    label: str | None
    by: str | None
    time: float
    weight: float
    tick: int


class Lesson(NamedTuple):
    """The features are in the journal at `position`. The last teaching is the one in force."""

    model: str
    id: str
    content: str
    position: int
    teachings: tuple[Teaching, ...]

    @property
    def label(self) -> str | None:
        return self.teachings[-1].label if self.teachings else None


class Ledger:
    """Holds the lessons whose features are at `floor` or later in the journal."""

    def __init__(self) -> None:
        self.floor = 0
        self._by_position: dict[int, Lesson] = {}
        self._positions: dict[tuple[str, str, str], int] = {}
        self._by_id: dict[str, list[int]] = {}  # latest content last

    def __len__(self) -> int:
        return len(self._by_position)

    def __iter__(self) -> Iterator[Lesson]:
        return iter([self._by_position[position] for position in sorted(self._by_position)])

    def get(self, model: str, id: str, content: str) -> Lesson | None:
        return self._by_position.get(self._positions.get((model, id, content), -1))

    def with_id(self, id: str, model: str | None) -> Iterator[Lesson]:
        """Latest first."""
        lessons = map(self._by_position.__getitem__, reversed(self._by_id.get(id, ())))
        return (lesson for lesson in lessons if model in (None, lesson.model))

    def put(self, lesson: Lesson) -> None:
        if lesson.position not in self._by_position:
            self._positions[lesson[:3]] = lesson.position
            self._by_id.setdefault(lesson.id, []).append(lesson.position)
        self._by_position[lesson.position] = lesson

    def make_latest(self, lesson: Lesson) -> None:
        self._by_id[lesson.id].remove(lesson.position)
        self._by_id[lesson.id].append(lesson.position)

    def expire(self, floor: int) -> None:
        while self.floor < floor:
            if lesson := self._by_position.pop(self.floor, None):
                del self._positions[lesson[:3]]
                self._by_id[lesson.id].remove(lesson.position)
                if not self._by_id[lesson.id]:
                    del self._by_id[lesson.id]
            self.floor += 1

    def dump(self) -> State:
        lessons = [self._by_position[position] for positions in self._by_id.values() for position in positions]
        return {"floor": self.floor, "lessons": lessons}

    def load(self, state: State) -> None:
        self.floor = state["floor"]
        for model, id, content, position, teachings in state["lessons"]:
            self.put(Lesson(model, id, content, position, tuple(map(Teaching._make, teachings))))
