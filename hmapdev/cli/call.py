import sys
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import quote

import typer

from hmapdev.cli import attaching, launching, output
from homeagent.wire.records import is_failure

if TYPE_CHECKING:
    from hmapdev.workbench.bench import Workbench


def command(
    plugin: launching.PluginArgument,
    tool: Annotated[str, typer.Argument(help="Its full name, such as qqbot_hello.")],
    arguments: Annotated[
        str, typer.Argument(metavar="[JSON]", help="An object, or - to read it from stdin.")
    ] = "{}",
    home: launching.HomeOption = None,
    to: attaching.ToOption = None,
    settings: launching.SetOption = None,
    others: launching.WithOption = None,
    allow: launching.AllowOption = None,
    no_sandbox: launching.NoSandboxOption = False,
    debug: launching.DebugOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="The result is always JSON.")] = False,
) -> None:
    """Call one tool and print its result. A plugin that is not running is started for it."""
    given = launching.parse_arguments(sys.stdin.read() if arguments == "-" else arguments)
    overrides = dict(map(launching.parse_setting, settings or ()))
    first = attaching.meant_by(plugin, home)
    home = attaching.home_of(first, home)
    start = launching.StartOptions(settings, others, allow, no_sandbox, debug)

    async def call(bench: "Workbench") -> dict[str, Any]:
        from hmapdev.runtime.agent.tools import outcome_of

        rest = [attaching.meant_by(other, home) for other in others or ()]
        await launching.start(bench, [first, *rest], overrides)
        return (await outcome_of(partial(bench.runtime.call, tool), given))._asdict()

    if client := attaching.running_runtime(first, to, home, start.given):
        outcome = client.request("POST", f"/tools/{quote(tool, safe='')}", given)
    else:
        outcome = start.run(call, home, hidden=("status", "stage"))
    output.result_json(outcome["result"])
    if outcome.get("blocks"):
        from hmapdev.cli.pictures import PictureFolder

        PictureFolder().note_blocks(outcome["blocks"])
    if is_failure(outcome["result"]):
        raise typer.Exit(1)
