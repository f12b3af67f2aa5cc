"""Read plugin.json, reporting every wrong field and carrying on without it."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from hmapdev.project.manifest import read_object
from hmapdev.project.problems import Report
from hmapdev.project.xiaoqing.model import FILE, Plugin

Model = TypeVar("Model", bound=msgspec.Struct)

UNKNOWN_KEY = "manifest-key"


def read_plugin(root: Path, report: Report) -> Plugin:
    values = _usable(read_object(root, FILE), Plugin, "", report)
    values.setdefault("name", "unnamed")
    return Plugin(**values)


def read_each(
    items: Iterable[Any], model: type[Model], field: str, report: Report
) -> Iterator[tuple[str, Model]]:
    """Each item that has all it needs, with its place in the file."""
    for index, item in enumerate(items):
        place = f"{field}[{index}]"
        if not isinstance(item, dict):
            refuse(report, place, "is not an object")
            continue
        values = _usable(item, model, f"{place}.", report)
        if all(name in values for name, info in _fields(model).items() if info.required):
            yield place, model(**values)


def refuse(report: Report, field: str, why: str, hint: str = "") -> None:
    report.error("manifest-field", why, file=FILE, field=field, hint=hint)


@cache
def _fields(model: type[msgspec.Struct]) -> dict[str, msgspec.structs.FieldInfo]:
    return {info.name: info for info in msgspec.structs.fields(model)}


def _usable(
    given: dict[str, Any], model: type[msgspec.Struct], prefix: str, report: Report
) -> dict[str, Any]:
    fields, values = _fields(model), {}
    for key, value in given.items():
        if key not in fields:
            near = get_close_matches(key, fields, n=1)
            hint = f'Did you mean "{near[0]}"?' if near else "Remove it."
            why = "unknown key, which XiaoQing refuses"
            report.warning(UNKNOWN_KEY, why, file=FILE, field=prefix + key, hint=hint)
            continue
        try:
            msgspec.json.encode(value)
            values[key] = msgspec.convert(value, fields[key].type)
        except UnicodeEncodeError:
            refuse(report, prefix + key, "holds half of a surrogate pair")
        except msgspec.ValidationError as error:
            why, _, inside = str(error).partition(" - at `$")
            why = "is not allowed" if "regex" in why else why
            refuse(report, prefix + key + inside.rstrip("`"), why, _rule(fields[key].type))
    for key, info in fields.items():
        if info.required and key not in given:
            refuse(report, prefix + key, "is missing", _rule(info.type))
    return values


def _rule(annotation: Any) -> str:
    schema = msgspec.json.schema(annotation)
    parts = (schema, schema.get("items", {}), *schema.get("anyOf", ()))
    choices = [str(choice) for part in parts for choice in part.get("enum", ())]
    rules = (part["description"] for part in parts if "description" in part)
    return f"Choose from: {', '.join(choices)}." if choices else next(rules, "")
