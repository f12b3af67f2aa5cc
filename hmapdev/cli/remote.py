"""The options that name a running runtime or kernel."""

from pathlib import Path
from typing import Annotated

import typer

from hmapdev.base.locations import default_home
from hmapdev.runtime.manage.client import Client

ToOption = Annotated[
    str | None,
    typer.Option("--to", metavar="URL", help="A runtime, or a kernel's plugin manager."),
]
HomeOption = Annotated[
    Path | None, typer.Option(help="The runtime's home, which holds its address and token.")
]


def connect(url: str | None, home: Path | None) -> Client:
    return Client(url, home or default_home())
