"""Tools in the form that providers take. One definition that they refuse fails a whole request."""

import hashlib
import itertools
import re
from collections import defaultdict
from typing import Any

from hmapdev.runtime.agent.tools import Tool
from hmapdev.runtime.process.registrations import Offer
from homeagent.wire.frames import Json

MAX_TOOLS = 128
MAX_NAME = 64
MAX_DESCRIPTION = 8192
MAX_SCHEMA_DEPTH = 16

_JSON_TYPES = ("string", "integer", "number", "boolean", "array", "object", "null")
_PYTHON_TYPES = {
    "str": "string",
    "int": "integer",
    "float": "number",
    "bool": "boolean",
    "list": "array",
    "dict": "object",
}
_ALTERNATIVES = ("anyOf", "oneOf", "allOf")


class Menu:
    """The tools of one request."""

    def __init__(self, tools: dict[str, Tool]) -> None:
        self.tools = tools
        chosen = _fair_share(tools)
        self.left_out = [name for name in tools if name not in chosen]
        self._real_names = {public_name(name): name for name in tools if name in chosen}

    def definitions(self) -> list[Json]:
        names = self._real_names.items()
        return [_definition(public, self.tools[name].offer) for public, name in names]

    def real_name(self, public: str) -> str:
        return self._real_names.get(public, public)


def public_name(name: str) -> str:
    """The name itself if providers take it, or else one that is as close and is its own."""
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if not re.match(r"[A-Za-z_]", safe):
        safe = f"_{safe}"
    if safe == name and len(name) <= MAX_NAME:
        return name
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:8]
    return f"{safe[: MAX_NAME - len(digest) - 1]}_{digest}"


def _fair_share(tools: dict[str, Tool]) -> set[str]:
    """Plugins take turns at the places, so that one with many tools loses only its own."""
    by_plugin = defaultdict(list)
    for name, tool in tools.items():
        by_plugin[tool.plugin].append(name)
    rounds = itertools.zip_longest(*by_plugin.values())
    in_turn = [name for names in rounds for name in names if name is not None]
    return set(in_turn[:MAX_TOOLS])


def _definition(name: str, offer: Offer) -> Json:
    function = {"name": name, "description": offer.description, "parameters": offer.parameters}
    return {"type": "function", "function": function}


def mended(definitions: list[Json]) -> list[Json]:
    """The last step before a request leaves, since hooks may have changed its tools."""
    by_name: dict[str, Json] = {}
    for definition in definitions:
        function = mended_function(definition["function"])
        by_name.setdefault(
            function["name"], definition | {"type": "function", "function": function}
        )
    return list(by_name.values())[:MAX_TOOLS]


def mended_function(function: Json) -> Json:
    given = function.get("parameters")
    schema = given if isinstance(given, dict) else {}
    parameters = _schema(schema | {"type": "object"}, MAX_SCHEMA_DEPTH)
    parameters.setdefault("properties", {})
    for key in (*_ALTERNATIVES, "enum", "not"):  # OpenAI takes none of these at the top.
        parameters.pop(key, None)
    return function | {
        "name": public_name(str(function["name"])),
        "description": str(function.get("description") or "")[:MAX_DESCRIPTION],
        "parameters": parameters,
    }


def _schema(given: Any, depth: int) -> Json:
    """Mend what providers refuse, and keep every other keyword."""
    if isinstance(given, str):
        given = {"type": given}
    if not isinstance(given, dict) or not depth:
        return {}
    schema = {key: value for key, value in given.items() if value is not None}
    types = _types(schema.pop("type", []))
    if types:
        schema["type"] = types[0] if len(types) == 1 else types
    if "array" in types or "items" in schema:
        schema["items"] = _schema(schema.get("items"), depth - 1)
    if "description" in schema:
        schema["description"] = str(schema["description"])
    _mend_parts(schema, depth)
    if choices := _listed(schema.pop("enum", None)):
        schema["enum"] = choices
    required = _listed(schema.pop("required", None))
    if known := [name for name in schema.get("properties", ()) if name in required]:
        schema["required"] = known
    return schema


def _mend_parts(schema: Json, depth: int) -> None:
    if isinstance(schema.get("additionalProperties"), dict):
        schema["additionalProperties"] = _schema(schema["additionalProperties"], depth - 1)
    for key in ("properties", "$defs", "definitions"):
        named = schema.pop(key, None)
        if isinstance(named, dict):
            schema[key] = {name: _schema(item, depth - 1) for name, item in named.items()}
    for key in (*_ALTERNATIVES, "prefixItems"):
        if items := _listed(schema.pop(key, None)):
            schema[key] = [_schema(item, depth - 1) for item in items]


def _types(given: Any) -> list[str]:
    types = []
    for item in given if isinstance(given, list) else [given]:
        name = str(item).lower()
        name = _PYTHON_TYPES.get(name, name)
        if name in _JSON_TYPES and name not in types:
            types.append(name)
    return types


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []
