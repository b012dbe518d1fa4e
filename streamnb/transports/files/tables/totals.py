"""A spreadsheet's rows of totals are told from its data here. A class may be called "total" too."""

import re
from collections import Counter
from collections.abc import Sequence

from streamnb.messages.values.numbers import NO_NUMBER, read_number
from streamnb.transports.files.tables.grid import GridRow

_WORDS = "totals?|sum|summe|gesamt|ergebnis|totaal|totale|somme|итого|合计|合計|합계|average|mittelwert"
_MENTION = re.compile(_WORDS)
# "Grand Total", "Subtotal:", "Total (20 rows)", and a group's "North Total".
_NAME = re.compile(rf"(?:.{{1,40}} |sub-?|gesamt|zwischen)?(?:{_WORDS})(?: général| ?\(.{{1,30}}\))?:?")


class TotalsFinder:
    """A row of totals has one name such as Total, and otherwise only numbers, of which one is an attribute's.

    `fields` has each column's field, if it is one. A name that several of the `first` rows have is a class or a
    category, unless it is one that only totals have, such as Subtotal.
    """

    def __init__(self, fields: Sequence[str | None], first: list[GridRow]) -> None:
        self._fields = fields
        names = Counter(cell.strip().lower() for row in first if _mentions_totals(row) for cell in set(row.cells))
        self._values = {name for name, count in names.items() if count > 1 and not name.startswith(("sub", "zwischen"))}
        self._has_data = len(first) > 1

    def is_total(self, row: GridRow) -> bool:
        if not (self._has_data and _mentions_totals(row)):
            return False
        cells = [(field, cell.strip().lower()) for field, cell in zip(self._fields, row.cells, strict=False)]
        filled = [(field, cell) for field, cell in cells if cell and cell not in NO_NUMBER]
        words = [cell for field, cell in filled if field == "label" or not read_number(cell)]
        has_sum = any(field is None and cell not in words for field, cell in filled)
        return has_sum and len(words) == 1 and words[0] not in self._values and bool(_NAME.fullmatch(words[0]))


def _mentions_totals(row: GridRow) -> bool:
    return bool(_MENTION.search("\t".join(row.cells).lower()))
