from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hmapdev.base.locations import default_home
from hmapdev.cli import output

if TYPE_CHECKING:
    from hmapdev.index.subscriptions import Subscriptions

command = typer.Typer(help="Choose the indexes that a home installs from.", no_args_is_help=True)

Address = Annotated[str, typer.Argument(metavar="URL|PATH", help="An index, or a registry's file.")]
HomeOption = Annotated[Path | None, typer.Option(help="The runtime's home.")]


def subscriptions(home: Path | None) -> "Subscriptions":
    from hmapdev.index.subscriptions import Subscriptions

    return Subscriptions(home or default_home())


def ways_to_add(used: Collection[str] = ()) -> str:
    from hmapdev.index.registries import KNOWN

    return "\n".join(
        f"For {name}'s plugins: hmapdev index add {url}"
        for name, url in KNOWN.items()
        if url not in used
    )


@command.command()
def add(address: Address, home: HomeOption = None) -> None:
    """Use an index from now on."""
    index = subscriptions(home).add(address)
    output.result(f"added {index.address}, with {output.counted(len(index.plugins), 'plugin')}")


@command.command("list")
def list_indexes(home: HomeOption = None, as_json: output.JsonOption = False) -> None:
    """Show the indexes in use."""
    addresses = subscriptions(home).addresses()
    if as_json:
        output.result_json(addresses)
    elif addresses:
        output.result("\n".join(addresses))
    else:
        output.note("This home uses no index. Add one with `hmapdev index add URL`.")
        output.note(ways_to_add())


@command.command()
def remove(address: Address, home: HomeOption = None) -> None:
    """Stop searching an index. The plugins that came from it still upgrade from it."""
    output.result(f"removed {subscriptions(home).remove(address)}")
