"""Turns a column of times, in any usual spelling, into seconds since 1970 in UTC."""

import datetime
import numbers
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..runtime.arrays import Flags, Floats
from .arrow import as_floats, matches
from .days import ORDERS, UNREADABLE, read_dates, read_digit_dates

_NUMBER = r"^[-+]?\d+([.,]\d*)?([eE][-+]?\d+)?$"
_UNIX_UNITS = ("s", "ms", "us", "ns")
_UNIT_STARTS = (1e10, 1e13, 1e16)
_1973, _2100 = 1e8, 4.1e9
# Spreadsheets count days from the end of 1899.
_SERIAL_1970, _SERIAL_1990, _SERIAL_2050 = 25569, 32874, 54789
_REFIT = "Write it as the others are written, or fit again on all the ratings."


@dataclass(frozen=True)
class TimeFormat:
    """What the times so far have shown about how to read more. `asdict` of it is JSON.

    Attributes:
        unit: What a number is: "plain" (it only orders the ratings), Unix time in "s", "ms", "us"
            or "ns", a "spreadsheet" day, or a "compact" date such as 20240131.
        order: Of day, month and year in a date such as 01/02/03: "dmy", "mdy" or "ymd".
        dated: Whether the times are real dates, in whatever spelling.
    """

    unit: str | None = None
    order: str | None = None
    dated: bool = False

    def __post_init__(self) -> None:
        units = (None, "plain", *_UNIX_UNITS, "spreadsheet", "compact")
        if self.unit not in units or self.order not in (None, *ORDERS) or self.dated not in (0, 1):
            raise ValueError(f"There is no such format of times: {self!r:.200}.")

    @classmethod
    def of_seconds(cls, seconds: Floats | None) -> "TimeFormat":
        """The format of times of which only the seconds were kept."""
        if seconds is None or np.isnan(seconds).all():
            return cls()
        return cls(dated=True) if np.nanmax(seconds) >= _1973 else cls("plain")

    @property
    def has_times(self) -> bool:
        return self.dated or self.unit is not None

    def extended(self, later: "TimeFormat") -> "TimeFormat":
        """This format, with what only the later times show."""
        dated = self.unit != "plain" and (self.dated or later.dated)
        return TimeFormat(self.unit or later.unit, self.order or later.order, dated)


UNKNOWN_FORMAT = TimeFormat()


@dataclass(frozen=True)
class ParsedTimes:
    """Each plausible reading of a column, with NaN for a missing time, and why there are several.

    `column` holds the values as they were given, if a message may need them. `format` includes
    what was known before.
    """

    column: Any
    readings: list[Floats]
    format: TimeFormat
    doubt: str = ""

    def problem(self, rows: Flags | bool = True) -> int | None:
        """The first of the rows that makes the whole column unusable.

        That is one with several readings, or an unreadable one unless most are readable.
        """
        if self.column is None:
            return None
        first, *others = self.readings
        for other in others:
            if (differs := ((first < other) | (first > other)) & rows).any():
                return int(differs.argmax())
        unreadable = (first == UNREADABLE) & rows
        if unreadable.any() and unreadable.sum() >= (np.isfinite(first) & rows).sum():
            return int(unreadable.argmax())
        return None

    def cause(self, row: int) -> str:
        value = self.column[row]
        shown = str(value.as_py() if hasattr(value, "as_py") else value).removesuffix(".0")
        unreadable = all(seconds[row] == UNREADABLE for seconds in self.readings)
        return f"the time {shown!r:.80} {'is unreadable.' if unreadable else self.doubt}"


def parse_values(values: list[Any], known: TimeFormat = UNKNOWN_FORMAT) -> ParsedTimes:
    """Reads numbers, dates as text, or datetimes. None is a missing time."""
    if all(kind is type(None) or issubclass(kind, numbers.Real) for kind in set(map(type, values))):
        return _from_numbers(values, np.array(values, np.float64), known, None)
    import pyarrow as pa

    texts = [None if value is None else str(value) for value in values]
    return parse_times(pa.chunked_array([texts], pa.large_string()), known)


def to_seconds(values: list[Any], known: TimeFormat = UNKNOWN_FORMAT) -> Floats:
    """The same, for values that must all be understood. None becomes NaN."""
    parsed = parse_values(values, known)
    row = parsed.problem()
    if row is None and (unreadable := parsed.readings[0] == UNREADABLE).any():
        row = int(unreadable.argmax())
    if row is not None:
        raise ValueError("T" + parsed.cause(row)[1:])
    return parsed.readings[0]


