"""Turns a column of times, in any usual spelling, into seconds since 1970 in UTC."""

import datetime
import math
import numbers
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..runtime.arrays import Flags, Floats
from .arrow import as_flags, as_floats, as_numpy
from .days import UNREADABLE, read_days

_NUMBER = r"^[-+]?\d+([.,]\d*)?([eE][-+]?\d+)?$"
_CLOCK = (
    r"(?s)^(?P<before>.*?)T?(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r"[\s\x{a0}\x{202f}]*(?P<half>[AaPp]\.?[Mm]\b\.?)?(?P<after>.*)$"
)
_COMPACT_CLOCK = r"T(\d\d)(\d\d)(\d\d)"
_1973, _2100 = 1e8, 4.1e9
# Spreadsheets count days from the end of 1899.
_SERIAL_1970, _SERIAL_1990, _SERIAL_2050 = 25569, 32874, 54789


@dataclass(frozen=True)
class ParsedTimes:
    """Each plausible reading of a column, with NaN for a missing time, and why there are several.

    `column` holds the values as they were given, if a message may need them.
    """

    column: Any
    readings: list[Floats]
    doubt: str = ""

    def problem(self, rows: Flags | None = None) -> tuple[int, str] | None:
        """The first of the rows whose time is not certain, and the cause."""
        if self.column is None:
            return None
        first, *others = self.readings
        for doubtful in (first == UNREADABLE, *((first < o) | (first > o) for o in others)):
            if rows is not None:
                doubtful &= rows
            if doubtful.any():
                row = int(doubtful.argmax())
                return row, self.cause(row)
        return None

    def cause(self, row: int) -> str:
        value = self.column[row]
        shown = str(value.as_py() if hasattr(value, "as_py") else value)
        unreadable = self.readings[0][row] == UNREADABLE
        return f"the time {shown!r} {'is unreadable.' if unreadable else self.doubt}"


def to_seconds(values: list[Any]) -> Floats:
    """Numbers, dates as text, or datetimes, as seconds. None becomes NaN."""
    if all(kind is type(None) or issubclass(kind, numbers.Real) for kind in set(map(type, values))):
        parsed = _from_numbers(values, np.array(values, np.float64))
    else:
        import pyarrow as pa

        texts = [None if value is None else str(value) for value in values]
        parsed = parse_times(pa.chunked_array([texts], pa.large_string()))
    if problem := parsed.problem():
        raise ValueError(problem[1][0].upper() + problem[1][1:])
    return parsed.readings[0]


def if_varied(seconds: Floats) -> Floats | None:
    """Times that are all the same order nothing, so they count as none."""
    return seconds if len(seconds) and np.fmin.reduce(seconds) < np.fmax.reduce(seconds) else None


def show_time(seconds: float) -> str:
    """The day, or the number itself if it is too small or large to be Unix time."""
    if not _1973 <= seconds <= _2100:
        return f"{seconds:.10g}"
    return str(datetime.datetime.fromtimestamp(seconds, datetime.timezone.utc).date())


def parse_times(column: Any, day_first: bool | None = None, clock: Any = None) -> ParsedTimes:
    """Reads a chunked Arrow column. `clock` is a second one with the time of day."""
    import pyarrow as pa

    if pa.types.is_dictionary(column.type):
        values = column.type.value_type
        values = pa.large_string() if values == pa.string_view() else values
        column = column.cast(pa.dictionary(pa.int32(), values)).cast(values)
    if pa.types.is_date(column.type) and clock is None:
        column = column.cast(pa.timestamp("ms"))
    if pa.types.is_timestamp(column.type) and clock is None:
        return ParsedTimes(None, [as_floats(column)])
    if clock is None and (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
        values = as_floats(column)
        return _from_numbers(values, values)
    try:
        if clock is not None:
            import pyarrow.compute as pc

            if pa.types.is_timestamp(column.type):
                column = column.cast(pa.date32())
            day, clock, space = (c.cast(pa.large_string()) for c in (column, clock, pa.scalar(" ")))
            column = pc.binary_join_element_wise(day, clock.fill_null(""), space)
        elif column.type != pa.string():
            column = column.cast(pa.large_string())
    except pa.ArrowException:
        return ParsedTimes(column, [np.full(len(column), UNREADABLE)])

    # Most columns are wholly numbers or ISO 8601, which Arrow reads fastest.
    for kind in (pa.int64(), pa.float64(), pa.timestamp("us"), pa.timestamp("us", "UTC")):
        try:
            # A cast that fails is slow, so a few rows go first.
            column[:20].cast(kind)
            seconds = as_floats(column, kind)
        except pa.ArrowInvalid:
            continue
        if pa.types.is_timestamp(kind):
            return ParsedTimes(None, [seconds])
        return _from_numbers(column, seconds)
    return _from_text(column, day_first)


def _from_numbers(column: Any, values: Floats) -> ParsedTimes:
    """Unix time in any unit up to nanoseconds, a spreadsheet's days, or dates such as 20240131."""
    lowest, highest = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=0)
    if math.isinf(lowest) or math.isinf(highest):
        finite = np.isfinite(values)
        seconds = np.where(np.isnan(values), np.nan, UNREADABLE)
        if finite.any():
            seconds[finite] = _from_numbers(column, values[finite]).readings[0]
        return ParsedTimes(column, [seconds])
    if lowest in (0, -1) and highest > 19e6:
        # Among real dates, these two stand for an unknown one.
        others = np.where((values == 0) | (values == -1), np.nan, values)
        if (least := np.fmin.reduce(others)) > 19e6:
            values, lowest = others, least
    if _SERIAL_1990 < lowest <= highest < _SERIAL_2050:
        return ParsedTimes(column, [((values - _SERIAL_1970) * 86400).round(3)])
    for per_day in (1, 1e4, 1e6):
        in_range = 19e6 * per_day < lowest <= highest < 21e6 * per_day
        if in_range and (dates := _compact_dates(values, per_day)) is not None:
            return ParsedTimes(column, [dates])

    def unit(value: Any) -> Any:
        return 1000.0 ** np.digitize(value, [1e10, 1e13, 1e16])

    if unit(lowest) == unit(highest):
        return ParsedTimes(column, [values if highest < 1e10 else values / unit(highest)])
    seconds = values / unit(values)
    if _1973 <= np.nanmin(seconds) and np.nanmax(seconds) <= _2100:
        return ParsedTimes(column, [seconds])
    doubt = f"may be in another unit than {highest:.0f}. Give every time in seconds."
    return ParsedTimes(column, [seconds, values / unit(highest)], doubt)


