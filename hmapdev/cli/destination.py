"""The options and the output of `install` and `plugins upgrade`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hmapdev.cli import output
from hmapdev.cli.index import subscriptions
from hmapdev.cli.progress import progress_bar
from hmapdev.cli.remote import connect
from hmapdev.runtime.manage.client import Record

if TYPE_CHECKING:
    from hmapdev.index.destination import Destination

AcceptSignerOption = Annotated[
    bool, typer.Option("--accept-signer", help="Upgrade although another key, or none, signed it.")
]
TargetOption = Annotated[
    str | None, typer.Option(metavar="OS/ARCH", help="The platform of a kernel on another machine.")
]
PythonOption = Annotated[
    str | None, typer.Option(metavar="3.X", help="The Python of a kernel on another machine.")
]


def connect_to(
    url: str | None,
    home: Path | None,
    *,
    accept_signer: bool,
    target: str | None,
    python: str | None,
) -> "Destination":
    from hmapdev.index.destination import Destination

    client = connect(url, home)
    return Destination(client, subscriptions(home), progress_bar, accept_signer, target, python)


def show(answers: Iterable[Record], *, as_json: bool, single: bool = False) -> None:
    """Say what became of each bundle as it happens, since a later one may fail."""
    shown = []
    for answer in answers:
        if not as_json:
            action = answer.get("action") if answer.get("previous_version") else "installed"
            output.result(f"{action} {answer.get('name')} {answer.get('version')}")
        show_notes(answer)
        shown.append(answer)
    if as_json:
        output.result_json(shown[0] if single else shown)


def show_warnings(answer: Record) -> None:
    for warning in answer.get("warnings", ()):
        output.warning(warning)


def show_notes(answer: Record) -> None:
    show_warnings(answer)
    needs_reload = answer.get("reload_required") or answer.get("action") == "reload_required"
    if answer.get("reason"):
        output.warning(answer["reason"], answer["hint"])
    elif needs_reload and not answer.get("running_restored"):
        output.note("It is not running yet: ask the agent to run plgreload, or use the WebUI.")
