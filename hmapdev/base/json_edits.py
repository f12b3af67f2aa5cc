"""Change one list in a JSON file that a person wrote, and leave every other character alone."""

import json
import re
from typing import NamedTuple

_SPACE = re.compile(r"[ \t\r\n]*")
_DECODER = json.JSONDecoder()


class _Child(NamedTuple):
    """An item of a list, or a member of an object, by its places in the text."""

    key: str
    start: int
    value_start: int
    end: int


def with_item(text: str, key: str, item: object, index: int | None = None) -> str:
    """Put `item` in the top-level list `key`: in place of the one at `index`, or at the end."""
    member = _member(text, key)
    if not member:
        return _append(text, _skip(text, 0), f"{json.dumps(key)}: {_new_list(text, item)}")
    items = _children(text, member.value_start) if text[member.value_start] == "[" else []
    if not items:
        return text[: member.value_start] + _new_list(text, item) + text[member.end :]
    written = _like(text, items[-1 if index is None else index], item)
    if index is None:
        return _append(text, member.value_start, written)
    return text[: items[index].start] + written + text[items[index].end :]


def without_item(text: str, key: str, index: int) -> str:
    member = _member(text, key)
    assert member, "an index can only have come from an existing list"
    items = _children(text, member.value_start)
    if len(items) == 1:
        return text[: member.value_start] + "[]" + text[member.end :]
    if index == 0:
        return text[: items[0].start] + text[items[1].start :]
    return text[: items[index - 1].end] + text[items[index].end :]


def _new_list(text: str, item: object) -> str:
    """An object gets a line of its own, if the file's members do."""
    indented = re.match(r"\s*\{[ \t]*(\r?\n)([ \t]+)", text)
    if not indented or not isinstance(item, dict):
        return _dumps([item])
    newline, step = indented.groups()
    return f"[{newline}{step}{step}{_dumps(item)}{newline}{step}]"


def _member(text: str, key: str) -> _Child | None:
    members = _children(text, _skip(text, 0))
    return next((member for member in members if member.key.lower() == key), None)


def _skip(text: str, place: int) -> int:
    space = _SPACE.match(text, place)
    return space.end() if space else place


def _children(text: str, opening: int) -> list[_Child]:
    children = []
    place = _skip(text, opening + 1)
    while text[place] not in "]}":
        key, value_start = "", place
        if text[opening] == "{":
            key, key_end = _DECODER.raw_decode(text, place)
            value_start = _skip(text, _skip(text, key_end) + 1)
        end = _DECODER.raw_decode(text, value_start)[1]
        children.append(_Child(key, place, value_start, end))
        place = _skip(text, end)
        if text[place] == ",":
            place = _skip(text, place + 1)
    return children


def _append(text: str, opening: int, written: str) -> str:
    children = _children(text, opening)
    if not children:
        return text[: opening + 1] + written + text[_skip(text, opening + 1) :]
    last = children[-1]
    if len(children) > 1:
        separator = text[children[-2].end : last.start]
    else:
        separator = "," + (text[opening + 1 : last.start] or " ")
    return text[: last.end] + separator + written + text[last.end :]


def _like(text: str, model: _Child, item: object) -> str:
    """`item`, over several lines if `model` is."""
    breaks = re.findall(r"\r?\n[ \t]*", text[model.start : model.end])
    if not breaks:
        return _dumps(item)
    inner, outer = breaks[0], breaks[-1]
    return _dumps(item, indent=inner.removeprefix(outer).lstrip("\r\n")).replace("\n", outer)


def _dumps(value: object, indent: str | None = None) -> str:
    return json.dumps(value, ensure_ascii=False, indent=indent)
