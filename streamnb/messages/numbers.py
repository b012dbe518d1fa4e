"""This module reads numbers as spreadsheets write them.

They may have thousands separators, a decimal comma, a currency or a percent sign.
"""

import re
from typing import NamedTuple

LONGEST = 400  # characters
MISSING = {"?", "-", "na", "n/a", "nan", "null", "none", "#n/a"}
CODE = re.compile(r"[+-]?0\d")  # such as a postcode, which is no number
_UNIT = r"[$¢£¤¥%\u20a0-\u20c0]"
_CELL = re.compile(
    rf"(?P<sign>[-+−]?)(?:(?P<before>{_UNIT})\s?(?P<inner_sign>[-−]?))?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,'’ \xa0\u202f]*[0-9.,])?)(?P<exponent>[eE][-+]?[0-9]+)?"
    rf"(?:\s?(?P<after>{_UNIT}))?"
)


def _grouped(separators: str, point: str) -> re.Pattern[str]:
    """Return a pattern for digits grouped in threes, or in the Indian way in twos before the last three."""
    groups = rf"[1-9][0-9]{{0,2}}(?:[{separators}][0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}}"
    return re.compile(rf"(?:[0-9]*|{groups})(?:[{point}][0-9]*)?")


_BY_POINT = {".": _grouped(",'’ \xa0\u202f", "."), ",": _grouped(".'’ \xa0\u202f", ",")}


class Number(NamedTuple):
    """A number in a cell can have two values, since "1,234" depends on the decimal mark.

    `readings` has its value for each decimal mark with which it is a number. `unit` is its currency or percent sign.
    """

    readings: dict[str, float]
    unit: str

    @property
    def point(self) -> str | None:
        """The decimal mark, if the cell itself shows which it is."""
        return next(iter(self.readings)) if len(self.readings) == 1 else None


def read_number(cell: str) -> Number | None:
    """Return the number in a cell, or None if it holds none."""
    is_debit = cell.startswith("(") and cell.endswith(")")  # as accountants write it
    parts = _CELL.fullmatch(cell[1:-1] if is_debit else cell) if len(cell) <= LONGEST else None
    if not parts or (is_debit and not (parts["before"] or parts["after"] or {".", ","} & set(cell))):
        return None
    sign = "-" if is_debit or parts["inner_sign"] or parts["sign"] in ("-", "−") else ""
    digits, readings = parts["digits"], {}
    for point, pattern in _BY_POINT.items():
        if pattern.fullmatch(digits) and digits.count(point) <= 1:
            plain = re.sub(f"[^0-9{point}]", "", digits).replace(",", ".")
            readings[point] = float(sign + plain + (parts["exponent"] or ""))
    return Number(readings, parts["before"] or parts["after"] or "") if readings else None
