"""JSON Lines: one object a line, whose keys name the columns."""

import io
import json
import re
from functools import partial
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.json

from ...data.days import MISSING
from ..table import SAMPLE_ROWS, Roles, Source, Table, joined
from .blocks import TextBlocks
from .unsupported import JSON_DOCUMENT


def open_json_lines(blocks: TextBlocks) -> Table:
    lines = (each for each in enumerate(io.BytesIO(blocks.first), 1) if each[1].strip())
    records = [_record(*each) for each in islice(lines, SAMPLE_ROWS)]
    if all(isinstance(value, dict | list) for value in records[0].values()):
        raise ValueError(f"it is {JSON_DOCUMENT}")
    names = list({key: None for record in records for key in record})
    rows = [[record.get(name) for name in names] for record in records]
    read = partial(_read, blocks, names, rows)
    return Table(blocks.name, names, lambda: rows, read, notes=blocks.notes)


def _record(number: int, line: bytes) -> dict[str, Any]:
    try:
        if isinstance(record := json.loads(line), dict):
            return record
    except (ValueError, RecursionError):
        pass
    shown = line[:80].decode(errors="ignore").strip()
    raise ValueError(f"line {number}: JSON Lines need one whole JSON object a line, got {shown!r}.")


def _type_of(role: str, sample: list[Any]) -> pa.DataType:
    is_id = role not in ("rating", "timestamp")
    present = (v for v in sample if v is not None and (is_id or not MISSING.fullmatch(str(v))))
    first = next(present, 0)
    if isinstance(first, bool):
        return pa.bool_()
    if not isinstance(first, int | float):
        return pa.string()
    if not is_id or any(isinstance(value, float) for value in sample):
        return pa.float64()
    return pa.uint64() if any(isinstance(v, int) and v >= 2**63 for v in sample) else pa.int64()


def _read(blocks: TextBlocks, names: list[str], rows: list[list[Any]], roles: Roles) -> Source:
    # With the types given, Arrow skips the other keys and never takes an id for a date.
    types = {names[p]: _type_of(role, [row[p] for row in rows]) for p, role in roles.items()}
    options = pyarrow.json.ParseOptions(pa.schema(types), unexpected_field_behavior="ignore")

    # Python's NaN is no JSON, and "n/a" among numbers would be a change of type.
    keys = "|".join(re.escape(json.dumps(n)) for n, kind in types.items() if kind == pa.float64())
    missing = re.compile(rf'(":\s*)NaN\b|((?:{keys or "$^"}):\s*)"(?i:{MISSING.pattern})"'.encode())

    def parse(block: bytes) -> tuple[pa.Table, int]:
        def read(text: bytes) -> pa.Table:
            whole = pyarrow.json.ReadOptions(use_threads=False, block_size=len(text) + 1)
            return pyarrow.json.read_json(pa.py_buffer(text), whole, options)

        try:
            return read(block), len(block)
        except pa.ArrowInvalid:
            # Searching every block for them would take as long as parsing it.
            return read(missing.sub(rb"\1\2null", block)), len(block)

    parts: list[pa.Table] = []
    n_rows = n_bytes = held = 0
    try:
        for part, size in blocks.parsed(parse):
            parts.append(part)
            n_rows, n_bytes, held = n_rows + len(part), n_bytes + size, held + part.nbytes
            blocks.require_room(n_rows / n_bytes, roles, held)
    except pa.ArrowInvalid as error:
        problem, _, row = str(error).rstrip(".").partition(" in row ")
        where = (
            f"in record {n_rows + int(row) + 1}"
            if row.isdecimal()
            else f"from record {n_rows + 1} on"
        )
        advice = " Each key must keep one type." * ("changed from" in problem)
        raise ValueError(f"{problem}, {where}.{advice}") from error
    columns = {place: joined([part[names[place]] for part in parts]) for place in roles}
    return Source(columns, lambda row: f"{blocks.name}, record {row + 1}")
