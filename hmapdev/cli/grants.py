"""`plugins grant` and `plugins revoke`, for a home that is running or stopped."""

from pathlib import Path
from typing import Annotated

import typer

from hmapdev.base.locations import default_home
from hmapdev.cli import output
from hmapdev.cli.remote import HomeOption, Name, ToOption, connect
from hmapdev.runtime.manage.client import is_occupied, plugin_path

Grants = Annotated[
    list[str],
    typer.Argument(metavar="GRANT...", help="moderate, credentials, gateway or secret_admin."),
]


def grant(
    name: Name,
    grants: Grants,
    to: ToOption = None,
    home: HomeOption = None,
    as_json: output.JsonOption = False,
) -> None:
    """Allow a plugin more than sending and reading."""
    _change(name, {"add": grants}, to, home or default_home(), as_json)


def revoke(
    name: Name,
    grants: Grants,
    to: ToOption = None,
    home: HomeOption = None,
    as_json: output.JsonOption = False,
) -> None:
    """Take grants back from a plugin."""
    _change(name, {"remove": grants}, to, home or default_home(), as_json)


def _change(
    name: str, change: dict[str, list[str]], to: str | None, home: Path, as_json: bool
) -> None:
    if to or is_occupied(home):
        client = connect(to, home)
        client.require_runtime("grants", "They apply only to hmapdev's runtime.")
        held = client.request("POST", f"{plugin_path(name)}/grants", change)["grants"]
    else:
        from hmapdev.bot.rules.grants import change_grants
        from hmapdev.runtime.home.folder import Home

        held = change_grants(Home(home), name, **change)
    text = f"grants of {name}: {', '.join(held) or 'none'}"
    output.report({"name": name, "grants": held}, text, as_json)
