"""This module reads numbers as spreadsheets write them.

They may have thousands separators, a decimal comma, a currency, a percent sign or a unit of measure.
"""

import re
from typing import NamedTuple

LONGEST = 400  # characters
CURRENCIES_WITH_POINTS = ("$", "£", "¥", "₹")
_SCALES = {"k": 1e3, "m": 1e6, "mn": 1e6, "million": 1e6, "b": 1e9, "bn": 1e9, "billion": 1e9}  # as in $1.2M
NO_NUMBER = {"?", "-", "–", "—", "na", "none"}  # these are missing values among numbers, but may be categories
CODE = re.compile(r"[+-]?0\d|\d{16,}$|\+\d[\d ]{7}")  # a postcode, an id or a telephone number
_CURRENCY_CODES = (
    "USD|EUR|GBP|CHF|JPY|CNY|INR|AUD|NZD|CAD|BRL|MXN|SEK|NOK|DKK|PLN|CZK|HUF|RON|TRY|RUB|ZAR|SGD|HKD|KRW|AED|ILS"
)
_CURRENCY = rf"(?:US|AU|NZ|CA|HK|[ACRS])?[$¢£¤¥\u20a0-\u20c0]|{_CURRENCY_CODES}|kr\.?|zł|Kč|Rs\.?|円|元|원"
_MEASURES = (
    "[%‰°gtmlLshdWV]|°[CF]|(?i:[km]g|lbs?|oz|[kcm]m|mi|miles?|in|ft|ml|[kmgt]i?b|bytes?|[mµn]s|secs?|mins?|hrs?|kwh?|"
    "km/h|mph|pcs|m²|m2|(?:second|minute|hour|day|week|month|year|yr|item|unit|piece)s?)"
)
_IS_CURRENCY, _IS_KNOWN_UNIT = re.compile(_CURRENCY), re.compile(f"|{_CURRENCY}|{_MEASURES}")
_CELL = re.compile(
    rf"(?P<sign>[-+−]?)(?:(?P<before>%|{_CURRENCY})\s?(?P<inner_sign>[-−]?))?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,'’ \xa0\u202f]*[0-9.,])?)(?P<exponent>[eE][-+]?[0-9]+)?"
    rf"(?:\s?(?P<after>{_CURRENCY}|{_MEASURES}|[^\W\d_]{{1,12}}))?"
)


def _grouped(separators: str, point: str) -> re.Pattern[str]:
    """Return a pattern for digits grouped in threes, or in the Indian way in twos before the last three."""
    groups = rf"[1-9][0-9]{{0,2}}(?:[{separators}][0-9]{{3}})+|[1-9][0-9]?(?:,[0-9]{{2}})+,[0-9]{{3}}"
    return re.compile(rf"(?:[0-9]*|{groups})(?:[{point}][0-9]*)?")


_FULL_WIDTH = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {ord("￥"): ord("¥")}
_BY_POINT = {".": _grouped(",'’ \xa0\u202f", "."), ",": _grouped(".'’ \xa0\u202f", ",")}


class Number(NamedTuple):
    """A number in a cell can have two values, since "1,234" depends on the decimal mark.

    `readings` has its value for each decimal mark with which it is a number. `unit` is what stands before or after it.
    """

    readings: dict[str, float]
    unit: str

    @property
    def point(self) -> str | None:
        """The decimal mark, if the cell itself shows which it is."""
        return next(iter(self.readings)) if len(self.readings) == 1 else None

    @property
    def is_ambiguous(self) -> bool:
        return len(set(self.readings.values())) > 1

    @property
    def is_money(self) -> bool:
        return bool(_IS_CURRENCY.fullmatch(self.unit))

    @property
    def is_duration(self) -> bool:
        return self.unit_key in ("second", "minute", "hour", "day", "week", "month", "year")

    @property
    def unit_key(self) -> str:
        """Its unit, the same in the singular and the plural, and in either case."""
        return self.unit if self.is_money or len(self.unit) < 2 else re.sub("(?<=..)s$", "", self.unit.lower())

    @property
    def value(self) -> float:
        """Its likeliest value. Money has no third decimal, and programs and some currencies write a decimal point."""
        if self.is_ambiguous and self.is_money and self.unit not in CURRENCIES_WITH_POINTS:
            return max(self.readings.values(), key=abs)
        return self.readings[self.point or "."]


def number_in(text: str) -> Number | None:
    """Return the number that a text is by itself: one that is no code, and has no unit or a common one."""
    number = None if CODE.match(text) else read_number(text)
    return number if number and _IS_KNOWN_UNIT.fullmatch(number.unit) else None


def read_number(cell: str) -> Number | None:
    """Return the number in a cell, or None if it holds none."""
    cell = cell if cell.isascii() else cell.translate(_FULL_WIDTH)
    is_debit = cell.startswith("(") and cell.endswith(")")  # as accountants write it
    parts = _CELL.fullmatch(cell[1:-1] if is_debit else cell) if len(cell) <= LONGEST else None
    if not parts or (is_debit and not (parts["before"] or parts["after"] or {".", ","} & set(cell))):
        return None
    sign = "-" if is_debit or parts["inner_sign"] or parts["sign"] in ("-", "−") else ""
    scale = _SCALES.get((parts["after"] or "").lower(), 1.0) if parts["before"] else 1.0
    digits, readings = parts["digits"], {}
    for point, pattern in _BY_POINT.items():
        if pattern.fullmatch(digits) and digits.count(point) <= 1:
            plain = re.sub(f"[^0-9{point}]", "", digits).replace(",", ".")
            readings[point] = float(sign + plain + (parts["exponent"] or "")) * scale
    return Number(readings, parts["before"] or parts["after"] or "") if readings else None
