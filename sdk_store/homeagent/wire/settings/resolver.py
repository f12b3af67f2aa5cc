"""Which value each setting has, of what type, from where, and whether it is secret.

Nothing else decides any of these. The runtime asks here, and so do the SDK and the adapters, which
also run in a kernel that knows nothing of layers.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from homeagent.wire import dotted
from homeagent.wire.frames import Json
from homeagent.wire.settings.definition import Definition

DEFAULT = "default"
# The host's layers, each of which wins over those before it. Any other layer is a file of the
# plugin's own, which comes before them all.
CONFIG, SECRETS, STORED, OVERRIDE = HOST_LAYERS = ("config.json", "secrets.json", "stored", "--set")
# The files are merged key by key. A value in one of these replaces all that lies under its key.
ENTERED = (STORED, OVERRIDE)
REQUIRED = "is required"
EMPTY: tuple[Any, ...] = (None, "", [], {})

_DEEPEST_KEY = 32
_SECRET_NAME = re.compile(
    r"((api|access|private|secret)[_-]?keys?|(^|[._-])key|(?-i:[a-z]Key)|token|secrets?"
    r"|passw(or)?d|passphrase|cookies?|credentials?|sessdata)(\.|$)",
    re.IGNORECASE,
)

Definitions = Mapping[str, Definition]
# The values from each origin. At the top of a host's layer, a key's dots lead into sections.
Layers = Mapping[str, Json]


class Resolved(NamedTuple):
    # For a setting that is not declared, one that fits its value.
    definition: Definition
    # As it was written, or None.
    given: Any
    # In the declared type if it fits that. If none is given, the default.
    value: Any
    origin: str
    problem: str
    # The values that must never be shown: the whole or parts, from any layer.
    secrets: list[Any]

    @property
    def default(self) -> Any:
        return _read(self.definition, None, DEFAULT)[0]

    @property
    def is_secret(self) -> bool:
        return bool(self.secrets)


class Resolution(NamedTuple):
    settings: dict[str, Resolved]
    # The values that are given, as nested objects.
    document: Json


def resolve(
    layers: Layers,
    definitions: Definitions,
    marked: Collection[str] = (),
    keys: Iterable[str] | None = None,
) -> Resolution:
    """Resolve `keys`, or else all that are declared or given. `marked` keys are secret."""
    path_of = _paths(layers, definitions)
    document: Json = {}
    by_origin: dict[str, Json] = {}
    for origin, path, value in _assignments(layers, definitions, path_of):
        if origin in ENTERED or value not in (None, {}) or dotted.at(document, path) is None:
            dotted.put(document, path, value)
            dotted.put(by_origin.setdefault(origin, {}), path, value)
    filed = dotted.leaves(by_origin.get(SECRETS))
    marked = {*marked, *(".".join(path) for path, value in filed if value not in (None, {}))}
    if keys is None:
        whole = dict.fromkeys([*definitions, *layers.get(STORED, ()), *layers.get(OVERRIDE, ())])
        keys = [*definitions, *sorted({*whole, *_keys_in(document, whole)} - {*definitions})]

    settings = {}
    for key in keys:
        path, declared = path_of(key), definitions.get(key)
        given = dotted.at(document, path)
        candidates = {origin: dotted.at(layer, path) for origin, layer in by_origin.items()}
        origins = [origin for origin, value in candidates.items() if value is not None]
        origin = origins[-1] if given is not None else ""
        definition = declared or Definition.like(key, given)
        value, origin, problem = _read(declared, given, origin) if declared else (given, origin, "")
        secrets = _secrets(key, [definition.default, *candidates.values()], definitions, marked)
        settings[key] = Resolved(definition, given, value, origin, problem, list(secrets))
    for key, setting in settings.items():
        if setting.given is not None and setting.origin == DEFAULT:
            dotted.remove(document, path_of(key))
        elif setting.given is not None and key in definitions:
            dotted.put(document, path_of(key), setting.value)
    return Resolution(settings, document)


def displaced(entered: Json, definitions: Definitions, changes: Json) -> list[str]:
    """The entered keys that must go, so that what is entered last is what counts."""

    def holds(outer: str, inner: str) -> bool:
        is_plain = outer in definitions and definitions[outer].kind != "object"
        return dotted.is_within(inner, outer) and not is_plain

    return [
        old
        for old, value in entered.items()
        for new in changes
        if holds(new, old)
        or (holds(old, new) and changes[new] is not None and not isinstance(value, dict))
    ]


def is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name))


def _paths(layers: Layers, definitions: Definitions) -> Callable[[str], Sequence[str]]:
    """The kernel's keys are flat, so `proxy.url` may stand beside a `proxy` that is no section."""
    sections = {key for key, item in definitions.items() if item.kind in ("object", "json")}
    plain = definitions.keys() - sections
    beside = {
        key
        for layer in layers.values()
        for key in layer
        if any(not isinstance(layer.get(outer), dict | None) for outer in sections_of(key))
    }

    def path_of(key: str) -> Sequence[str]:
        path = key.split(".", _DEEPEST_KEY)
        is_flat = key in beside or not all(path) or not plain.isdisjoint(sections_of(key))
        return [key] if is_flat else path

    return path_of