def in_format(seconds: Floats, own: TimeFormat, known: TimeFormat) -> Floats:
    """Times that were read by themselves, in their `own` format, as `known` reads them."""
    if known.unit == "plain" and own.unit == "spreadsheet":
        return (seconds / 86400 + _SERIAL_1970).round(8)
    if known.dated and not own.has_times:
        return np.full(len(seconds), np.nan)
    if known.dated and own.unit == "plain":
        raise ValueError(f"A time is a plain number, but the model's times are dates. {_REFIT}")
    if known.unit == "plain" and own.dated and own.unit != "s":
        raise ValueError(f"A time is a date, but the model's times are plain numbers. {_REFIT}")
    return seconds


def if_varied(seconds: Floats) -> Floats | None:
    """Times that are all the same order nothing, so they count as none."""
    first, last = np.fmin.reduce(seconds, initial=np.nan), np.fmax.reduce(seconds, initial=np.nan)
    # A rating without a time is older than one with, but a 0 only stands for none.
    return seconds if first < last or (first == last != 0 and np.isnan(seconds).any()) else None


def show_time(seconds: float) -> str:
    """The day, or the number itself if it is too small or large to be Unix time."""
    if not _1973 <= seconds <= _2100:
        return f"{seconds:.10g}"
    return str(datetime.datetime.fromtimestamp(seconds, datetime.timezone.utc).date())


def parse_times(
    column: Any, known: TimeFormat, day_first: bool | None = None, clock: Any = None
) -> ParsedTimes:
    """Reads a chunked Arrow column. `clock` is a second one with the time of day."""
    import pyarrow as pa

    if pa.types.is_dictionary(column.type):
        values = column.type.value_type
        values = pa.large_string() if values == pa.string_view() else values
        column = column.cast(pa.dictionary(pa.int32(), values)).cast(values)
    if pa.types.is_date(column.type) and clock is None:
        column = column.cast(pa.timestamp("ms"))
    if pa.types.is_timestamp(column.type) and clock is None:
        return _from_moments(column, as_floats(column), known)
    if clock is None and (pa.types.is_integer(column.type) or pa.types.is_floating(column.type)):
        values = as_floats(column)
        return _from_numbers(values, values, known, day_first)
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
        return ParsedTimes(column, [np.full(len(column), UNREADABLE)], known)

    # Most columns are wholly numbers or ISO 8601, which Arrow reads fastest.
    kinds = [pa.int64(), pa.float64(), pa.timestamp("us")]
    # Arrow would take the clock 15-04 for an hour and a zone.
    kinds += [pa.timestamp("us", "UTC")] if matches(column[:20], ":").any() else []
    for kind in kinds:
        try:
            # A cast that fails is slow, so a few rows go first.
            column[:20].cast(kind)
            seconds = as_floats(column, kind)
        except pa.ArrowInvalid:
            continue
        if pa.types.is_timestamp(kind):
            return _from_moments(column, seconds, known)
        if np.fmin.reduce(seconds, initial=np.inf) >= _1973:
            return _from_numbers(column, seconds, known, day_first)
        break
    return _from_text(column, known, day_first)


def _from_moments(column: Any, seconds: Floats, known: TimeFormat) -> ParsedTimes:
    is_date = ~np.isnan(seconds)
    if known.unit == "plain":
        return _after_plain(column, seconds, is_date, known)
    return ParsedTimes(None, [seconds], known.extended(TimeFormat(dated=bool(is_date.any()))))


def _after_plain(column: Any, seconds: Floats, is_date: Flags, known: TimeFormat) -> ParsedTimes:
    doubt = f"is a date, but the model's times are plain numbers. {_REFIT}"
    return ParsedTimes(column, [seconds, np.where(is_date, UNREADABLE, seconds)], known, doubt)


