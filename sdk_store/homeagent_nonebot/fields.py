"""The fields of a config model, of pydantic 1 or 2, each as the definition of a setting."""

import json
from collections.abc import Iterator
from datetime import timedelta
from enum import Enum
from pathlib import PurePath
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from nonebot.compat import PydanticUndefined, model_dump, model_fields
from pydantic import BaseModel, SecretStr

from homeagent.wire.settings.definition import Definition
from homeagent.wire.settings.text import KINDS

_KINDS = KINDS | {set: "list", frozenset: "list", tuple: "list", BaseModel: "object"}
_KINDS |= {PurePath: "string", SecretStr: "string"}


def definitions_of(
    model: type[BaseModel], category: str = "", prefix: str = ""
) -> Iterator[Definition]:
    for field in model_fields(model):
        info, annotation = field.field_info, _bare(field.annotation)
        key, default = prefix + (info.alias or field.name).lower(), field.get_default()
        if BaseModel in getattr(field.annotation, "__mro__", ()):
            yield from definitions_of(annotation, category, f"{key}.")
            continue
        definition = Definition(
            key,
            None if default is PydanticUndefined else plain(default),
            description=info.description or "",
            category=category,
            secret=annotation is SecretStr,
            x_type=_kind(annotation) or "json",
        )
        if get_origin(annotation) is Literal:
            definition.options = plain(get_args(annotation))
            definition.x_type = KINDS.get(type(definition.options[0]), "json")
        elif definition.x_type == "list" and len(items := get_args(annotation)) == 1:
            definition.x_items = _kind(items[0])
        elif definition.x_type == "json" and isinstance(definition.default, str | NoneType):
            definition.x_type = "string"  # Such as an address, which the model makes from text.
        yield definition


def plain(value: Any) -> Any:
    return json.loads(json.dumps(value, default=_simpler, skipkeys=True), parse_constant=str)


def _simpler(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    if isinstance(value, BaseModel):
        return model_dump(value)
    if isinstance(value, timedelta):
        return value.total_seconds()
    return value.value if isinstance(value, Enum) else str(value)


def _bare(annotation: Any) -> Any:
    """Without `Annotated` and `Optional`."""
    origin, inner = get_origin(annotation), get_args(annotation)
    choices = [each for each in inner if each is not NoneType]
    is_optional = origin in (Union, UnionType) and len(choices) == 1
    return _bare(choices[0]) if origin is Annotated or is_optional else annotation


def _kind(annotation: Any) -> str:
    bases = getattr(get_origin(annotation) or annotation, "__mro__", ())
    return next((_KINDS[base] for base in bases if base in _KINDS), "")
