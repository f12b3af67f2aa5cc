from contextlib import AsyncExitStack
from pathlib import Path
from typing import Annotated

import typer

from hmapdev.cli import trial


def command(
    plugins: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PLUGIN]...", help="Projects or bundles to install first."),
    ] = None,
    home: trial.HomeOption = None,
    manage: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="Serve the management API here.")
    ] = "127.0.0.1:9876",
    onebot: trial.OneBotOption = None,
    no_auth: Annotated[
        bool, typer.Option("--no-auth", help="Manage without a token, on loopback only.")
    ] = False,
    trust: Annotated[
        list[Path] | None,
        typer.Option(metavar="KEY", help="Install only bundles signed by this public key."),
    ] = None,
) -> None:
    """Run a home's plugins as a service."""
    from hmapdev.bundle.keys import load_public_key
    from hmapdev.runtime.core import run
    from hmapdev.runtime.home import default_home
    from hmapdev.runtime.network import HostPort
    from hmapdev.workbench.daemon import Daemon

    manage_at, chat_at = HostPort.parse(manage), HostPort.parse(onebot) if onebot else None
    keys = list(map(load_public_key, trust or ()))

    async def serve() -> None:
        async with (
            trial.workbench(home or default_home(), hidden=("stage",), serving=True) as bench,
            AsyncExitStack() as stack,
        ):
            runtime, daemon = bench.runtime, Daemon(bench, stack)
            runtime.installer.trusted = keys
            runtime.launcher.sandbox.warn_if_weak()
            await daemon.manage(manage_at, needs_token=not no_auth)
            await bench.load(plugins or (), {})
            await runtime.reload_plugins()
            await daemon.chat(chat_at)
            daemon.start()
            await trial.until_signalled()

    run(serve())
