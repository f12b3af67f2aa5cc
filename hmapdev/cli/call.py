import sys
from typing import TYPE_CHECKING, Annotated, Any
from urllib.parse import quote

import typer

from hmapdev.cli import output, reaching, trial

if TYPE_CHECKING:
    from hmapdev.workbench.bench import Workbench


def command(
    plugin: trial.PluginArgument,
    tool: Annotated[str, typer.Argument(help="Its full name, such as qqbot_hello.")],
    arguments: Annotated[
        str, typer.Argument(metavar="[JSON]", help="An object, or - to read it from stdin.")
    ] = "{}",
    home: trial.HomeOption = None,
    to: reaching.ToOption = None,
    settings: trial.SetOption = None,
    others: trial.WithOption = None,
    allow: trial.AllowOption = None,
    no_sandbox: trial.NoSandboxOption = False,
    debug: trial.DebugOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="The result is always JSON.")] = False,
) -> None:
    """Call one tool and print its result. A plugin that is not running is started for it."""
    given = trial.parse_arguments(sys.stdin.read() if arguments == "-" else arguments)
    overrides = dict(map(trial.parse_setting, settings or ()))
    home = reaching.home_of(plugin, home)
    start = trial.StartOptions(settings, others, allow, no_sandbox, debug)

    async def call(bench: "Workbench") -> Any:
        await trial.start(bench, [plugin, *(others or ())], overrides)
        return await bench.runtime.call(tool, given)

    if client := reaching.running_runtime(plugin, to, home, start.given):
        result = client.request("POST", f"/tools/{quote(tool, safe='')}", given)["result"]
    else:
        result = start.run(call, plugin, home, hidden=("status", "stage"))
    output.result_json(result)
    if isinstance(result, dict) and result.get("isError"):
        raise typer.Exit(1)
