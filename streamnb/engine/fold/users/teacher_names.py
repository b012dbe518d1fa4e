"""Ledgers know teachers by hashes. Their names are kept here, so that `teachers` can say who is who."""

from collections.abc import Callable, Iterable

from streamnb.arrays.types import Dump
from streamnb.journal.hashes import hash_name
from streamnb.ownership import Owned

MOST_NAMES = 100_000


class TeacherNames(Owned):
    """These are the names of the latest teachers, by their hashes."""

    def __init__(self) -> None:
        super().__init__()
        self._names: dict[int, str] = {}  # the one who taught last is last

    def get(self, teacher: int) -> str | None:
        return self._names.get(teacher)

    def add(self, names: Iterable[str | None]) -> None:
        self.check_owner()
        for name in filter(None, names):
            self._names.pop(teacher := hash_name(name), None)
            self._names[teacher] = name
            if len(self._names) > MOST_NAMES:
                self._names = dict(list(self._names.items())[MOST_NAMES // 10 :])

    def matching(self, fits: Callable[[str], bool]) -> list[int]:
        return [teacher for teacher, name in self._names.items() if fits(name)]

    def remove(self, teachers: list[int]) -> None:
        self.check_owner()
        for teacher in teachers:
            del self._names[teacher]

    def dump(self) -> Dump:
        return {"names": list(self._names.values())}

    def load(self, dump: Dump) -> None:
        self._names = {hash_name(name): name for name in dump["names"]}
