"""The `surprise-isp` command: parsing and printing only."""

import click

from .. import __version__
from .compare import compare
from .reporting import QuietGroup


@click.group(
    cls=QuietGroup,
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
    epilog="Example: surprise-isp compare ml-100k",
)
@click.version_option(__version__)
def main() -> None:
    """Neighbourhood recommenders for sparse ratings."""


main.add_command(compare)
