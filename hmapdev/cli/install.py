from pathlib import Path
from typing import Annotated

import typer

from hmapdev.cli import output, remote


def command(
    bundle: Annotated[str, typer.Argument(help="A .hmap file, or the http(s) URL of one.")],
    to: remote.ToOption = None,
    home: remote.HomeOption = None,
    as_json: output.JsonOption = False,
) -> None:
    """Install or upgrade a plugin in a running runtime or HomeAgent kernel."""
    client = remote.connect(to, home)
    if bundle.startswith(("http://", "https://")):
        answer = client.request("POST", "/plugins", {"url": bundle, "overwrite": True})
    else:
        answer = client.install(Path(bundle))
    if as_json:
        output.result_json(answer)
    else:
        action = answer.get("action") if answer.get("previous_version") else "installed"
        output.result(f"{action} {answer.get('name')} {answer.get('version')}")
    if answer.get("parked"):
        output.warning(f"it is parked: {answer['parked']}")
    needs_reload = answer.get("reload_required") or answer.get("action") == "reload_required"
    if needs_reload and not answer.get("running_restored"):
        output.note("It is not running yet: ask the agent to run plgreload, or use the WebUI.")
