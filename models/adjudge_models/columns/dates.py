"""Dates as people write them, read as seconds since 1970 in UTC."""

import math
import re
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple

DAY = 86_400.0
_EPOCH = datetime(1970, 1, 1)
_SERIAL_OF_EPOCH = 25_569  # spreadsheets count days from the end of 1899
_MONTH_NAMES = (
    *("january", "february", "march", "april", "may", "june", "july"),
    *("august", "september", "october", "november", "december"),
)
_MONTHS = {name[:size]: n for n, name in enumerate(_MONTH_NAMES, 1) for size in (3, 4, 9)}

_CLOCK = re.compile(
    r"(?:t|,? )(\d{1,2}):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?(am|pm)?"
    r" ?(?:z|utc|gmt|([-+])(\d\d):?(\d\d)?)?$"
)
_ISO_IN_UTC = re.compile(r"(\d{4}-\d\d-\d\d)[t ]([01]\d|2[0-3]):([0-5]\d):(\d\d(?:\.\d+)?)z?")
_NUMERIC = re.compile(r"(\d{1,2})([-/.])(\d{1,2})\2(\d{4}|\d\d)")
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
_NAMED_MONTH = r"(?P<month>[a-z]{3,9})\.?"
_DAY = r"(?P<day>\d{1,2})(?:st|nd|rd|th)?"
_UNAMBIGUOUS = [
    re.compile(pattern)
    for pattern in (
        r"(?P<year>\d{4})(?P<s>[-/.])(?P<month>\d{1,2})(?P=s)(?P<day>\d{1,2})",
        r"(?P<year>(?:19|20)\d\d)[-/](?P<month>\d\d)",
        r"(?P<month>\d{1,2})/(?P<year>(?:19|20)\d\d)",
        rf"{_WEEKDAY}{_DAY}\.?[-/ ]?{_NAMED_MONTH},?[-/ ]?(?P<year>\d{{4}}|\d\d)",
        rf"{_WEEKDAY}{_NAMED_MONTH}[-/ ]{_DAY},?[-/ ](?P<year>\d{{4}}|\d\d)",
        rf"{_NAMED_MONTH},?[-/ ](?P<year>\d{{4}})",
    )
]


class Moment(NamedTuple):
    """A date under each order of day and month, NaN where that order cannot be right."""

    day_first: float
    month_first: float

    def under(self, order: str) -> float:
        return self.day_first if order == "day_first" else self.month_first

    @property
    def order(self) -> str | None:
        """The order, if this date alone proves it."""
        if math.isnan(self.month_first):
            return "day_first"
        return "month_first" if math.isnan(self.day_first) else None

    @property
    def is_ambiguous(self) -> bool:
        return self.order is None and self.day_first != self.month_first


def parse_date(folded: str) -> Moment | None:
    """None if the text is no date. A time without a zone is taken as it stands."""
    if not 6 <= len(folded) < 60:
        return None
    seconds = 0.0
    if clock := _CLOCK.search(folded):
        folded, seconds = folded[: clock.start()], _seconds_into_day(clock)
    if numeric := _NUMERIC.fullmatch(folded):
        first, _, second, year = numeric.groups()
        readings = _midnight(year, second, first), _midnight(year, first, second)
    elif match := next(filter(None, (form.fullmatch(folded) for form in _UNAMBIGUOUS)), None):
        midnight = _midnight(match["year"], match["month"], match.groupdict().get("day", "1"))
        readings = midnight, midnight
    else:
        return None
    moment = Moment(readings[0] + seconds, readings[1] + seconds)
    return None if math.isnan(moment.day_first) and math.isnan(moment.month_first) else moment


def parse_timestamp(folded: str) -> float | None:
    """A short cut to what `parse_date` gives, for the spelling that programs send."""
    if len(folded) >= 60 or not (match := _ISO_IN_UTC.fullmatch(folded)):
        return None
    day, hours, minutes, seconds = match.groups()
    return _iso_midnight(day) + (int(hours) * 3600 + int(minutes) * 60 + float(seconds))


def date_from_number(number: float) -> float:
    """A spreadsheet's serial, `20240131`, or Unix seconds; their ranges do not meet. Else NaN."""
    if 10_000 <= number < 80_000:
        return float(round((number - _SERIAL_OF_EPOCH) * DAY))
    if 19_000_000 < number < 21_000_000 and number == int(number):
        digits = str(int(number))
        return _midnight(digits[:4], digits[4:6], digits[6:])
    return number if 5e8 <= number < 4e9 else math.nan


def write_date(seconds: float) -> str:
    moment = datetime.fromtimestamp(0, UTC) + timedelta(seconds=seconds)
    return moment.date().isoformat() if seconds % DAY == 0 else moment.isoformat()


@lru_cache(maxsize=1024)
def _iso_midnight(day: str) -> float:
    return _midnight(*day.split("-"))


def _midnight(year: str, month: str, day: str) -> float:
    # Two-digit years follow POSIX: 69 to 99 are in the twentieth century.
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
    try:
        date = datetime(century + int(year), _MONTHS.get(month) or int(month), int(day))
    except ValueError:
        return math.nan
    return (date - _EPOCH).total_seconds() if 1000 < date.year < 9999 else math.nan


def _seconds_into_day(clock: re.Match[str]) -> float:
    hours, minutes, seconds, half, zone_sign, zone_hours, zone_minutes = clock.groups()
    if int(hours) > (12 if half else 24) or int(minutes) > 59:
        return math.nan
    hour = int(hours) % 12 + (12 if half == "pm" else 0) if half else int(hours)
    zone = int(zone_hours or 0) * 3600 + int(zone_minutes or 0) * 60
    local = hour * 3600 + int(minutes) * 60 + float((seconds or "0").replace(",", "."))
    return local + zone if zone_sign == "-" else local - zone
