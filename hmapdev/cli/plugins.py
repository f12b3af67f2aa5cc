from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hmapdev.base.errors import HmapError
from hmapdev.bundle.source import is_broken, is_down
from hmapdev.cli import config, destination, grants, logs, output
from hmapdev.cli.remote import HomeOption, Name, ToOption, connect
from hmapdev.runtime.manage.client import Client, plugin_path

if TYPE_CHECKING:
    from hmapdev.index.sets import Sets

command = typer.Typer(help="Manage the plugins of a runtime or kernel.", no_args_is_help=True)

_MARKS = ("pinned", "deprecated")
# Each heading of `status`, and the list in the record that goes under it.
_PROBLEMS = {"settings": "setting_problems", "refused": "refused", "triggers": "trigger_problems"}


def _state(record: dict[str, Any]) -> str:
    """A real kernel names no state, and gives only these flags."""
    flags = {"disabled": "disabled", "alive": "running", "loaded": "dead"}
    kernels = next((word for flag, word in flags.items() if record.get(flag)), "not loaded")
    return str(record.get("state", kernels))


def _rows(record: dict[str, Any]) -> Iterator[tuple[object, ...]]:
    """The plugin's, and one for each other member if it is a set."""
    name, source = record.get("name"), record.get("source") or {}
    members = source.get("members", {})
    own = record | members.get(name, {}) | {"commit": source.get("commit", "")[:7]}
    about = filter(None, [record.get("name_zh"), record.get("description")])
    yield name, _version(own), _state(record), ": ".join(about)
    down = _members_that(is_down, record)
    for member in sorted(members.keys() - {name}):
        state = ("failed" if member in down else "running") if down else _state(record)
        yield member, _version(members[member]), state, f"In the set {name}"


def _members_that(fail: Callable[[str, str], bool], record: dict[str, Any]) -> list[str]:
    members = (record.get("source") or {}).get("members", {})
    trouble = record["reason"] if _state(record) == "unhealthy" else ""
    return [name for name, member in members.items() if fail(member["module"], trouble)]


def _suggest_apart(client: Client, name: str | None) -> None:
    """An install does this by itself, but only in a running home, where it can see the failure."""
    for record in (each for each in client.plugins() if name in (None, each["name"])):
        for member in _members_that(is_broken, record):
            output.warning(
                f"{member} does not load in the set {record['name']}",
                f"If it did before the last change: hmapdev plugins rollback {record['name']}\n"
                "To try it afresh, with the packages that it was tested with: "
                f"hmapdev plugins remove {member} && hmapdev install {member} --apart",
            )


def _installed(records: list[dict[str, Any]], name: str) -> str:
    """Its version, and any commit."""
    record = next((each for each in records if each["name"] == name), {})
    commit = (record.get("source") or {}).get("commit", "")[:7]
    return _version({"version": record.get("version"), "commit": commit})


def _version(record: dict[str, Any]) -> str:
    marks = filter(None, [record.get("commit"), *filter(record.get, _MARKS)])
    return " ".join([str(record.get("version")), *(f"({mark})" for mark in marks)])


def _set_of(records: list[dict[str, Any]], name: str) -> str:
    """The set that has a member of this name, unless that is the set's own name."""
    holders = [r["name"] for r in records if name in (r.get("source") or {}).get("members", ())]
    return holders[0] if holders and name not in holders else ""


def _sets(to: str | None, home: Path | None, *, no_snapshot: bool = False) -> "Sets":
    from hmapdev.index.sets import Sets

    host = destination.connect_to(
        to, home, accept_signer=False, no_snapshot=no_snapshot, target=None, python=None
    )
    return Sets(host.sources())


def _switch(to: str | None, home: Path | None, name: str, action: str) -> dict[str, Any]:
    return connect(to, home).switch(name, action)


@command.command("list")
def list_plugins(
    to: ToOption = None, home: HomeOption = None, as_json: output.JsonOption = False
) -> None:
    """List the installed plugins."""
    records = connect(to, home).plugins()
    if as_json:
        output.result_json(records)
    elif records:
        output.table(
            ("Name", "Version", "State", "Description"),
            (row for record in records for row in _rows(record)),
        )
    else:
        output.note("No plugins are installed.")


@command.command()
def status(
    name: Annotated[str | None, typer.Argument(help="One plugin, with its last output.")] = None,
    to: ToOption = None,
    home: HomeOption = None,
    as_json: output.JsonOption = False,
) -> None:
    """Show each plugin's state, tools, grants and problems."""
    client = connect(to, home)
    records = client.status(name)
    for warning in client.warnings():
        output.warning(warning)
    if as_json:
        output.result_json(records[0] if name else records)
        return
    for record in records:
        output.result(f"{record.get('name')}: {_state(record)}")
        record |= {key: ", ".join(record.get(key) or ()) for key in ("tools", "grants")}
        record |= {key: "\n".join(record.get(lines) or ()) for key, lines in _PROBLEMS.items()}
        if record.get("last_error") == record.get("reason"):
            record["last_error"] = ""
        keys = ["reason", "pid", "crash_count", "tools", "grants", *_PROBLEMS, "last_error"]
        for key in [*keys, "stderr"] if name else keys:
            if record.get(key):
                output.result(f"  {key}: " + str(record[key]).replace("\n", "\n    "))
    if any(_state(record) == "unhealthy" for record in records):
        _suggest_apart(client, name)


