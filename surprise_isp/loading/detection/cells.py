"""What a cell holds."""

import math
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any
from uuid import UUID

from ...data.days import MISSING
from ...data.ids import RawId

NUMBER = re.compile(r"[-+\u2212]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
_GUARDED = re.compile(r'="[\w.-]*"')
_TIME = re.compile(r"[1-9]\d{8,}(\.\d*)?|(19|20)\d\d[01]\d[0-3]\d|\d+[-/.]\d+[-/.]\d+([ T].*)?")


def clean_id(value: Any) -> RawId:
    """Text or an integer where it can be, since a model file holds those. None if blank."""
    if isinstance(value, str):
        # Joined files keep the byte order mark of each, and ="007" keeps Excel from dropping zeros.
        text = value.lstrip("\ufeff").strip()
        return (text[2:-1] if text[:1] == "=" and _GUARDED.fullmatch(text) else text) or None
    if isinstance(value, float):
        # A gap in a pandas column turns its integers into floats.
        return int(value) if value.is_integer() else None if math.isnan(value) else value
    if isinstance(value, Decimal):
        return int(value) if value == int(value) else str(value)
    return str(value) if isinstance(value, UUID) else value


def as_number(cell: str) -> float:
    return float(cell.replace(",", ".").replace("\u2212", "-"))


def is_word(cell: str) -> bool:
    return not (NUMBER.fullmatch(cell) or MISSING.fullmatch(cell))


def numbers_in(cells: Sequence[str]) -> list[float]:
    """Nothing, if there is a word among them."""
    return [] if any(map(is_word, cells)) else [as_number(c) for c in cells if NUMBER.fullmatch(c)]


def are_times(cells: Sequence[str]) -> bool:
    present = [cell for cell in cells if not MISSING.fullmatch(cell)]
    return bool(present) and all(map(_TIME.fullmatch, present))


def counts_up(cells: Sequence[str], starts: Sequence[int] = (0, 1)) -> bool:
    """Whether the cells number themselves."""
    runs = ([str(n + start) for n in range(len(cells))] for start in starts)
    return len(cells) > 2 and list(cells) in runs
