"""Tables for people."""

from collections.abc import Iterable, Sequence


def printable(text: str) -> str:
    """Spells out control characters, so that an id or a title cannot steer the terminal."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def text_table(header: Sequence[str], rows: Iterable[Sequence[object]], n_text: int = 1) -> str:
    """The first `n_text` columns are aligned left, and the others right."""
    lines = [[printable(str(cell)) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if place < n_text else cell.rjust(width)
            for place, (cell, width) in enumerate(zip(line, widths, strict=True))
        ).rstrip()
        for line in lines
    )
