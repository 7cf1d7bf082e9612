"""The `surprise-isp` command: parsing and printing only."""

import click

from .. import __version__
from .compare import compare
from .fit import fit
from .reporting import QuietGroup
from .serve import explain, predict, recommend, similar
from .update import update


@click.group(
    cls=QuietGroup,
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
    epilog="Example: surprise-isp compare ml-100k",
)
@click.version_option(__version__, prog_name="surprise-isp")
def main() -> None:
    """Neighbourhood recommenders for sparse ratings."""


for command in (compare, fit, update, predict, recommend, explain, similar):
    main.add_command(command)
