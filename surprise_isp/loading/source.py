"""The columns of a file or a frame, by role."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import SupportsInt

import pyarrow as pa


@dataclass
class Source:
    """`columns` reads a role's column when called, so that one is in memory at a time.

    `locate` says where a row is, in the words of an error message. `notes` are things that the
    user should hear about how the source was read.
    """

    columns: dict[str, Callable[[], pa.ChunkedArray]]
    locate: Callable[[int], str]
    notes: list[str] = field(default_factory=list)

    def error(self, row: SupportsInt, problem: str) -> ValueError:
        return ValueError(f"{self.locate(int(row))}: {problem}")
