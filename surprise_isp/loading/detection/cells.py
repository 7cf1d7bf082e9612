"""What a cell holds."""

import re
from collections.abc import Sequence

from ...data.days import MISSING

NUMBER = re.compile(r"[-+\u2212]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?", re.ASCII)
_COMPACT_DATE = r"(19|20)\d\d[01]\d[0-3]\d"
_TIME = re.compile(rf"[1-9]\d{{8,}}(\.\d*)?|{_COMPACT_DATE}|\d+[-/.]\d+[-/.]\d+([ T].*)?")
_MONTH = r"(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
# Stricter than `_TIME`, to leave out versions, telephone numbers and ids.
_DATE = re.compile(
    r"([a-z]{3,9},? )?(\d{4}([-/.]\d\d?){2}|(\d\d?[-/.]){2}\d{4}|(\d\d?/){2}\d\d|(\d\d[-.]){2}\d\d"
    rf"|\d\d?[a-z]*[- ]{_MONTH}[-, ]+\d{{2,4}}|{_MONTH} \d\d?[a-z]*,? ([\d:]+ \S* ?)?\d{{4}})"
    r"([ T,_].{0,70})?",
    re.I,
)


def as_number(cell: str) -> float:
    return float(cell.replace(",", ".").replace("\u2212", "-"))


def is_word(cell: str) -> bool:
    return not (NUMBER.fullmatch(cell) or MISSING.fullmatch(cell))


def numbers_in(cells: Sequence[str]) -> list[float]:
    """Nothing, if there is a word among them."""
    return [] if any(map(is_word, cells)) else [as_number(c) for c in cells if NUMBER.fullmatch(c)]


def are_dates(cells: Sequence[str]) -> bool:
    """Whether most cells can only be dates, or all are dates such as 20240131."""
    present = [cell for cell in cells if not MISSING.fullmatch(cell)]
    compact = bool(present) and all(re.fullmatch(_COMPACT_DATE, cell) for cell in present)
    return compact or 2 * sum(bool(_DATE.fullmatch(cell)) for cell in present) > len(present)


def are_times(cells: Sequence[str]) -> bool:
    """Whether the cells are dates, or could all be Unix time, with 0 or -1 for an unknown one."""
    known = (cell for cell in cells if cell.removesuffix(".0") not in ("0", "-1"))
    present = [cell for cell in known if not MISSING.fullmatch(cell)]
    return bool(present) and (all(map(_TIME.fullmatch, present)) or are_dates(present))


def counts_up(cells: Sequence[str], starts: Sequence[int] = (0, 1)) -> bool:
    """Whether the cells number themselves."""
    runs = ([str(n + start) for n in range(len(cells))] for start in starts)
    return len(cells) > 2 and list(cells) in runs
