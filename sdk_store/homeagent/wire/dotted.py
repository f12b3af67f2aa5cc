"""Values in nested objects, by a key such as `api.key` or by its path, `["api", "key"]`."""

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from typing import Any

from homeagent.wire.frames import Json


def path_of(key: str) -> list[str]:
    if not all(path := key.split(".")):
        raise ValueError(f"{key!r} is not a dotted path")
    return path


def is_within(key: str, section: str) -> bool:
    """A key is also within itself."""
    return f"{key}.".startswith(f"{section}.")


def at(document: Any, path: Sequence[str]) -> Any:
    for name in path:
        document = document.get(name) if isinstance(document, Mapping) else None
    return document


def look_up(document: Mapping[str, Any], key: str) -> Any:
    """A copy of the value, or None."""
    return deepcopy(at(document, path_of(key)))


def put(document: Json, path: Sequence[str], value: Any) -> None:
    """Put in a copy of the value. What is in the way, and not an object, is replaced."""
    for name in path[:-1]:
        if not isinstance(document.get(name), dict):
            document[name] = {}
        document = document[name]
    document[path[-1]] = deepcopy(value)


def remove(document: Json, path: Sequence[str]) -> None:
    if isinstance(holder := at(document, path[:-1]), dict):
        holder.pop(path[-1], None)


def write(document: Json, path: Sequence[str], value: Any) -> None:
    """Change a value in a file, where its key may also be written with dots. None removes it."""
    if len(path) > 1:
        document.pop(".".join(path), None)
    if value is None:
        remove(document, path)
    else:
        put(document, path, value)


def leaves(value: Any, path: Sequence[str] = ()) -> Iterator[tuple[Sequence[str], Any]]:
    """All that is not an object with something in it, each with its path."""
    if isinstance(value, dict) and value:
        for name, item in value.items():
            yield from leaves(item, (*path, name))
    elif path:
        yield path, value