def _compact_dates(values: Floats, per_day: float) -> Floats | None:
    """Reads 20240131, 202401311200 or 20240131120000, if every value is such a date."""
    known = ~np.isnan(values)
    date, clock = np.divmod((values[known] * (1e6 / per_day)).astype(np.int64), 10**6)
    year, month, day = date // 10**4, date // 100 % 100, date % 100
    hour, minute, second = clock // 10**4, clock // 100 % 100, clock % 100
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    days = months.astype("datetime64[D]") + (day - 1)
    valid = (month >= 1) & (month <= 12) & (days.astype(months.dtype) == months)
    if not (valid & (hour < 24) & (minute < 60) & (second < 60)).all():
        return None
    seconds = values.copy()
    seconds[known] = days.astype(np.int64) * 86400 + hour * 3600 + minute * 60 + second
    return seconds


def _from_text(column: Any, day_first: bool | None) -> ParsedTimes:
    """Without their clocks, few dates are distinct, so a slow parser can read each one once."""
    import pyarrow as pa
    import pyarrow.compute as pc

    def decimals(texts: Any) -> Floats:
        texts = pc.if_else(pc.equal(texts, ""), None, pc.replace_substring(texts, ",", "."))
        return as_floats(texts, pa.float64())

    def matches(texts: Any, pattern: str) -> Flags:
        return as_flags(pc.match_substring_regex(texts, pattern).fill_null(False).combine_chunks())

    texts = pc.utf8_trim_whitespace(column.fill_null(""))
    is_number = matches(texts, _NUMBER)
    numeric = np.full(len(column), np.nan)
    numeric[is_number] = decimals(texts.filter(is_number))
    from_numbers = _from_numbers(column, numeric)
    texts = texts.filter(~is_number)
    if not len(texts):
        return from_numbers

    if matches(texts[:20], _COMPACT_CLOCK).any():
        texts = pc.replace_substring_regex(texts, _COMPACT_CLOCK, r"T\1:\2:\3")
    parts = pc.extract_regex(texts, _CLOCK)
    before, *clock, half, after = parts.flatten()
    hour, minute, second = (np.nan_to_num(decimals(part)) for part in clock)
    am, pm = matches(half, "^[Aa]"), matches(half, "^[Pp]")
    hour = np.where((am | pm) & (hour <= 12), hour % 12 + 12 * pm, hour)
    since_midnight = hour * 3600 + minute * 60 + second
    since_midnight[(since_midnight > 86400) | (minute > 59) | (second >= 61)] = UNREADABLE
    midnights = pc.binary_join_element_wise(before, after, pa.scalar(" 00:00 ", texts.type))
    coded = pc.coalesce(midnights, texts).combine_chunks().dictionary_encode()
    days, doubt = read_days(coded.dictionary.to_pylist(), day_first)

    readings = []
    for seconds in from_numbers.readings:
        if not np.isnan(days[0]).all():
            # Beside dates, a small number is no Unix time.
            seconds = np.where(seconds < _1973, UNREADABLE, seconds)
        for day in days:
            readings.append(seconds.copy())
            readings[-1][~is_number] = day[as_numpy(coded.indices)] + since_midnight
    return ParsedTimes(column, readings, from_numbers.doubt or doubt)
