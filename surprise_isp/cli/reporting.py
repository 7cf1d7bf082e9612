"""Errors, warnings and progress, as a person at a terminal expects them."""

import io
import sys
import warnings
from typing import Any

import click

from ..runtime.display import printable

_INTERRUPTED = 130


def note(message: object) -> None:
    """Standard output is kept for results."""
    click.echo(_lines(message), err=True)


def shows_progress() -> bool:
    return sys.stderr.isatty()


def _lines(message: object) -> str:
    return "\n".join(map(printable, str(message).split("\n")))


class QuietGroup(click.Group):
    """Ends a failed command with one message instead of a traceback."""

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: note(f"Warning: {message}")
            try:
                return super().invoke(ctx)
            except KeyboardInterrupt:
                ctx.exit(_INTERRUPTED)
            except BrokenPipeError:
                raise  # Click ends quietly on this one.
            except (ValueError, TypeError, OSError, MemoryError, ImportError) as error:
                raise click.ClickException(_lines(error) or type(error).__name__) from error
