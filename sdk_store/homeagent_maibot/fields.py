"""The fields of a plugin's config, each as the definition of a setting."""

from collections.abc import Iterator
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from homeagent.wire.frames import Json
from homeagent.wire.settings.definition import Definition
from homeagent.wire.settings.resolver import is_secret_name
from homeagent.wire.settings.text import KINDS
from homeagent_maibot.host import plain

# The host honours this one even if the plugin's model lacks it.
ENABLED = Definition("plugin.enabled", True, description="Whether the plugin runs", x_type="bool")

_BOUNDS = {"ge": "min", "le": "max", "gt": "x_above", "lt": "x_below", "multiple_of": "step"}


def fields_of(model: Any, values: Json, prefix: str = "") -> Iterator[Definition]:
    """`model` is the pydantic class that describes `values`, if there is one."""
    described = getattr(model, "model_fields", {})
    for name, value in values.items():
        info = described.get(name)
        annotation = info.annotation if info else None
        if "." in name or not name:
            continue
        if isinstance(value, dict) and (not info or hasattr(annotation, "model_fields")):
            yield from fields_of(annotation, value, f"{prefix}{name}.")
            continue
        field = Definition.like(prefix + name, value)
        field.category = prefix and (getattr(model, "__ui_label__", "") or prefix.rstrip("."))
        if info:
            field.default = value
            _describe(field, info)
        yield field


def _describe(field: Definition, info: Any) -> None:
    annotation = info.annotation
    if get_origin(annotation) in (Union, UnionType):
        choices = [each for each in get_args(annotation) if each is not NoneType]
        if len(choices) == 1 or (field.default is None and str in choices):
            annotation = str if str in choices else choices[0]
    inner = get_args(annotation)
    field.x_type = _kind(annotation) or field.x_type
    if field.x_type == "list":
        annotation = inner[0] if len(inner) == 1 else None
        field.x_items = _kind(annotation)
    if get_origin(annotation) is Literal:
        field.options = plain(get_args(annotation))
    extra = _extra(info)
    field.description = info.description or str(extra.get("hint") or "")
    field.display_name = str(extra.get("label") or "")
    field.x_multiline = _has_widget(info, "textarea")
    field.secret = _has_widget(info, "password") or _holds_secret(info.annotation)
    for rule in info.metadata:
        for pydantics, ours in _BOUNDS.items():
            if isinstance(getattr(rule, pydantics, None), int | float):
                setattr(field, ours, getattr(rule, pydantics))


def _extra(info: Any) -> Json:
    return info.json_schema_extra if isinstance(info.json_schema_extra, dict) else {}


def _has_widget(info: Any, widget: str) -> bool:
    return widget in (_extra(info).get("input_type"), _extra(info).get("x-widget"))


def _holds_secret(annotation: Any, outer: tuple[Any, ...] = ()) -> bool:
    """By the model, since a list of tables may have no item yet that would show it."""
    if annotation in outer:
        return False
    fields = getattr(annotation, "model_fields", {})
    if any(is_secret_name(name) or _has_widget(info, "password") for name, info in fields.items()):
        return True
    inner = [*get_args(annotation), *(info.annotation for info in fields.values())]
    return any(_holds_secret(each, (*outer, annotation)) for each in inner)


def _kind(annotation: Any) -> str:
    if hasattr(annotation, "model_fields"):
        return "object"
    return KINDS.get(get_origin(annotation) or annotation, "")
