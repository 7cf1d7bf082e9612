"""How a text file separates and quotes its values."""

import importlib.util
import io
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

# Stands for any run of tabs, as " " does for any run of spaces and tabs.
TABS = "\t\t"
_STAND_IN = "\x1f"
_BACKSLASH_QUOTE = re.compile(rb'\\"[^"\t,;:| \r\n]')


def _own_csv_module() -> Any:
    """A second instance of the csv module's parser, whose field limit is ours alone.

    The default of 131,072 characters is less than a long review.
    """
    spec: Any = importlib.util.find_spec("_csv")
    module: Any = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(2**27)
    return module


_csv = _own_csv_module()


def _escapes_quotes(text: bytes) -> bool:
    return b"\\" in text and bool(_BACKSLASH_QUOTE.search(text))


@dataclass(frozen=True)
class Dialect:
    separator: str
    backslash_quotes: bool

    @classmethod
    def of(cls, head: bytes, separator: str) -> "Dialect":
        return cls(separator, _escapes_quotes(head))

    @property
    def delimiter(self) -> str:
        """Parsers take one byte, so a longer separator is replaced by a stand-in."""
        return self.separator if len(self.separator.encode()) == 1 else _STAND_IN

    def prepare(self, text: bytes) -> bytes:
        if self.backslash_quotes or _escapes_quotes(text):
            text = text.replace(b'\\"', b'""')
        if self.separator == " ":
            return text.replace(b"\t", b" ")
        if self.separator == TABS:
            return re.sub(rb"\t+", self.delimiter.encode(), text)
        if self.separator == self.delimiter:
            return text
        return text.replace(self.separator.encode(), self.delimiter.encode())

    def restore(self, cell: str) -> str:
        return cell.replace(self.delimiter, self.separator)

    def _reader(self, lines: Iterable[str], strict: bool = False) -> Any:
        return _csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=strict)

    def is_malformed(self, lines: list[str]) -> bool:
        try:
            next(self._reader(lines, strict=True), None)
        except _csv.Error:
            return True
        return False

    def records(
        self, prepared: Iterable[bytes], number: int = 1
    ) -> Iterator[tuple[int, list[str], list[str]]]:
        """Each record's line number, cells and lines, until one ends where a block does."""
        taken: list[str] = []

        def lines() -> Iterator[str]:
            for block in prepared:
                for line in io.TextIOWrapper(io.BytesIO(block), "utf-8", "ignore", newline=""):
                    taken.append(line)
                    yield line
                if not taken:
                    return

        try:
            for cells in self._reader(lines()):
                yield number, cells, taken.copy()
                number += len(taken)
                taken.clear()
        except _csv.Error as error:
            raise ValueError(f"line {number}: {error}. Is a quote left open?") from error
