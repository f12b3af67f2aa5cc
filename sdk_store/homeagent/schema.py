"""Turn type hints into a JSON Schema, and into a check of values against it."""

import enum
import inspect
import types
import typing
from collections import abc
from collections.abc import Callable
from typing import Annotated, Any, Literal, NamedTuple

from homeagent.errors import PluginError
from homeagent.wire.frames import Json, dumps, shortened


class Shape(NamedTuple):
    schema: Json
    # Takes a JSON value and its path, for errors. Gives the value that the handler receives.
    convert: Callable[[Any, str], Any]


class Field(NamedTuple):
    hint: Any
    required: bool
    description: str = ""
    default: Any = None


_SCALARS: dict[Any, str] = {
    str: "string",
    int: "integer",
    float: "number",
    bool: "boolean",
    type(None): "null",
}


def parameters_of(
    function: Callable[..., Any], descriptions: dict[str, str], hidden: abc.Container[str] = ()
) -> Shape:
    """The shape of a function's keyword arguments, less those that the caller fills in itself."""
    hints = typing.get_type_hints(function, include_extras=True)
    fields, open_ended = {}, False
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            open_ended = True
        elif parameter.kind in (parameter.VAR_POSITIONAL, parameter.POSITIONAL_ONLY):
            raise TypeError(f"a tool's arguments are passed by name, so {name} cannot be one")
        elif name not in hidden:
            required = parameter.default is parameter.empty
            default = None if required else parameter.default
            fields[name] = Field(
                hints.get(name, Any), required, descriptions.get(name, ""), default
            )
    try:
        return _record(fields, open_ended=open_ended)
    except RecursionError:
        raise TypeError("an argument's type contains itself; use dict for that part") from None


def shape_of(hint: Any) -> Shape:
    origin, arguments = typing.get_origin(hint) or hint, typing.get_args(hint)
    if hint in (Any, object):
        return Shape({}, lambda value, _: value)
    if origin is Annotated:
        inner = shape_of(arguments[0])
        notes = [{"description": note} for note in arguments[1:] if isinstance(note, str)]
        return inner._replace(schema=inner.schema | (notes[0] if notes else {}))
    if origin in _SCALARS:
        return _scalar(origin)
    if origin is Literal:
        return _choice([(value, value) for value in arguments])
    if origin in (typing.Union, types.UnionType):
        return _union([shape_of(member) for member in arguments])
    if origin in (list, abc.Sequence):
        return _array(shape_of(arguments[0] if arguments else Any))
    if origin in (dict, abc.Mapping):
        return _mapping(shape_of(arguments[1] if arguments else Any))
    return _class(hint)


def _class(hint: Any) -> Shape:
    if type(hint).__name__ == "TypeAliasType":
        return shape_of(hint.__value__)
    if isinstance(hint, enum.EnumMeta):
        members: list[enum.Enum] = list(hint)
        return _choice([(member.value, member) for member in members])
    if typing.is_typeddict(hint):
        hints = typing.get_type_hints(hint).items()
        # Postponed annotations hide these two marks from `__required_keys__`.
        marked = typing.get_type_hints(hint, include_extras=True).items()
        marks = {name: getattr(typing.get_origin(kind), "_name", "") for name, kind in marked}
        required = {name for name in hint.__required_keys__ if marks[name] != "NotRequired"}
        required |= {name for name in marks if marks[name] == "Required"}
        return _record({name: Field(kind, name in required) for name, kind in hints})
    if hasattr(hint, "__dataclass_fields__"):
        hints = typing.get_type_hints(hint, include_extras=True).items()
        taken = inspect.signature(hint).parameters
        required = {name for name, item in taken.items() if item.default is item.empty}
        record = _record(
            {name: Field(kind, name in required) for name, kind in hints if name in taken}
        )
        return Shape(record.schema, lambda value, path: hint(**record.convert(value, path)))
    raise TypeError(
        f"{hint!r} has no JSON form. Use str, int, float, bool, list, dict, Literal, "
        "an Enum, a TypedDict, a dataclass or a union of those."
    )


def _mismatch(path: str, expected: str, value: Any) -> PluginError:
    shown = shortened(dumps(value).decode(), 60)
    return PluginError(f"{path or 'the arguments'}: expected {expected}, got {shown}")


def _scalar(kind: type) -> Shape:
    def convert(value: Any, path: str) -> Any:
        if type(value) is kind:
            return value
        # JSON has one kind of number.
        if kind in (int, float) and type(value) in (int, float) and kind(value) == value:
            return kind(value)
        raise _mismatch(path, _SCALARS[kind], value)

    return Shape({"type": _SCALARS[kind]}, convert)


def _choice(options: list[tuple[Any, Any]]) -> Shape:
    allowed = [raw for raw, _ in options]

    def convert(value: Any, path: str) -> Any:
        for raw, meant in options:
            if raw == value and isinstance(raw, bool) == isinstance(value, bool):
                return meant
        raise _mismatch(path, f"one of {dumps(allowed).decode()}", value)

    kinds = {_SCALARS[type(raw)] for raw in allowed}
    return Shape(({"type": kinds.pop()} if len(kinds) == 1 else {}) | {"enum": allowed}, convert)


def _union(members: list[Shape]) -> Shape:
    def convert(value: Any, path: str) -> Any:
        problems = []
        for member in members:
            try:
                return member.convert(value, path)
            except PluginError as problem:
                problems.append(str(problem))
        raise PluginError("; or ".join(problems))

    return Shape({"anyOf": [member.schema for member in members]}, convert)


def _array(item: Shape) -> Shape:
    def convert(value: Any, path: str) -> Any:
        if type(value) is not list:
            raise _mismatch(path, "array", value)
        return [item.convert(each, f"{path}[{index}]") for index, each in enumerate(value)]

    return Shape({"type": "array", "items": item.schema}, convert)


def _mapping(item: Shape) -> Shape:
    def convert(value: Any, path: str) -> Any:
        if type(value) is not dict:
            raise _mismatch(path, "object", value)
        return {key: item.convert(each, f"{path}.{key}") for key, each in value.items()}

    return Shape({"type": "object", "additionalProperties": item.schema or True}, convert)


def _record(fields: dict[str, Field], *, open_ended: bool = False) -> Shape:
    shapes = {name: shape_of(field.hint) for name, field in fields.items()}
    required = [name for name, field in fields.items() if field.required]
    plain = {name: field.hint for name, field in fields.items() if field.hint in tuple(_SCALARS)}

    def convert(value: Any, path: str) -> Any:
        if type(value) is not dict:
            raise _mismatch(path, "object", value)
        prefix = f"{path}." if path else ""
        converted = {}
        for name, each in value.items():
            if type(each) is plain.get(name):
                converted[name] = each
            elif name in shapes:
                converted[name] = shapes[name].convert(each, prefix + name)
            elif open_ended:
                converted[name] = each
            else:
                known = ", ".join(shapes) or "none"
                raise PluginError(f"{prefix}{name}: unknown argument (known: {known})")
        for name in required:
            if name not in value:
                raise PluginError(f"{prefix}{name}: required, but missing")
        return converted

    properties = {name: _described(shapes[name].schema, field) for name, field in fields.items()}
    schema: Json = {"type": "object", "properties": properties}
    return Shape(schema | ({"required": required} if required else {}), convert)


def _described(schema: Json, field: Field) -> Json:
    default = field.default.value if isinstance(field.default, enum.Enum) else field.default
    described = schema | ({"description": field.description} if field.description else {})
    return described | ({"default": default} if isinstance(default, str | int | float) else {})
