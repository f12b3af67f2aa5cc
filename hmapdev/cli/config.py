import getpass
import sys
from typing import Annotated, Literal

import typer

from hmapdev.base.errors import HmapError, UsageError
from hmapdev.base.text import decode_as_saved
from hmapdev.cli import output
from hmapdev.cli.remote import HomeOption, Name, ToOption, connect_runtime
from hmapdev.runtime.manage.client import Record, plugin_path
from homeagent.wire.dotted import is_within
from homeagent.wire.settings.text import to_text

_LONGEST_CELL = 40
_LONGEST_SECRET = 1 << 20


def command(
    name: Name,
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
    kind: Annotated[
        Literal["string", "int", "float", "bool", "list", "object"] | None,
        typer.Option("--type", help="The type of keys that the plugin does not declare."),
    ] = None,
    to: ToOption = None,
    home: HomeOption = None,
    as_json: output.JsonOption = False,
) -> None:
    """Show or change a plugin's settings."""
    assignments, unset = assignments or [], unset or []
    keys = [assignment.partition("=")[0] for assignment in assignments]
    if not all(keys) or len({*keys, *unset}) < len(keys) + len(unset):
        raise UsageError("give each setting once, as KEY or KEY=VALUE")
    try:
        "".join(assignments + unset).encode()
    except UnicodeEncodeError:
        raise UsageError("an argument is not UTF-8", hint="Set the terminal to UTF-8.") from None
    client, path = connect_runtime(to, home), f"{plugin_path(name)}/config"
    client.require_runtime("route for settings")
    answer = client.request("GET", path)
    known = {record["key"]: record["secret"] for record in answer["settings"]}
    given = dict(each.split("=", 1) for each in assignments if "=" in each)
    if answer.get("ignores_case"):
        keys, unset = [key.lower() for key in keys], [key.lower() for key in unset]
        given = {key.lower(): value for key, value in given.items()}
    asked = [key for key in keys if key not in given and (secret or known.get(key))]
    for key in keys:
        if key not in {*given, *asked} and not any(is_within(each, key) for each in known):
            raise _unknown(name, key, list(known))
    given |= zip(asked, _secrets(asked), strict=True)
    if values := given | dict.fromkeys(unset):
        types = dict.fromkeys(given, kind) if kind else {}
        marked = keys if secret else []
        change = {"values": values, "secret": marked, "types": types, "typed": True}
        answer = client.request("PUT", path, change)
    records = answer["settings"]
    if named := keys + unset:
        records = [each for each in records if any(is_within(each["key"], key) for key in named)]
    if as_json:
        output.result_json(answer | {"settings": records})
    else:
        _show(records, answer, has_changed=bool(values))
    if values and answer["state"] == "failed":
        raise HmapError(f"the values are stored, but {name} still fails")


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
    return decode_as_saved(data, "stdin", "strict")


def _unknown(name: str, key: str, known: list[str]) -> UsageError:
    from hmapdev.runtime.settings.file_warnings import nearest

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
        output.warning(answer["reason"], answer["hint"])
    elif has_changed and answer["running"]:
        output.note(f"{name} is running with these settings.")
    elif has_changed:
        output.note(f"They apply when {name} next starts.")


def _row(record: Record, *, is_alone: bool) -> list[str]:
    value = to_text(record["value"])
    if not record["is_set"]:
        value = "(not set)"
    elif record["secret"]:
        value = "********"
    bounds = ("min", "above", "max", "below")
    limits = [f"{bound} {record[bound]:.15g}" for bound in bounds if record[bound] is not None]
    if record["options"]:
        limits.append(" | ".join(map(to_text, record["options"])))
    if record["required"]:
        limits.append("required")
    about = record["description"] or record["display_name"].removeprefix(record["key"])
    if limits:
        about += f" ({', '.join(limits)})"
    shown = value if is_alone else _shortened(value)
    default = _shortened(to_text(record["default"]))
    return [record["key"], shown, record["type"], default, record["origin"], about]


def _shortened(text: str) -> str:
    return text if len(text) <= _LONGEST_CELL else f"{text[: _LONGEST_CELL - 1]}…"
