"""The history's notes say how the columns of each learned table were read, so that its next file is read alike."""

from collections.abc import Iterable
from typing import Any

from xxhash import xxh3_64_hexdigest

MOST_TABLES = 100

StoredTypes = dict[str, Any]  # each column's `ColumnType`, by its name


class TableTypes:
    """A table is known by its model and its columns' names. `has_changed` asks for the notes to be written."""

    def __init__(self, stored: dict[str, StoredTypes]) -> None:
        self.by_table, self.has_changed = dict(stored), False

    def get(self, model: str | None, names: Iterable[str]) -> StoredTypes | None:
        return self.by_table.get(_key(model, names))

    def put(self, model: str | None, names: Iterable[str], types: StoredTypes) -> None:
        others = [item for item in self.by_table.items() if item[0] != _key(model, names)]
        self.by_table, self.has_changed = dict([*others[1 - MOST_TABLES :], (_key(model, names), types)]), True


def _key(model: str | None, names: Iterable[str]) -> str:
    return xxh3_64_hexdigest("\n".join([model or "", *names]).encode(errors="replace"))
