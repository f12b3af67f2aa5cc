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
    bool,
    typer.Option("--accept-signer", help="Take an upgrade or a required plugin of another signer."),
]
NoSnapshotOption = Annotated[
    bool, typer.Option("--no-snapshot", help="Go on without a copy of its data to return to.")
]
TargetOption = Annotated[
    str | None, typer.Option(metavar="OS/ARCH", help="The platform of a kernel on another machine.")
]
PythonOption = Annotated[
    str | None,
    typer.Option(metavar="3.X", help="The Python of a kernel elsewhere, or to build for."),
]


def connect_to(
    url: str | None,
    home: Path | None,
    *,
    accept_signer: bool,
    no_snapshot: bool,
    target: str | None,
    python: str | None,
    makes_home: bool = False,
) -> "Destination":
    from hmapdev.index.destination import Destination
    from hmapdev.workbench.confined_build import build_confined

    client = connect(url, home, makes_home=makes_home)
    options = {"accept_signer": accept_signer, "snapshot": not no_snapshot}
    return Destination(
        client,
        subscriptions(home),
        progress_bar,
        options,
        target,
        python,
        build_confined,
        output.note,
    )


def show(answers: Iterable[Record], *, as_json: bool, single: bool = False) -> None:
    """Say what becomes of each plugin as it happens. Any failure sets the exit status."""
    shown = []
    for answer in answers:
        name, status = answer.get("name"), answer.get("status")
        if status == "failed":
            message = answer["error"]
            named = message if message.startswith(f"{name} ") else f"{name}: {message}"
            output.error(named, answer["details"])
        elif status == "passed_over":
            output.warning(f"passed over {name}: {answer['reason']}", answer["hint"])
        else:
            if not as_json:
                output.result(_outcome(answer))
            show_notes(answer)
        shown.append(answer)
    if as_json:
        output.result_json(shown[0] if single else shown)
    elif not shown:
        output.note("Nothing is newer.")
    if any(answer.get("status") == "failed" for answer in shown):
        raise typer.Exit(1)


def _outcome(answer: Record) -> str:
    name, version, previous = map(answer.get, ("name", "version", "previous_version"))
    if answer.get("status") == "planned":
        return f"{name} {previous or '(new)'} -> {version}"
    commit = f" ({answer['commit'][:7]})" if answer.get("commit") else ""
    return f"{answer.get('action') if previous else 'installed'} {name} {version}{commit}"


def show_warnings(answer: Record) -> None:
    for warning in answer.get("warnings", ()):
        message, _, hint = warning.partition("\n")
        output.warning(message, hint)


def show_notes(answer: Record) -> None:
    show_warnings(answer)
    needs_reload = answer.get("reload_required") or answer.get("action") == "reload_required"
    if answer.get("reason"):
        output.warning(answer["reason"], answer["hint"])
    elif needs_reload and not answer.get("running_restored"):
        output.note("It is not running yet: ask the agent to run plgreload, or use the WebUI.")
