"""Tables in LaTeX and Markdown, through pandas.

A table's first column holds users' names, which stay text. Its other cells are markup already.
"""

import re
from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

from .display import DisplayTable, printable
from .optional import import_pandas

# What pandas leaves unescaped. The default font prints the first three as other glyphs, and a line
# break would take a leading bracket or star as its own argument.
_MORE_LATEX = str.maketrans(
    {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "*": "{*}"}
)
# Emphasis, code, links, HTML, entities, cell borders, maths, and what GitHub links by itself.
_MARKDOWN = re.compile(r"[\\`*_~\[\]<>&|$]|@(?!\d+ )|:(?=\S)|(?<=www)\.", re.IGNORECASE)


def require_writer(language: str) -> None:
    """Raises now what writing the table would raise after a long comparison."""
    writer = {"latex": "jinja2", "markdown": "tabulate"}[language]
    if not (find_spec("pandas") and find_spec(writer)):
        raise ImportError(f'This table needs pandas and {writer}: install the "tables" extra.')


def _frame(table: DisplayTable, language: str) -> Any:
    require_writer(language)
    cells = [[printable(str(cell)) for cell in row] for row in table.rows]
    return import_pandas().DataFrame(cells, columns=list(table.header))


def latex_table(table: DisplayTable, notes: Sequence[str]) -> str:
    style = _frame(table, "latex").style.hide()
    style.format(lambda name: name.translate(_MORE_LATEX), [table.header[0]], escape="latex")
    text: str = style.to_latex(hrules=True, column_format="l" + "r" * (len(table.header) - 1))
    return text + "".join(f"% {printable(note)}\n" for note in notes)


def markdown_table(table: DisplayTable, notes: Sequence[str]) -> str:
    frame, names = _frame(table, "markdown"), table.header[0]
    frame[names] = frame[names].map(_as_markdown_text)
    sides = ["left"] + ["right"] * (len(table.header) - 1)
    text = frame.to_markdown(index=False, disable_numparse=True, colalign=sides)
    return "\n\n".join([text, *(_as_markdown_text(printable(note)) for note in notes)]) + "\n"


def _as_markdown_text(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", text)
