"""What a plugin declares of a setting, and which values fit that."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from homeagent.wire.settings.text import KINDS, READERS, from_text, to_json, to_text

_BOUNDS = (
    ("min", operator.ge, "at least"),
    ("max", operator.le, "at most"),
    ("x_above", operator.gt, "more than"),
    ("x_below", operator.lt, "less than"),
)


@dataclass
class Definition:
    """The protocol's record. The kernel ignores the `x_` keys."""

    key: str
    default: Any = None
    # It chooses a control in the WebUI, and is the value's type unless there is an `x_type`.
    type: str = "string"
    display_name: str = ""
    description: str = ""
    category: str = ""
    options: Sequence[Any] = ()
    min: float | None = None
    max: float | None = None
    step: float | None = None
    required: bool = False
    secret: bool = False
    x_type: str = ""
    # The type of a list's items.
    x_items: str = ""
    # Bounds that are themselves excluded.
    x_above: float | None = None
    x_below: float | None = None
    x_multiline: bool = False
    # Whether the plugin also reads keys that it does not declare.
    x_open: bool = False
    # Whether it answers `x.settings.check`.
    x_checked: bool = False
    # Whether the plugin takes its keys, which it declares in lower case, in capitals too.
    x_caseless: bool = False
    # Whether it sees a new value only when it starts.
    x_at_start: bool = False
    # The value in a file of the plugin's own, and that file's name.
    x_value: Any = None
    x_origin: str = ""

    @classmethod
    def like(cls, key: str, value: Any) -> "Definition":
        """For a setting that has a value, but no declared type."""
        items = {KINDS.get(type(item), "") for item in value} if isinstance(value, list) else set()
        kind = KINDS.get(type(value), "json")
        return cls(key, x_type=kind, x_items=items.pop() if len(items) == 1 else "")

    @property
    def kind(self) -> str:
        return self.x_type or self.type

    @property
    def is_text(self) -> bool:
        return self.kind not in READERS

    @property
    def says_secret(self) -> bool:
        """One of the reasons for which the resolver finds a setting secret."""
        return self.secret or self.type == "password"

    def is_blank(self, given: Any) -> bool:
        """An emptied field of a form is a value only for text and lists."""
        is_emptied = isinstance(given, str) and not given.strip()
        return given is None or (is_emptied and not self.is_text and self.kind != "list")

    def read(self, given: Any) -> Any:
        """The value in the declared type. A `ValueError` says what it must be."""
        try:
            value = self._items(given) if self.kind == "list" else _converted(given, self.kind)
        except ValueError as expected:
            raise ValueError(f"must be {expected}") from None
        options = [to_text(option) for option in self.options]
        chosen = value if self.kind == "list" else [value]
        if options and not all(to_text(each) in options for each in chosen):
            raise ValueError(f"must be one of {', '.join(options)}")
        for name, holds, words in _BOUNDS if self.kind in ("int", "float") else ():
            if (bound := getattr(self, name)) is not None and not holds(value, bound):
                raise ValueError(f"must be {words} {bound:.15g}")
        return value

    def _items(self, given: Any) -> list[Any]:
        items = given if isinstance(given, list) else from_text(to_text(given), "list")
        try:
            return [_converted(item, self.x_items) for item in items] if self.x_items else items
        except ValueError as expected:
            raise ValueError(f"a list in which each item is {expected}") from None


def _converted(given: Any, kind: str) -> Any:
    if kind == "json" and not isinstance(given, str):
        return given
    if isinstance(given, list | dict):
        # Where text is declared, the plugin may well take either.
        return from_text(to_json(given), kind) if kind in READERS else given
    return from_text(to_text(given), kind)
