"""Hold a JSON object against a model, and find every flaw instead of only the first."""

import json
from collections.abc import Mapping
from difflib import get_close_matches
from functools import cache
from typing import Any, Literal, NamedTuple, TypeVar

import msgspec

from hmapdev.base.documents import parse_versioned
from hmapdev.base.errors import HmapError

Model = TypeVar("Model", bound=msgspec.Struct)


class Flaw(NamedTuple):
    kind: Literal["unknown", "missing", "wrong"]
    field: str
    """The key, and the way to the flaw inside its value, as in `proxies[0].target`."""
    why: str
    hint: str


class _Field(NamedTuple):
    annotation: Any
    required: bool


def validate(given: Mapping[str, object], model: type) -> tuple[dict[str, Any], list[Flaw]]:
    """The sound values, converted, and the flaws. `model` is a Struct or a NamedTuple.

    A hint comes from the `description` and the choices in the field's annotation.
    """
    fields = _fields_of(model)
    values, flaws = {}, []
    for key, value in given.items():
        if key not in fields:
            flaws.append(Flaw("unknown", key, "unknown key", _nearest(key, fields)))
            continue
        try:
            msgspec.json.encode(value)
            values[key] = msgspec.convert(value, fields[key].annotation)
        except UnicodeEncodeError:
            flaws.append(Flaw("wrong", key, "holds half of a surrogate pair", _rule(fields[key])))
        except msgspec.ValidationError as error:
            why, _, inside = str(error).removesuffix("`").rpartition(" - at `$")
            if not why:
                why, inside = str(error), ""
            if "regex" in why:
                why = f"{json.dumps(value, ensure_ascii=False)} has the wrong form"
            flaws.append(Flaw("wrong", key + inside, why, _rule(fields[key])))
    for key, field in fields.items():
        if field.required and key not in given:
            flaws.append(Flaw("missing", key, "is missing", _rule(field)))
    return values, flaws


def parse_record(data: bytes, source: object, newest: int, model: type[Model]) -> Model:
    """One of hmapdev's own files, of the format `newest` or an earlier one."""
    try:
        return msgspec.convert(parse_versioned(data, source, newest), model)
    except ValueError as error:
        raise HmapError(f"{source} is damaged: {error}") from None


def is_complete(values: Mapping[str, object], model: type) -> bool:
    return all(key in values for key, field in _fields_of(model).items() if field.required)


@cache
def _fields_of(model: Any) -> dict[str, _Field]:
    if issubclass(model, msgspec.Struct):
        return {
            each.name: _Field(each.type, each.required) for each in msgspec.structs.fields(model)
        }
    return {
        name: _Field(annotation, name not in model._field_defaults)
        for name, annotation in model.__annotations__.items()
    }


def _nearest(key: str, known: Mapping[str, _Field]) -> str:
    near = get_close_matches(key, known, n=1)
    return f'Did you mean "{near[0]}"?' if near else "Remove it."


def _rule(field: _Field) -> str:
    schema = msgspec.json.schema(field.annotation)
    parts = (schema, schema.get("items", {}), *schema.get("anyOf", ()))
    sentences = [part["description"] for part in parts if "description" in part][:1]
    if choices := [str(choice) for part in parts for choice in part.get("enum", ())]:
        sentences.append(f"Choose from: {', '.join(choices)}.")
    return " ".join(sentences)
