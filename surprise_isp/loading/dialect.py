"""How a text file separates and quotes its values."""

import csv
import io
from collections.abc import Iterator
from dataclasses import dataclass

_STAND_IN = "\x1f"


@dataclass(frozen=True)
class Dialect:
    separator: str
    backslash_quotes: bool

    @property
    def delimiter(self) -> str:
        """Parsers take one byte, so a longer separator is replaced by a stand-in."""
        return self.separator if len(self.separator.encode()) == 1 else _STAND_IN

    def prepare(self, text: bytes) -> bytes:
        if self.backslash_quotes:
            text = text.replace(b'\\"', b'""')
        if self.separator == " ":
            return text.replace(b"\t", b" ")
        return text.replace(self.separator.encode(), self.delimiter.encode())

    def restore(self, cell: str) -> str:
        return cell.replace(self.delimiter, self.separator)

    def reader(self, lines: Iterator[str], strict: bool = False) -> Iterator[list[str]]:
        return csv.reader(
            lines,
            delimiter=self.delimiter,
            skipinitialspace=True,
            strict=strict,
        )

    def records(self, prepared: bytes) -> Iterator[tuple[int, list[str], list[str]]]:
        """Each record that is not an empty line: its line number, its cells and its lines."""
        taken: list[str] = []

        def lines() -> Iterator[str]:
            for line in io.TextIOWrapper(io.BytesIO(prepared), "utf-8", newline=""):
                taken.append(line)
                yield line

        number = 1
        try:
            for cells in self.reader(lines()):
                if cells:
                    yield number, cells, taken.copy()
                number += len(taken)
                taken.clear()
        except csv.Error as error:
            raise ValueError(f"line {number}: {error}. Is a quote left open?") from error
