"""Turns columns into ids and ratings. Each distinct value is examined once."""

import math
import re
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa

from ..data.ids import RawId
from ..runtime.arrays import Floats, Ids
from .source import Source

NUMBER = re.compile(r"[-+\u2212]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")


def _dictionary(column: pa.ChunkedArray) -> tuple[list[Any], Ids]:
    """The distinct values, the last being None, and each row's position among them."""
    if not pa.types.is_dictionary(column.type):
        column = column.dictionary_encode()
    elif column.type.value_type == pa.string_view():
        column = column.cast(pa.dictionary(pa.int32(), pa.large_string()))
    chunks = column.unify_dictionaries().chunks
    distinct = [*(chunks[0].dictionary.to_pylist() if chunks else ()), None]
    codes, start = np.empty(len(column), np.int32), 0
    for chunk in chunks:
        indices = chunk.indices
        if indices.null_count:
            indices = indices.cast(pa.int32()).fill_null(len(distinct) - 1)
        # `to_numpy` would import pandas, which takes longer than reading a million rows.
        codes[start : start + len(chunk)] = np.from_dlpack(indices)
        start += len(chunk)
    return distinct, codes


def _clean_id(value: Any) -> RawId:
    if isinstance(value, str):
        # Joined files keep the byte order mark of each.
        return value.lstrip("\ufeff").strip() or None
    if isinstance(value, float):
        # A gap in a pandas column turns its integers into floats.
        return int(value) if value.is_integer() else None if math.isnan(value) else value
    return value  # type: ignore[no-any-return]


def read_ids(source: Source, role: str) -> tuple[list[RawId], Ids]:
    """The distinct ids, and each row's position among them; -1 where it has none."""
    distinct, codes = _dictionary(source.columns[role]())
    positions: dict[RawId, int] = {None: -1}
    merged = [positions.setdefault(_clean_id(value), len(positions) - 1) for value in distinct]
    return list(positions)[1:], np.array(merged, np.int32)[codes]


def require_ids(source: Source, role: str, codes: Ids, rows: Any) -> None:
    """Every one of the flagged `rows` needs an id."""
    lacking = (codes < 0) & rows
    if lacking.any():
        raise source.error(lacking.argmax(), f"the {role} is empty.")


def _number(value: Any) -> float:
    """NaN for an empty cell, and infinity for an unreadable one."""
    if isinstance(value, str):
        text = value.strip()
        if NUMBER.fullmatch(text):
            return float(text.replace(",", ".").replace("\u2212", "-"))
        return math.inf if text else math.nan
    if value is None:
        return math.nan
    return float(value) if isinstance(value, int | float | Decimal) else math.inf


def read_ratings(source: Source, decimal: str | None = None) -> Floats:
    """NaN stands for an empty rating."""
    distinct, codes = _dictionary(source.columns["rating"]())
    numbers = np.array([_number(value) for value in distinct])
    problems = dict.fromkeys(np.flatnonzero(np.isinf(numbers)).tolist(), "is not a finite number.")
    commas = {n: v.strip() for n, v in enumerate(distinct) if isinstance(v, str) and "," in v}
    if decimal == ".":
        problems |= dict.fromkeys(commas, "has a comma, but the decimal mark is a point.")
    elif decimal is None and all(map(_THOUSANDS.fullmatch, commas.values())):
        problems |= dict.fromkeys(
            commas,
            "may be in thousands. If that is a decimal comma, give decimal=',' (--decimal ,).",
        )
    if problems and (bad := np.isin(codes, list(problems))).any():
        row = bad.argmax()
        raise source.error(row, f"the rating {distinct[codes[row]]!r} {problems[codes[row]]}")
    ratings: Floats = numbers[codes]
    return ratings
