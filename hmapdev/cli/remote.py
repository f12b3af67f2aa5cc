"""The options that name a running runtime or kernel."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from hmapdev.runtime.manage.client import Client

ToOption = Annotated[
    str | None,
    typer.Option("--to", metavar="URL", help="A runtime, or a kernel's plugin manager."),
]
HomeOption = Annotated[
    Path | None, typer.Option(help="The runtime's home, which holds its address and token.")
]


def connect(url: str | None, home: Path | None) -> "Client":
    from hmapdev.runtime.home import Home, default_home
    from hmapdev.runtime.manage.client import Client

    return Client(url, Home(home or default_home()))
