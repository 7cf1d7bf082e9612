"""Reads dates in any usual spelling, in the order that the whole column shows."""

import datetime
import math
import re

import numpy as np

from ..runtime.arrays import Floats

# Sorts before every time, and before NaN where that counts as the oldest.
UNREADABLE = -math.inf
# How R, pandas, Excel and databases write a missing value.
MISSING = re.compile(r"|na|<na>|#?n/a|nan|nat|null|none|\\n|0000-00-00[ :0]*", re.I)

_NUMERIC_DATE = re.compile(r"(?<![\d:+-])(\d{4}|\d\d?)([-/. ]) ?(\d\d?)(?:\2|,) ?(\d{4}|\d\d?)\b")
# dateutil reads GMT+0100 as an hour behind, as POSIX does; JavaScript means an hour ahead.
_BEFORE_OFFSET = re.compile(r"\b(GMT|UTC)\s*(?=[-+]\d)|\(\D*\)$|\[.*\]$")
_ZONE_HOURS = {
    **{"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7},
    **{"WET": 0, "WEST": 1, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3},
}


def read_days(texts: list[str], day_first: bool | None) -> tuple[list[Floats], str]:
    """One reading for each order of day, month and year that fits the most dates."""
    orders = {None: ("mdy", "dmy", "ymd"), True: ("dmy",), False: ("mdy", "ymd")}[day_first]
    spellings = {tuple(_as_iso(text, order) for text in texts): None for order in orders}
    parser = _DayParser()
    readings = [np.array([parser.seconds(text) for text in spelled]) for spelled in spellings]
    n_unreadable = [np.count_nonzero(seconds == UNREADABLE) for seconds in readings]
    readings = [r for r, n in zip(readings, n_unreadable, strict=True) if n == min(n_unreadable)]
    # Taking the days of 31/01/24 for years spreads the ratings over three decades.
    n_years = [len(np.unique(r[np.isfinite(r)] // (365.25 * 86400))) for r in readings]
    readings = [r for r, n in zip(readings, n_years, strict=True) if n <= 2 * min(n_years) + 10]
    if parser.unknown_zones and len(parser.zones) > 1:
        unknown = [any(zone in text for zone in parser.unknown_zones) for text in texts]
        readings = [np.where(unknown, UNREADABLE, seconds) for seconds in readings]
    doubt = (
        "may have the day first or not. Give day_first=True or False (--day-first or "
        "--month-first), or write dates as 2024-01-31."
    )
    return readings if day_first is None else readings[:1], doubt


def _as_iso(text: str, order: str) -> str:
    """Rewrites a date such as 31/01/24, since dateutil would choose an order for each by itself."""

    def rewritten(match: re.Match[str]) -> str:
        first, mark, middle, last = match.groups()
        if len(first) == 4 or (order == "ymd" and len(first) == len(last) == 2 and mark != "."):
            year, month, day = first, middle, last
        else:
            year, month, day = (last, first, middle) if order == "mdy" else (last, middle, first)
        if len(year) == 2:
            year = ("19" if year >= "69" else "20") + year
        valid = len(year) == 4 and len(day) <= 2 and int(month) <= 12
        return f"{year}-{month:0>2}-{day:0>2}" if valid else "invalid"

    return text if MISSING.fullmatch(text) else _NUMERIC_DATE.sub(rewritten, text, count=1)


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
        import dateutil.parser

        no_year = datetime.datetime(4, 1, 1)
        try:
            text = _BEFORE_OFFSET.sub("", text)
            parsed = dateutil.parser.parse(text, default=no_year, tzinfos=self._zone)
            return UNREADABLE if parsed.year < 1000 else parsed.timestamp()
        except (ValueError, ArithmeticError):
            return UNREADABLE

    def _zone(self, name: str | None, offset: int | None) -> datetime.tzinfo:
        self.zones.add(name or offset)
        if offset is None and name:
            if name not in _ZONE_HOURS:
                self.unknown_zones.add(name)
            offset = 3600 * _ZONE_HOURS.get(name, 0)
        return datetime.timezone(datetime.timedelta(seconds=offset or 0))
