import signal
from contextlib import AsyncExitStack
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hmapdev.base.errors import HmapError, UsageError
from hmapdev.base.locations import default_home
from hmapdev.cli import attaching, launching

if TYPE_CHECKING:
    from hmapdev.workbench.bench import Workbench


def command(
    given: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[PLUGIN]...",
            help="Projects, bundles or installed plugins. Without any, all of the home's.",
        ),
    ] = None,
    home: launching.HomeOption = None,
    settings: launching.SetOption = None,
    allow: launching.AllowOption = None,
    no_sandbox: launching.NoSandboxOption = False,
) -> None:
    """Serve plugins' tools to an MCP host, over stdio."""
    if not find_spec("mcp"):
        raise HmapError("this needs the package mcp", hint="Install hmapdev with its `mcp` extra.")
    from uvloop import run

    from hmapdev.cli.remote import require_home
    from hmapdev.runtime.home.turns import is_running
    from hmapdev.runtime.manage.client import Client, plugin_path

    if not given or any(attaching.is_name(attaching.meant_by(text, None)) for text in given):
        home = home or default_home()
    plugins = [attaching.meant_by(text, home) for text in given or ()]
    names = [plugin.name for plugin in plugins if attaching.is_name(plugin)]
    unbuilt = [plugin for plugin in plugins if not attaching.is_name(plugin)]
    overrides = dict(map(launching.parse_setting, settings or ()))
    start = launching.StartOptions(settings, None, allow, no_sandbox, None)
    if overrides and not plugins:
        raise UsageError("--set needs a PLUGIN, whose setting it is")
    if home and (names or not plugins):
        require_home(home, "Give a project folder or a bundle, or name a home with --home.")

    async def start_and_serve(bench: "Workbench") -> None:
        from hmapdev.runtime.net.address import HostPort
        from hmapdev.workbench.daemon import Daemon

        served = await launching.start(bench, plugins, overrides) if plugins else []
        # The home's other plugins run too, since any of them may guard these tools.
        await bench.runtime.supervisor.take_up()
        async with AsyncExitStack() as stack:
            any_port = HostPort("127.0.0.1", 0)
            await Daemon(bench, stack).manage(any_port, lambda _: None, needs_token=True)
            await _serve(bench.runtime.home.path, served)

    if home and is_running(home):
        if unfit := [*start.given, *unbuilt]:
            hint = "Use `hmapdev plugins config` and `hmapdev install`, or stop it first."
            raise UsageError(f"{unfit[0]} cannot be used while {home} is running", hint=hint)
        for name in names:
            Client(None, home).request("GET", plugin_path(name))
        run(_serve(home, names))
    else:
        start.run(start_and_serve, home, hidden=("status", "stage"))


async def _serve(home: Path, plugins: list[str]) -> None:
    import asyncio

    from hmapdev.cli.keyboard import stdin_reader
    from hmapdev.workbench.mcp_server import McpServer

    stdin = stdin_reader()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stdin.feed_eof)
    await McpServer(home, plugins).serve(stdin)
