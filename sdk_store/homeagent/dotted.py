"""Values in nested objects, by a path such as `api.key`."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any

from homeagent.wire.frames import Json


def keys(path: str) -> list[str]:
    if not all(parts := path.split(".")):
        raise ValueError(f"{path!r} is not a dotted path")
    return parts


def look_up(document: Mapping[str, Any], path: str) -> Any:
    """A copy of the value, or None."""
    value: Any = document
    for key in keys(path):
        value = value.get(key) if isinstance(value, Mapping) else None
    return deepcopy(value)


def with_value(document: Any, path: list[str], value: Any) -> Json:
    """A copy with `value` at the path, or with nothing there if it is None."""
    changed = dict(document) if isinstance(document, dict) else {}
    first, *rest = path
    if value is not None:
        changed[first] = with_value(changed.get(first), rest, value) if rest else value
    elif not rest:
        changed.pop(first, None)
    elif isinstance(changed.get(first), dict):
        changed[first] = with_value(changed[first], rest, None)
    return changed