def _assignments(
    layers: Layers, definitions: Definitions, path_of: Callable[[str], Sequence[str]]
) -> Iterator[tuple[str, Sequence[str], Any]]:
    """Each value with its origin and its path, weakest first."""
    for key, definition in definitions.items():
        if definition.x_value is not None:
            yield definition.x_origin, path_of(key), definition.x_value
    for origin in layers.keys() - HOST_LAYERS:
        yield from ((origin, path, value) for path, value in dotted.leaves(layers[origin]))
    for origin in HOST_LAYERS:
        layer = layers.get(origin, {})
        for key in sorted(layer, key=lambda key: key.count(".")):
            if origin in ENTERED:
                yield origin, path_of(key), layer[key]
                continue
            for path, value in dotted.leaves(layer[key], path_of(key)):
                # Further in, a dot is part of a name, such as a host's, unless it spells a setting.
                spelt = ".".join(path)
                yield origin, path_of(spelt) if spelt in definitions else path, value


def _keys_in(section: Json, whole: Collection[str], prefix: str = "") -> Iterator[str]:
    """An object is one setting if it was declared or entered whole, or no key names its parts."""
    for name, value in section.items():
        key = prefix + name
        is_section = isinstance(value, dict) and all(part and "." not in part for part in value)
        if is_section and value and key not in whole:
            yield from _keys_in(value, whole, f"{key}.")
        else:
            yield key


def _read(definition: Definition, given: Any, origin: str) -> tuple[Any, str, str]:
    """A declared setting's value, origin and problem."""
    if definition.is_blank(given):
        given, origin = definition.default, DEFAULT
    value, problem = given, ""
    # A plugin's own file is in its own types, for it to judge.
    if origin in (DEFAULT, *HOST_LAYERS) and not definition.is_blank(given):
        try:
            value = definition.read(given)
        except ValueError as error:
            problem = str(error)
    return value, origin, REQUIRED if definition.required and value in EMPTY else problem


def _secrets(key: str, value: Any, definitions: Definitions, marked: set[str]) -> Iterator[Any]:
    if _is_secret(key, definitions, marked):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _secrets(key, item, definitions, marked)
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _secrets(f"{key}.{name}", item, definitions, marked)


def _is_secret(key: str, definitions: Definitions, marked: set[str]) -> bool:
    """It or a section that holds it is marked, declared or named as a secret."""
    for each in (key, *sections_of(key)):
        declared = definitions.get(each)
        if each in marked or (declared and declared.says_secret):
            return True
    declared = definitions.get(key)
    is_public = declared and (declared.options or declared.kind in ("int", "float", "bool"))
    return not is_public and is_secret_name(key)


def sections_of(key: str) -> Iterator[str]:
    """`a` and `a.b`, for `a.b.c`."""
    return accumulate(key.split(".", _DEEPEST_KEY)[:-1], "{}.{}".format)
