"""The options that name a running runtime or kernel."""

from pathlib import Path
from typing import Annotated

import typer

from hmapdev.base.errors import HmapError
from hmapdev.base.locations import default_home
from hmapdev.runtime.manage.client import Client

Name = Annotated[str, typer.Argument(help="The plugin.")]
ToOption = Annotated[
    str | None,
    typer.Option("--to", metavar="URL", help="A runtime, or a kernel's plugin manager."),
]
HomeOption = Annotated[
    Path | None, typer.Option(help="The runtime's home, which holds its address and token.")
]


def connect(url: str | None, home: Path | None) -> Client:
    return Client(url, home or default_home())


def require_home(path: Path) -> None:
    if not (path / "plugins").is_dir():
        hint = "Name one with --home, or a runtime elsewhere with --to URL."
        raise HmapError(f"{path} is not a runtime's home", hint=hint)
