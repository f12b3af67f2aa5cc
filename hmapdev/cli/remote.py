"""The options that name a home, a runtime elsewhere or a kernel."""

import os
import socket
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from hmapdev.base.errors import HmapError
from hmapdev.base.locations import default_home
from hmapdev.runtime.home.turns import is_running
from hmapdev.runtime.manage.client import Client

KERNEL_ADDRESS = "127.0.0.1", 9876

Name = Annotated[str, typer.Argument(help="The plugin.")]
ToOption = Annotated[
    str | None,
    typer.Option("--to", metavar="URL", help="A runtime, or a kernel's plugin manager or WebUI."),
]
HomeOption = Annotated[Path | None, typer.Option(help="The runtime's home, running or stopped.")]


def connect(url: str | None, home: Path | None, *, makes_home: bool = False) -> Client:
    """With neither, and no runtime in the default home, a kernel on this machine comes first."""
    is_named = home or os.environ.get("HMAPDEV_HOME")
    if not (url or is_named or is_running(default_home())) and _listens(KERNEL_ADDRESS):
        url = "{}:{}".format(*KERNEL_ADDRESS)
    return connect_runtime(url, home, makes_home=makes_home)


def connect_runtime(url: str | None, home: Path | None, *, makes_home: bool = False) -> Client:
    """For what no kernel can do, so that none is looked for."""
    home = home or default_home()
    if url or is_running(home):
        return Client(url, home)
    if not makes_home:
        require_home(home)
    from hmapdev.workbench.stopped_home import StoppedHome

    return StoppedHome(home)


def _listens(address: tuple[str, int]) -> bool:
    with suppress(OSError), socket.create_connection(address, timeout=1):
        return True
    return False


def require_home(
    path: Path, hint: str = "Name one with --home, or a runtime elsewhere with --to URL."
) -> None:
    if not (path / "plugins").is_dir():
        raise HmapError(f"{path} is not a runtime's home", hint=hint)
