import getpass
import sys
from pathlib import Path
from typing import Annotated, Any, Protocol

import typer

from hmapdev.base.errors import HmapError, UsageError
from hmapdev.base.locations import default_home
from hmapdev.cli import output
from hmapdev.cli.remote import HomeOption, ToOption, connect
from hmapdev.runtime.manage.client import Record, is_occupied, plugin_path

_LONGEST_CELL = 40
_LONGEST_SECRET = 1 << 20


class _Place(Protocol):
    """Where one plugin's settings are: in a runtime, or in a stopped home."""

    def read(self) -> Record: ...
    def change(self, values: Record, secret: list[str]) -> Record: ...


def command(
    name: Annotated[str, typer.Argument(help="The plugin.")],
    assignments: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[KEY[=VALUE]]...",
            help="Set these. A KEY alone is shown or, if it is a secret, asked for.",
        ),
    ] = None,
    unset: Annotated[
        list[str] | None, typer.Option(metavar="KEY", help="Remove a stored value.")
    ] = None,
    secret: Annotated[bool, typer.Option("--secret", help="Treat the keys as secrets.")] = False,
    to: ToOption = None,
    home: HomeOption = None,
    as_json: output.JsonOption = False,
) -> None:
    """Show or change a plugin's settings, in a running or a stopped home."""
    assignments, unset = assignments or [], unset or []
    keys = [assignment.partition("=")[0] for assignment in assignments]
    if not all(keys) or len({*keys, *unset}) < len(keys) + len(unset):
        raise UsageError("give each setting once, as KEY or KEY=VALUE")
    try:
        "".join(assignments + unset).encode()
    except UnicodeEncodeError:
        raise UsageError("an argument is not UTF-8", hint="Set the terminal to UTF-8.") from None
    place = _place(name, to, home or default_home())
    answer = place.read()
    known = {record["key"]: record for record in answer["settings"]}
    values = _values(assignments, known, all_secret=secret) | dict.fromkeys(unset)
    for key in keys:
        if key not in values and not any(_is_within(each, [key]) for each in known):
            raise _unknown(name, key, list(known))
    if values:
        answer = place.change(values, keys if secret else [])
    named = keys + unset
    records = [item for item in answer["settings"] if not named or _is_within(item["key"], named)]
    if as_json:
        output.result_json(answer | {"settings": records})
    else:
        _show(records, answer, has_changed=bool(values))


def _place(name: str, url: str | None, home: Path) -> _Place:
    if url:
        return _InRuntime(name, url, home)
    if not (home / "plugins").is_dir():
        raise HmapError(f"there is no home at {home}", hint="Name one with --home.")
    return _InRuntime(name, None, home) if is_occupied(home) else _InStoppedHome(name, home)


class _InRuntime:
    def __init__(self, name: str, url: str | None, home: Path) -> None:
        self._client = connect(url, home)
        self._client.require_runtime("route for settings")
        self._path = f"{plugin_path(name)}/config"

    def read(self) -> Record:
        return dict(self._client.request("GET", self._path))

    def change(self, values: Record, secret: list[str]) -> Record:
        return dict(self._client.request("PUT", self._path, {"values": values, "secret": secret}))


class _InStoppedHome:
    """Opens a runtime for each request, and starts no plugin."""

    def __init__(self, name: str, home: Path) -> None:
        self._name, self._home = name, home

    def read(self) -> Record:
        return self.change({}, [])

    def change(self, values: Record, secret: list[str]) -> Record:
        from hmapdev.runtime.core import open_runtime
        from hmapdev.runtime.loop import run

        async def change() -> Record:
            async with open_runtime(self._home) as runtime:
                for folder in runtime.home.plugins.glob("[!.]*/"):
                    runtime.supervisor.add(folder.name)
                return await runtime.configurer.change(self._name, values, secret)

        return run(change())


def _values(assignments: list[str], known: dict[str, Record], *, all_secret: bool) -> Record:
    from hmapdev.cli.trial import parse_setting

    values: Record = {}
    asked = []
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        record = known.get(key, {})
        is_secret = all_secret or record.get("secret")
        if not equals:
            if is_secret:
                asked.append(key)
        elif is_secret or record.get("declared") or text == "null":
            values[key] = text
        else:
            values[key] = parse_setting(assignment)[1]
    return values | dict(zip(asked, _secrets(asked), strict=True))


def _secrets(keys: list[str]) -> list[str]:
    if not keys:
        return []
    if sys.stdin.isatty():
        given = [getpass.getpass(f"{output.printable(key)}: ") for key in keys]
    else:
        text = _piped_text().rstrip("\r\n")
        given = [text] if len(keys) == 1 else text.splitlines()
    if len(given) != len(keys) or not all(given):
        raise UsageError(
            f"expected a value for {' and a line for '.join(keys)}",
            hint="To remove a value, use --unset KEY.",
        )
    return given


def _piped_text() -> str:
    data = sys.stdin.buffer.read(_LONGEST_SECRET + 1)
    if len(data) > _LONGEST_SECRET:
        raise UsageError(f"stdin holds over {_LONGEST_SECRET >> 20} MiB")
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise UsageError("stdin is not UTF-8 text")
    return text


def _is_within(key: str, named: list[str]) -> bool:
    """Naming a section names its keys."""
    return any(f"{key}.".startswith(f"{name}.") for name in named)


def _unknown(name: str, key: str, known: list[str]) -> UsageError:
    from hmapdev.runtime.config_review import nearest

    return UsageError(
        f"{name} has no setting {key}{nearest(key, known)}",
        hint="To be asked for a new secret, add --secret.",
    )


def _show(records: list[Record], answer: Record, *, has_changed: bool) -> None:
    name = answer["name"]
    if records:
        headings = ("Key", "Value", "Type", "Default", "From", "Description")
        output.table(headings, [_row(record, is_alone=len(records) == 1) for record in records])
    elif not has_changed:
        output.note(f"No setting of {name} is known. A plugin declares them when it starts.")
    for record in records:
        if record["problem"] and record["key"] not in answer["waiting_for"]:
            output.warning(f"the setting {record['key']} {record['problem']}")
    if answer["waiting_for"]:
        wanted = answer["waiting_for"]
        hidden = {record["key"] for record in answer["settings"] if record["secret"]}
        example = " ".join(key if key in hidden else f"{key}=VALUE" for key in wanted)
        hint = f"Set it with: hmapdev plugins config {name} {example}"
        output.warning(f"{name} waits for the setting {', '.join(wanted)}", hint)
    elif answer["last_error"]:
        output.warning(answer["last_error"])
    elif has_changed and answer["running"]:
        output.note(f"{name} is running with these settings.")
    elif has_changed:
        output.note(f"They apply when {name} next starts.")


def _row(record: Record, *, is_alone: bool) -> list[str]:
    value = _text(record["value"])
    if not record["is_set"]:
        value = "(not set)"
    elif record["secret"]:
        value = "********"
    limits = [
        f"{bound} {record[bound]:.15g}" for bound in ("min", "max") if record[bound] is not None
    ]
    if record["options"]:
        limits.append(" | ".join(map(_text, record["options"])))
    if record["required"]:
        limits.append("required")
    about = record["description"] or record["display_name"].removeprefix(record["key"])
    if limits:
        about += f" ({', '.join(limits)})"
    shown = value if is_alone else _shortened(value)
    default = _shortened(_text(record["default"]))
    return [record["key"], shown, record["type"], default, record["origin"], about]


def _text(value: Any) -> str:
    from homeagent.wire.settings import to_text

    return to_text(value)


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_CELL else f"{text[: _LONGEST_CELL - 1]}…"
