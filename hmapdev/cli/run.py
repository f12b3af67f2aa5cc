import gc
import sys
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Annotated

import typer

from hmapdev.cli import launching


def command(
    plugins: Annotated[
        list[Path] | None,
        typer.Argument(metavar="[PLUGIN]...", help="Projects or bundles to install first."),
    ] = None,
    home: launching.HomeOption = None,
    manage: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="Serve the management API here.")
    ] = "127.0.0.1:9876",
    onebot: launching.OneBotOption = None,
    no_auth: Annotated[
        bool, typer.Option("--no-auth", help="Manage without a token, on loopback only.")
    ] = False,
    trust: Annotated[
        list[Path] | None,
        typer.Option(metavar="KEY", help="From now on, install only what this key signed."),
    ] = None,
) -> None:
    """Run a home's plugins as a service."""
    from uvloop import run

    from hmapdev.base.locations import default_home
    from hmapdev.runtime.errors import UndoneError
    from hmapdev.runtime.home.trust import trust_key
    from hmapdev.runtime.net.address import HostPort

    manage_at, chat_at = HostPort.parse(manage), HostPort.parse(onebot) if onebot else None

    async def serve() -> None:
        async with (
            launching.workbench(home or default_home(), hidden=("stage",), serving=True) as bench,
            AsyncExitStack() as stack,
        ):
            runtime = bench.runtime
            # Before these imports, so that another core is at work during them.
            runtime.supervisor.warm_up()
            from hmapdev.console.mounting import Console
            from hmapdev.workbench.daemon import Daemon

            # The modules stay, and each full collection would stall the loop to walk them again.
            gc.freeze()
            # After each system call, the loop waits this long for a busy thread to yield.
            sys.setswitchinterval(0.001)
            daemon = Daemon(bench, stack)
            for key_file in trust or ():
                trust_key(runtime.home, key_file)
            console = Console(bench)
            url = await daemon.manage(manage_at, console.mount, needs_token=not no_auth)
            daemon.expect_client(chat_at)
            try:
                await bench.load(plugins or (), {}, force_start=False)
            except UndoneError as error:
                runtime.journal.record("error", "", str(error))
            await runtime.supervisor.take_up()
            await daemon.chat(chat_at)
            launching.print_link(url, console.link, runtime.home)
            daemon.start()
            await launching.until_signalled()

    run(serve())