def _from_numbers(
    column: Any, values: Floats, known: TimeFormat, day_first: bool | None
) -> ParsedTimes:
    """Real dates, if every number can be one. Otherwise plain numbers, whose order holds."""
    lowest, highest = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=0)
    if lowest == -np.inf or highest == np.inf:
        infinite = np.isinf(values)
        parsed = _from_numbers(column, np.where(infinite, np.nan, values), known, day_first)
        return replace(
            parsed, readings=[np.where(infinite, UNREADABLE, r) for r in parsed.readings]
        )
    if known.unit == "plain":
        return _after_plain(column, values, values >= _UNIT_STARTS[0], known)
    if known.unit == "compact" and known.order and 1e5 <= lowest <= highest < 1e6:
        # Unlike a whole file, a batch of dates such as 150523 may lack a leading zero to show them.
        return replace(_from_six_digits(values, known, day_first), column=column)
    power = int(np.digitize(highest, _UNIT_STARTS))
    unix = TimeFormat(_UNIX_UNITS[power], dated=True)
    # From 1980 on, no Unix time can be taken for a date such as 202401311200.
    if 3.2e8 <= lowest / 1000**power <= highest / 1000**power <= _2100:
        seconds = values / 1000**power if power else values
        return ParsedTimes(column, [seconds], known.extended(unix))

    # Among real dates, 0 and -1 stand for an unknown one.
    given = np.where((values == 0) | (values == -1), np.nan, values)
    if np.isnan(given).all():
        return ParsedTimes(column, [given if known.dated else values], known)
    if not (known.dated or power) and np.fmin.reduce(given) <= _SERIAL_1990:
        return ParsedTimes(column, [values], known.extended(TimeFormat("plain")))
    powers = np.digitize(given, _UNIT_STARTS)
    seconds, small = given / np.array([1, 1e3, 1e6, 1e9])[powers], given < _1973
    short = given < 1e6
    if is_serial := known.unit not in _UNIX_UNITS and short.any() and _are_serial(given[short]):
        seconds[short] = ((given[short] - _SERIAL_1970) * 86400).round(3)
        small &= ~short
    if days := read_digit_dates(given, small, day_first, known.order, known.unit == "compact"):
        readings = [np.where(np.isnan(day), seconds, day) for day in days.readings]
        shown = TimeFormat("compact", days.order, dated=True)
        return ParsedTimes(column, readings, known.extended(shown), days.doubt)
    if is_serial and not small.any():
        return ParsedTimes(column, [seconds], known.extended(TimeFormat("spreadsheet", dated=True)))
    if not small.any():
        units = {known.unit or unix.unit, *(_UNIX_UNITS[p] for p in np.unique(powers[given > 0]))}
        doubtful = ((seconds < _1973) | (seconds > _2100)) & (len(units) > 1)
    elif known.dated and known.unit is None:
        return ParsedTimes(column, [np.where(small, UNREADABLE, seconds)], known)
    elif known.dated:
        kind = "a spreadsheet's days from 1990 to 2049" if known.unit == "spreadsheet" else "dates"
        doubt = f"is unlike the model's times, which were read as {kind}. {_REFIT}"
        return ParsedTimes(column, [seconds, np.where(small, UNREADABLE, seconds)], known, doubt)
    elif not power:
        return ParsedTimes(column, [values], known.extended(TimeFormat("plain")))
    else:
        doubtful = small
    # The second reading has one unit for all.
    other = np.where(doubtful & (powers == power), UNREADABLE, given / 1000**power)
    doubt = "may be in another unit than the others. Give every time in seconds."
    return ParsedTimes(column, [seconds, other][: 1 + doubtful.any()], known.extended(unix), doubt)


def _from_six_digits(values: Floats, known: TimeFormat, day_first: bool | None) -> ParsedTimes:
    import pyarrow as pa

    texts = [
        f"{v // 1e4:02g}/{v // 100 % 100:02g}/{v % 100:02g}" if v > 0 else None for v in values
    ]
    return _from_text(pa.chunked_array([texts], pa.string()), known, day_first)


def _are_serial(values: Floats) -> bool:
    return bool(_SERIAL_1990 < values.min() <= values.max() < _SERIAL_2050)


def _from_text(column: Any, known: TimeFormat, day_first: bool | None) -> ParsedTimes:
    """Dates, with any numbers among them."""
    import pyarrow as pa
    import pyarrow.compute as pc

    texts = pc.utf8_trim_whitespace(column.fill_null(""))
    # A leading zero shows that 013121 is a date and no count.
    short = r"^((0[1-9]|[1-9]\d)[0-3]\d{3})?$"
    may_be_short = known.unit != "plain" and matches(texts[:20], short).all()
    if may_be_short and matches(texts, short).all() and matches(texts, "^0").any():
        texts = pc.replace_substring_regex(texts, r"(..)(..)(..)", r"\1/\2/\3")
        known = known.extended(TimeFormat("compact"))
    is_number = matches(texts, _NUMBER)
    values = np.full(len(column), np.nan)
    values[is_number] = as_floats(
        pc.replace_substring(texts.filter(is_number), ",", "."), pa.float64()
    )
    if is_number.all():
        return _from_numbers(column, values, known, day_first)

    days = read_dates(texts.filter(~is_number), day_first, known.order)
    is_date = np.zeros(len(column), np.bool_)
    is_date[~is_number] = np.isfinite(days.readings).any(axis=0)
    if is_date.any() and known.unit == "plain":
        return _after_plain(column, np.where(is_date, 0, values), is_date, known)
    if is_date.any():
        known = known.extended(TimeFormat(None, days.order, dated=True))
    parsed = _from_numbers(column, values, known, day_first)
    if parsed.format.order and not days.order:
        days = read_dates(texts.filter(~is_number), day_first, parsed.format.order)
    readings = []
    for seconds in parsed.readings:
        for day in days.readings:
            readings.append(seconds.copy())
            readings[-1][~is_number] = day
    doubt = parsed.doubt if len(parsed.readings) > 1 else days.doubt
    return ParsedTimes(column, readings, parsed.format, doubt)