@command.command()
def reload(
    to: ToOption = None, home: HomeOption = None, as_json: output.JsonOption = False
) -> None:
    """Load new plugins, and reload those whose entry file changed."""
    answer = connect(to, home).reload()
    output.report(answer, answer.get("result", "reloaded"), as_json)


@command.command()
def restart(
    name: Name, to: ToOption = None, home: HomeOption = None, as_json: output.JsonOption = False
) -> None:
    """Restart a plugin, changed or not."""
    client = connect(to, home)
    client.require_runtime("restart route", "Ask its agent to run plugin_restart.")
    answer = client.request("POST", f"{plugin_path(name)}/restart")
    verb = "restarted" if answer["status"] == "restarted" else "did not restart"
    output.report(answer, f"{verb} {name}", as_json)
    destination.show_notes(answer["runtime"])


@command.command()
def enable(
    name: Name, to: ToOption = None, home: HomeOption = None, as_json: output.JsonOption = False
) -> None:
    """Start a plugin, now and whenever the runtime starts."""
    answer = _switch(to, home, name, "enable")
    output.report(answer, f"enabled {name}", as_json)
    destination.show_notes(answer)


@command.command()
def disable(
    name: Name, to: ToOption = None, home: HomeOption = None, as_json: output.JsonOption = False
) -> None:
    """Stop a plugin until it is enabled."""
    answer = _switch(to, home, name, "disable")
    output.report(answer, f"disabled {name}", as_json)
    destination.show_warnings(answer)


@command.command()
def upgrade(
    names: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[NAME]...", help="Without any, all but the pinned and rolled back."
        ),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only show what is newer.")] = False,
    accept_signer: destination.AcceptSignerOption = False,
    no_snapshot: destination.NoSnapshotOption = False,
    to: ToOption = None,
    target: destination.TargetOption = None,
    python: destination.PythonOption = None,
    home: HomeOption = None,
    as_json: output.JsonOption = False,
) -> None:
    """Install newer versions from the indexes and repositories that plugins came from."""
    host = destination.connect_to(
        to, home, accept_signer=accept_signer, no_snapshot=no_snapshot, target=target, python=python
    )
    delivery = host.delivery(dry_run=dry_run)
    answers = delivery.upgrade(names or ())
    for warning in delivery.chooser.warnings:
        output.warning(warning)
    destination.show(answers, as_json=as_json)


@command.command()
def rollback(
    name: Name,
    with_data: Annotated[
        bool, typer.Option("--with-data", help="Also return to its data and settings of then.")
    ] = False,
    no_snapshot: destination.NoSnapshotOption = False,
    to: ToOption = None,
    home: HomeOption = None,
    as_json: output.JsonOption = False,
) -> None:
    """Return to a plugin's previous version."""
    client = connect(to, home)
    before = client.plugins()
    if not (holder := _set_of(before, name)):
        answer = client.roll_back(name, with_data=with_data, snapshot=not no_snapshot)
    elif with_data:
        hint = f"To return all of them: hmapdev plugins rollback {holder} --with-data"
        raise HmapError(f"{name} shares its data with the plugins of the set {holder}", hint=hint)
    else:
        answer = _sets(to, home, no_snapshot=no_snapshot).roll_back(name)
    old, new = answer["previous_version"], answer["version"]
    if old == new:  # They may still be two commits.
        old, new = _installed(before, name), _installed(client.plugins(), name)
    direction = "forward" if answer["action"] == "upgraded" else "back"
    summary = f"rolled {name} {direction} from {old} to {new}"
    if with_data and old == new:
        summary = f"rolled the data of {name} {new} back"
    output.report(answer, summary, as_json)
    destination.show_notes(answer)


@command.command()
def remove(
    name: Name,
    purge: Annotated[
        bool, typer.Option("--purge", help="Erase its settings and, but in a kernel, its data.")
    ] = False,
    to: ToOption = None,
    home: HomeOption = None,
    as_json: output.JsonOption = False,
) -> None:
    """Stop a plugin and delete the files that its bundle brought."""
    client = connect(to, home)
    if client.is_kernel and not purge:
        raise HmapError(
            "a HomeAgent kernel erases a plugin's settings when it removes the plugin",
            hint=f"To accept that: hmapdev plugins remove {name} --purge",
        )
    if not (holder := _set_of(client.plugins(), name)):
        answer = client.request("DELETE", plugin_path(name), purge=purge)
    elif purge:
        hint = f"Leave out --purge, or erase all of them: hmapdev plugins remove {holder} --purge"
        raise HmapError(f"{name} shares its data with the plugins of the set {holder}", hint=hint)
    else:
        answer = _sets(to, home).remove(name)
    if client.is_kernel:
        left = f"the kernel does not erase plugin_data/{name} in its data folder"
        answer["warnings"] = [f"{left}\nDelete that yourself, on its machine."]
    output.report(answer, f"removed {name}", as_json)
    destination.show_warnings(answer)


command.command("config")(config.command)
command.command("grant")(grants.grant)
command.command("revoke")(grants.revoke)
command.command("logs")(logs.command)
