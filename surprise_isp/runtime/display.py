"""Tables for people."""

from collections.abc import Iterable, Sequence
from html import escape
from typing import NamedTuple

# The classes that MathJax 2 and 3 leave alone.
_NO_MATHS = "tex2jax_ignore mathjax_ignore"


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


class DisplayTable(NamedTuple):
    """The arguments of `text_table`, for a terminal or a notebook."""

    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    n_text: int = 1

    def text(self) -> str:
        return text_table(*self)

    def html(self) -> str:
        def line(tag: str, cells: Sequence[object]) -> str:
            sides = ("left" if place < self.n_text else "right" for place in range(len(cells)))
            return "".join(
                f'<{tag} style="text-align:{side};white-space:pre">{_escaped(cell)}</{tag}>'
                for side, cell in zip(sides, cells, strict=True)
            )

        body = "".join(f"<tr>{line('td', row)}</tr>\n" for row in self.rows)
        return (
            f'<table class="{_NO_MATHS}">\n<thead><tr>{line("th", self.header)}</tr></thead>\n'
            f"<tbody>\n{body}</tbody>\n</table>"
        )


def _escaped(value: object) -> str:
    # For notebooks that ignore those classes, no run of text holds a pair of dollar signs.
    return escape(printable(str(value))).replace("$", "<span>$</span>")


def text_page(parts: Sequence[DisplayTable | str]) -> str:
    """Tables, and then lines of text."""
    tables = [part.text() for part in parts if isinstance(part, DisplayTable)]
    lines = "\n".join(printable(part) for part in parts if isinstance(part, str))
    return "\n\n".join(filter(None, [*tables, lines]))


def html_page(parts: Sequence[DisplayTable | str]) -> str:
    return "\n".join(
        part.html()
        if isinstance(part, DisplayTable)
        else f'<p class="{_NO_MATHS}">{_escaped(part)}</p>'
        for part in parts
    )
