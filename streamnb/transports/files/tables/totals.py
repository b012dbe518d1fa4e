"""A spreadsheet's rows of totals are told from its data here. A class may be called "total" too."""

import re
from collections.abc import Iterator

from streamnb.messages.values.numbers import read_number
from streamnb.transports.files.tables.grid import GridRow

_TOTALS = {"total", "totals", "sum", "summe", "gesamt", "totaal", "totale", "somme", "итого", "合计", "合計", "합계"}
_ONLY_TOTALS = {"grand total", "subtotal", "sub-total", "total général", "gesamtsumme", "zwischensumme"}
_NAME = re.compile(rf"\t *({'|'.join(sorted(_TOTALS | _ONLY_TOTALS))}):? *\t")


def with_totals_marked(rows: Iterator[GridRow]) -> Iterator[GridRow]:
    """Mark each row that has nothing but numbers beside a word such as Total.

    If the word could be a class, the row must be the last, and no row of data may have had that word.
    """
    held: GridRow | None = None  # a total, unless data follows
    used: set[str | None] = set()
    for row in rows:
        name = _name_in(row)
        is_total = name in _ONLY_TOTALS and _has_one_word(row)
        if held:
            yield held._replace(is_total=is_total)
            used |= set() if is_total else {_name_in(held)}
        held = row if name in _TOTALS and used and name not in used and _has_one_word(row) else None
        if not held:
            used.add(name)
            yield row._replace(is_total=True) if is_total else row
    if held:
        yield held._replace(is_total=True)


def _name_in(row: GridRow) -> str | None:
    found = _NAME.search("\t".join(["", *row.cells, ""]).lower())
    return found[1] if found else None


def _has_one_word(row: GridRow) -> bool:
    filled = [cell for cell in map(str.strip, row.cells) if cell]
    return len(filled) > 1 and sum(not read_number(cell) for cell in filled) == 1
