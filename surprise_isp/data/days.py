"""Reads dates in any usual spelling, in the order that the whole column shows."""

import datetime
import math
import re
from typing import Any, NamedTuple

import numpy as np

from ..runtime.arrays import Flags, Floats
from .arrow import as_numpy, matches

# Sorts before every time, and before NaN where that counts as the oldest.
UNREADABLE = -math.inf
# How R, pandas, Excel and databases write a missing value.
MISSING = re.compile(r"|na|<na>|#?n/a|nan|nat|null|none|\\n|0000-00-00[ :0]*", re.I)

ORDERS = {"mdy": "month", "dmy": "day", "ymd": "year"}

_SPACE = r"[\s\x{a0}\x{202f}]"
_CLOCK = (
    r"(?s)^(?P<before>.*?)T?(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    rf"{_SPACE}*(?P<half>[AaPp]\.?{_SPACE}?[Mm]\b\.?)?(?P<after>.*)$"
)
# As in 20240131T150405, or in the names of files: 2024-01-31 15-04-05.
_CLOCK_WITHOUT_COLONS = r"^(\d+[-/.]\d+[-/.]\d+|\d{8})[T _](\d\d)[-.]?(\d\d)[-.]?(\d\d)"
# The only clocks that are left to dateutil: 3 PM and 15h04.
_HOUR = re.compile(r"(?<!00:00)\s\d\d?(\s?[ap]m|h\d\d)$", re.I)
_NUMERIC_DATE = re.compile(r"(?<![\d:+-])(\d{4}|\d\d?)([-/. ]) ?(\d\d?)(?:\2|,) ?(\d{4}|\d\d?)\b")
_ISO_DAY = re.compile(r"([1-9]\d{3}-\d\d-\d\d)( +00:00 )?", re.ASCII)
_AROUND_MONTH = re.compile(r"(?<![\d:+-])(\d\d?)[-/. ]?([A-Za-z]{3,9})[-/. ]?(\d\d)(?![\d:])")
# dateutil reads GMT+0100 as an hour behind, as POSIX does; JavaScript means an hour ahead.
_BEFORE_OFFSET = re.compile(r"\b(GMT|UTC)\s*(?=[-+]\d)|\(\D*\)$|\[.*\]$")
_ZONE_HOURS = {
    **{"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
    **{"WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3},
}


class Days(NamedTuple):
    """The seconds in each order of day, month and year that fits, and the order if one does."""

    readings: list[Floats]
    order: str | None
    doubt: str


def read_dates(texts: Any, day_first: bool | None, known_order: str | None) -> Days:
    """Reads Arrow text. Without their clocks few dates are distinct, and each is parsed once."""
    import pyarrow as pa
    import pyarrow.compute as pc

    def decimals(texts: Any) -> Floats:
        """Those of a clock are few, so each is converted once."""
        coded = texts.fill_null("").combine_chunks().dictionary_encode()
        distinct = pc.utf8_lpad(pc.replace_substring(coded.dictionary, ",", "."), 1, "0")
        values: Floats = as_numpy(distinct.cast(pa.float64()))[as_numpy(coded.indices)]
        return values

    if matches(texts[:20], _CLOCK_WITHOUT_COLONS).any():
        texts = pc.replace_substring_regex(texts, _CLOCK_WITHOUT_COLONS, r"\1 \2:\3:\4")
    before, *clock, half, after = pc.extract_regex(texts, _CLOCK).flatten()
    hour, minute, second = map(decimals, clock)
    am, pm = matches(half, "^[Aa]"), matches(half, "^[Pp]")
    hour = np.where((am | pm) & (hour <= 12), hour % 12 + 12 * pm, hour)
    midnights = pc.binary_join_element_wise(before, after, pa.scalar(" 00:00 ", texts.type))
    coded = pc.coalesce(midnights, texts).combine_chunks().dictionary_encode()
    days = _read_days(coded.dictionary.to_pylist(), day_first, known_order)
    codes, clocks = as_numpy(coded.indices), _since_midnight(hour, minute, second)
    return days._replace(readings=[day[codes] + clocks for day in days.readings])


def read_digit_dates(
    values: Floats, small: Flags, day_first: bool | None, known_order: str | None, expected: bool
) -> Days | None:
    """Numbers such as 20240131, 01312024, 202401311200 and 20240131120000. The rest are NaN.

    None unless all that are too `small` for Unix time have enough digits, and most are valid
    dates or such dates are `expected`.
    """
    minutes, seconds = ((values > 19 * size) & (values < 21 * size) for size in (1e10, 1e12))
    rows = np.flatnonzero(small | minutes | seconds)
    if not len(rows) or values[rows].min() < 1e6:
        return None
    dates, clock = values[rows].astype(np.int64), np.zeros(1, np.int64)
    if not small[rows].all():
        dates, clock = np.divmod(dates * np.select([small, minutes], [10**6, 100], 1)[rows], 10**6)
    # A sample spares the parser the many distinct values of a column that holds no dates.
    if not expected and _have_years(dates[:: len(rows) // 1000 + 1]).mean() <= 0.5:
        return None
    distinct = np.unique(dates)
    texts = [
        f"{d[:4]}-{d[4:6]}-{d[6:]}" if d[4:6] <= "12" else f"{d[:2]}/{d[2:4]}/{d[4:]}"
        for d in map("{:08}".format, distinct.tolist())
    ]
    days = _read_days(texts, day_first, known_order)
    of_date = np.where(_have_years(distinct), days.readings, UNREADABLE)
    readings = np.full((len(of_date), len(values)), np.nan)
    codes = distinct.searchsorted(dates)
    clocks = _since_midnight(clock // 10**4, clock // 100 % 100, clock % 100)
    for reading, days_of_order in zip(readings, of_date, strict=True):
        reading[rows] = days_of_order[codes] + clocks
    if not expected and np.isfinite(readings).any(axis=0).sum() <= len(rows) / 2:
        return None
    return days._replace(readings=list(readings))


def _have_years(dates: Any) -> Any:
    """Whether eight digits begin with a century and have a month, or end with a year."""
    first, third = dates // 10**6, dates // 100 % 100
    return np.where(third <= 12, np.isin(first, (19, 20)), np.isin(third, (19, 20)))


def _since_midnight(hour: Any, minute: Any, second: Any) -> Floats:
    total = hour * 3600 + minute * 60 + second
    return np.where((total > 86400) | (minute > 59) | (second >= 61), UNREADABLE, total)


def _read_days(texts: list[str], day_first: bool | None, known_order: str | None) -> Days:
    orders = {None: tuple(ORDERS), True: ("dmy",), False: ("mdy", "ymd")}[day_first]
    parser = _DayParser()
    readings = {o: np.array([parser.seconds(_as_iso(t, o)) for t in texts]) for o in orders}
    if parser.unknown_zones and len(parser.zones) > 1:
        unknown = [any(zone in text for zone in parser.unknown_zones) for text in texts]
        readings = {o: np.where(unknown, UNREADABLE, seconds) for o, seconds in readings.items()}
    advice = (
        "Give day_first=True or False (--day-first or --month-first), or write dates as 2024-01-31."
    )
    if known_order and day_first is None:
        own = readings[known_order]
        rivals = [np.where(own == UNREADABLE, other, own) for other in readings.values()]
        doubt = f"does not have the {ORDERS[known_order]} first, as the model's dates do. {advice}"
        return Days([own, *(r for r in rivals if (r > own).any())], known_order, doubt)
    fitting = _fitting_orders(readings)[: None if day_first is None else 1]
    order = fitting[0] if len(fitting) == 1 else None
    distinct = {readings[o].tobytes(): readings[o] for o in fitting}
    return Days([*distinct.values()], order, f"may have the day first or not. {advice}")


def _fitting_orders(readings: dict[str, Floats]) -> list[str]:
    """An order is ruled out by one that reads all of its dates and more."""
    read = {order: np.isfinite(seconds) for order, seconds in readings.items()}
    # Taking the days of 31/01/24 for years spreads the ratings over three decades.
    n_years = {o: len(np.unique(readings[o][read[o]] // (365.25 * 86400))) for o in read}
    most = max(flags.sum() for flags in read.values())
    fewest_years = min(n_years[o] for o in read if read[o].sum() >= 0.9 * most)
    read = {o: flags for o, flags in read.items() if n_years[o] <= 2 * fewest_years + 10}
    return [
        order
        for order, own in read.items()
        if not any((other >= own).all() and (other > own).any() for other in read.values())
    ]


def _as_iso(text: str, order: str) -> str:
    """Rewrites 31/01/24 or 31-Jan-24, since dateutil would choose an order for each by itself."""

    def full(year: str) -> str:
        return year if len(year) != 2 else ("19" if year >= "69" else "20") + year

    def numeric(match: re.Match[str]) -> str:
        first, mark, middle, last = match.groups()
        if len(first) == 4 or order == "ymd":
            year, month, day = first, middle, last
        else:
            year, month, day = (last, first, middle) if order == "mdy" else (last, middle, first)
        # Nobody writes a short year first with points, or beside a day of one digit.
        unusual = order == "ymd" and len(first) < 4 and (mark == "." or len(last) < 2)
        valid = len(full(year)) == 4 and len(day) <= 2 and int(month) <= 12 and not unusual
        return f"{full(year)}-{month:0>2}-{day:0>2}" if valid else "invalid"

    def named(match: re.Match[str]) -> str:
        day, month, year = match.groups()[:: -1 if order == "ymd" else 1]
        return f"{day} {month} {full(year)}" if order != "mdy" and len(year) == 2 else "invalid"

    if MISSING.fullmatch(text):
        return text
    if _NUMERIC_DATE.search(text):
        return _NUMERIC_DATE.sub(numeric, text, count=1)
    return text if re.search(r"(?<![\d+-])\d{4}", text) else _AROUND_MONTH.sub(named, text, count=1)


class _DayParser:
    """Reads each date once. A time without a zone is in UTC, as is one in an unknown zone."""

    def __init__(self) -> None:
        self.zones: set[str | int | None] = set()
        self.unknown_zones: set[str] = set()
        self._seconds: dict[str, float] = {}

    def seconds(self, text: str) -> float:
        if text not in self._seconds:
            self._seconds[text] = math.nan if MISSING.fullmatch(text) else self._parse(text)
        return self._seconds[text]

    def _parse(self, text: str) -> float:
        no_year = datetime.datetime(4, 1, 1)
        try:
            if iso := _ISO_DAY.fullmatch(text):
                self.zones.add(None)
                return datetime.datetime.fromisoformat(f"{iso[1]}T00:00+00:00").timestamp()
            import dateutil.parser

            text = _BEFORE_OFFSET.sub("", text)
            parsed = dateutil.parser.parse(text, default=no_year, tzinfos=self._zone)
            # The clock was cut out, so a time of day, or an offset without one, is a misreading.
            stray = parsed.time() != datetime.time() or (parsed.utcoffset() and "00:00" not in text)
            if parsed.year < 1000 or (stray and not _HOUR.search(text)):
                return UNREADABLE
            return parsed.timestamp()
        except (ValueError, ArithmeticError):
            return UNREADABLE

    def _zone(self, name: str | None, offset: int | None) -> datetime.tzinfo:
        self.zones.add(name or offset)
        if offset is None and name:
            if name not in _ZONE_HOURS:
                self.unknown_zones.add(name)
            offset = 3600 * _ZONE_HOURS.get(name, 0)
        return datetime.timezone(datetime.timedelta(seconds=offset or 0))
