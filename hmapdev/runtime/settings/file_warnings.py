"""What in `config.json` and `secrets.json` is valid but does nothing, and what was meant."""

from collections.abc import Collection, Iterator
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from msgspec import inspect

from hmapdev.base.documents import parse_json
from hmapdev.runtime.config import Config, Execution, Secrets
from hmapdev.runtime.home import Home


def config_warnings(home: Home, installed: Collection[str]) -> list[str]:
    """Call it once both files are known to be valid."""
    kinds = {home.config_file: Config, home.secrets_file: Secrets}
    shapes = {path: inspect.type_info(kind) for path, kind in kinds.items()}
    warnings = []
    for path, other in (home.config_file, home.secrets_file), (home.secrets_file, home.config_file):
        document = _document(path)
        for place, known in _unknown_keys(document, shapes[path], ()):
            if _has(shapes[other], place):
                advice = f"; it belongs in {other.name}"
            else:
                advice = nearest(place[-1], known)
            warnings.append(f"{path.name}: {'.'.join(place)} does nothing{advice}")
        for key, name in _plugin_names(document):
            if name not in installed:
                problem = f"{key} names {name}, which is not installed"
                warnings.append(f"{path.name}: {problem}{nearest(name, installed)}")
    return warnings


def _document(path: Path) -> Any:
    return parse_json(path.read_bytes(), path) if path.exists() else {}


def _unknown_keys(
    value: Any, shape: inspect.Type, place: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], Collection[str]]]:
    """The place of each, with the keys that are known there."""
    if not isinstance(value, dict):
        return
    if place[:2] == ("plugin_execution", "overrides") and len(place) == 3:
        shape = inspect.type_info(Execution)
    for key, item in value.items():
        if inner := _inside(shape, key):
            yield from _unknown_keys(item, inner, (*place, key))
        elif isinstance(shape, inspect.StructType) and not key.startswith(("_", "$", "//")):
            yield (*place, key), [field.name for field in shape.fields]


def _inside(shape: inspect.Type, key: str) -> inspect.Type | None:
    if isinstance(shape, inspect.DictType):
        return shape.value_type
    if isinstance(shape, inspect.StructType):
        return next((field.type for field in shape.fields if field.name == key), None)
    return None


def _has(shape: inspect.Type, place: tuple[str, ...]) -> bool:
    inner = _inside(shape, place[0])
    return inner is not None and (len(place) == 1 or _has(inner, place[1:]))


def _plugin_names(document: Any) -> Iterator[tuple[str, str]]:
    for name, value in (document.get("plugins") or {}).items():
        if isinstance(value, dict):  # Anything else is a choice that concerns all plugins.
            yield "plugins", name
    for key in ("disabled_plugins", "sandbox", "grants"):
        if isinstance(document.get(key), list | dict):
            yield from ((key, str(name)) for name in document[key])


def nearest(word: str, known: Collection[str]) -> str:
    """The end of a sentence that suggests one of `known`, if any is near."""
    # People leave out the section, as in `city` for `weather.city`.
    near = [each for each in known if each.endswith(f".{word}")] or get_close_matches(
        word, known, n=1
    )
    return f"; did you mean {near[0]}?" if near else ""
