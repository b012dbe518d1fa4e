"""This module reads dates and times as programs and people write them. A time keeps the hour of its own zone.

Libraries for this guess: they take `may` or `12` for a date, and settle 02/03 without a word.
"""

import re
from datetime import UTC, date, datetime, time
from typing import Literal, NamedTuple

DayOrder = Literal["day-first", "month-first"]
LONGEST = 80  # characters
FIRST_SECOND, LAST_SECOND = 946_684_800, 4_102_444_800  # a Unix time is believed between the years 2000 and 2100
_SERIAL_OF_1970 = 25569

_MONTH_NAMES = (
    "jan(?:uary|uar)? feb(?:ruary|ruar)? m(?:arch|ar|ärz|är|rz) apr(?:il)? ma[yi] jun[ei]? jul[yi]? aug(?:ust)? "
    "sep(?:tember|t)? o[ck]t(?:ober)? nov(?:ember)? de[cz](?:ember)?"
)
_MONTHS = [re.compile(name, re.I) for name in _MONTH_NAMES.split()]
_MONTH = rf"(?P<month>{_MONTH_NAMES.replace(' ', '|')})\.?"
_DAY, _YEAR = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<year>(?:19|20)?\d\d)"
_CLOCK = (
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d{1,9})?)?(?:\s?(?P<half>[ap])\.?m\.?)?"
    r"(?: ?(?:Z|(?-i:[A-Z]{3,4}))?(?:[+-]\d\d(?::?\d\d)?)?)(?: ?[(\[][\w/ ]+[)\]]| UTC)?"
)
_DATES = (
    r"(?P<year>(?:19|20)\d\d)(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?)",
    r"(?P<year>(?:19|20)\d\d)年(?P<month>\d\d?)月(?P<day>\d\d?)日",
    rf"(?P<first>\d\d?)(?P<mark>[-/])(?P<next>\d\d?)(?P=mark){_YEAR}",
    rf"(?P<day>\d\d|\d(?=.*\d{{4}}))\. ?(?P<month>\d\d|\d(?=.*\d{{4}}))\. ?{_YEAR}",  # and no version, such as 1.2.10
    rf"{_DAY}\.?[-/ ]{_MONTH},?[-/ ]{_YEAR}",
    rf"{_MONTH}[-/ ]{_DAY},?[-/ ]{_YEAR}",
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6},? )?"
_SPELLINGS = (
    *(rf"{_WEEKDAY}{each}(?:(?:[T:]|,? +(?:at )?){_CLOCK})?" for each in _DATES),
    rf"{_WEEKDAY}{_MONTH} +{_DAY} {_CLOCK} {_YEAR}",  # as Java and `date` write it
    r"(?P<year>20\d\d)(?P<month>\d\d)(?P<day>\d\d)T(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)(?P<half>)Z?",
    _CLOCK,
)
_FORMS = [re.compile(spelling, re.I) for spelling in _SPELLINGS]


class WrittenTime(NamedTuple):
    """A written time has a clock, a date, or both.

    `dates` has the date by each order of day and month that makes one. So it has two for 02/03/2026.
    """

    dates: dict[DayOrder | None, date]
    clock: time | None

    @property
    def is_ambiguous(self) -> bool:
        return len(set(self.dates.values())) > 1

    @property
    def order(self) -> DayOrder | None:
        """The order of its day and month, if it shows one that other dates beside it will have too."""
        return next(iter(self.dates)) if len(self.dates) == 1 else None

    @property
    def day(self) -> date | None:
        """Its date, unless it has none or is ambiguous."""
        return None if self.is_ambiguous else next(iter(self.dates.values()), None)

    def in_order(self, order: DayOrder | None) -> "WrittenTime":
        return self._replace(dates={order: self.dates[order]}) if order in self.dates else self

    def isoformat(self) -> str:
        """Return what is certain of it, in ISO 8601."""
        return "T".join(part.isoformat() for part in (self.day, self.clock) if part is not None)


def read_time(text: str) -> WrittenTime | None:
    """Return the time that a text spells, or None if it is anything else."""
    for form in _FORMS if len(text) <= LONGEST else ():
        if found := form.fullmatch(text):
            try:
                return WrittenTime(_dates(found.groupdict()), _clock(found.groupdict()))
            except ValueError:
                return None
    return None


def time_of(value: date | time) -> WrittenTime:
    if isinstance(value, datetime):
        return WrittenTime({None: value.date()}, value.time().replace(microsecond=0))
    return WrittenTime({None: value}, None) if isinstance(value, date) else WrittenTime({}, value.replace(tzinfo=None))


def time_in_number(number: float) -> WrittenTime | None:
    """Read a number as Unix time, in seconds or any thousandth of them, or as a date such as 20260302."""
    for unit in (1, 10**3, 10**6, 10**9):
        if FIRST_SECOND * unit <= number < LAST_SECOND * unit:
            return time_of(datetime.fromtimestamp(number // unit, UTC))
    digits = f"{number:.0f}" if 2e7 < number < 2.1e7 and number % 1 == 0 else ""
    return read_time(f"{digits[:4]}-{digits[4:6]}-{digits[6:]}") if digits else None


def time_in_serial(days: float) -> WrittenTime | None:
    """Read a spreadsheet's date, which is a count of days, if it is between the years 2000 and 2100."""
    seconds = round((days - _SERIAL_OF_1970) * 86400) if abs(days) < 1e6 else 0
    moment = time_in_number(seconds) if FIRST_SECOND <= seconds < LAST_SECOND else None
    return moment._replace(clock=None) if moment and days.is_integer() else moment


def _dates(parts: dict[str, str]) -> dict[DayOrder | None, date]:
    if "year" not in parts:
        return {}
    year = int(parts["year"])
    year += 0 if year > 99 else 2000 if year < 70 else 1900
    if month := parts.get("month"):
        numbers = (number for number, name in enumerate(_MONTHS, 1) if name.fullmatch(month))
        return {None: date(year, int(month) if month.isdigit() else next(numbers), int(parts["day"]))}
    first, second = int(parts["first"]), int(parts["next"])
    readings: dict[DayOrder | None, tuple[int, int]] = {"day-first": (second, first), "month-first": (first, second)}
    if min(first, second) > 12:
        raise ValueError("neither is a month")
    return {order: date(year, month, day) for order, (month, day) in readings.items() if month <= 12}


def _clock(parts: dict[str, str]) -> time | None:
    if not parts["hour"]:
        return None
    hour = int(parts["hour"])
    if parts["half"]:
        hour = hour % 12 + (12 if parts["half"] in "pP" else 0)
    return time(hour, int(parts["minute"]), int(parts["second"] or 0))
