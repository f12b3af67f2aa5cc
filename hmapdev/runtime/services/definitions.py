"""What a plugin declares of a setting, and which values fit that."""

import re
from decimal import Decimal
from typing import Any, cast

from msgspec import Struct

from hmapdev.runtime import codec
from homeagent.wire.settings import Kind, from_text, to_text

TEXT_KINDS = ("string", "password", "text", "select")

_DURATION = re.compile(r"0|(\d+(\.\d+)?(ns|us|µs|ms|s|m|h))+")


class Definition(Struct, omit_defaults=True):
    """The protocol's record. The kernel ignores the `x_` keys."""

    key: str
    default: Any = None
    type: str = "string"
    display_name: str = ""
    description: str = ""
    category: str = ""
    options: list[Any] = []
    min: float | None = None
    max: float | None = None
    required: bool = False
    secret: bool = False
    # The type, where the kernel has no name for it.
    x_type: str = ""
    # Whether the plugin also reads keys that it does not declare.
    x_open: bool = False
    # The value in a file of the plugin's own, and that file's name.
    x_value: Any = None
    x_origin: str = ""

    def __post_init__(self) -> None:
        # Go writes 0 for a bound that was not given.
        if self.max == 0 and self.min is not None and self.min >= 0:
            self.max = None
            self.min = self.min or None

    @property
    def kind(self) -> str:
        return self.x_type or self.type

    @property
    def is_secret(self) -> bool:
        return self.secret or self.type == "password"

    def read(self, given: Any) -> Any:
        """The value in the declared type. A `ValueError` says what it must be."""
        try:
            value = _converted(given, self.kind)
        except ValueError as expected:
            raise ValueError(f"must be {expected}") from None
        options = [to_text(option) for option in self.options]
        chosen = value if self.kind == "list" else [value]
        if options and not all(to_text(each) in options for each in chosen):
            raise ValueError(f"must be one of {', '.join(options)}")
        if self.kind in ("int", "float"):
            if self.min is not None and value < self.min:
                raise ValueError(f"must be at least {self.min:.15g}")
            if self.max is not None and value > self.max:
                raise ValueError(f"must be at most {self.max:.15g}")
        return value

    def as_text(self, value: Any) -> str:
        """A setting that is declared as text holds a list with commas between its items."""
        if not isinstance(value, list):
            return to_text(value)
        is_flat = not any(isinstance(item, dict | list) for item in value)
        if is_flat and self.kind in TEXT_KINDS:
            return to_text([to_text(item) for item in value])
        return codec.as_text(value)


def go_text(value: Any) -> str:
    """What the kernel stores for a JSON value: the text that Go prints for it."""
    match value:
        case None:
            return "<nil>"
        case bool():
            return str(value).lower()
        case int() | float():
            number = Decimal(repr(float(value))).normalize()
            exponent = number.adjusted()
            if -4 <= exponent < 6:
                return f"{number:f}"
            return f"{number.scaleb(-exponent):f}e{exponent:+03}"
        case list():
            return "[" + " ".join(map(go_text, value)) + "]"
        case dict():
            return "map[" + " ".join(f"{key}:{go_text(value[key])}" for key in sorted(value)) + "]"
    return str(value)


def _converted(given: Any, kind: str) -> Any:
    text = codec.as_text(given)
    if kind == "duration" and not _DURATION.fullmatch(text):
        raise ValueError("a duration such as 90s or 1h30m")
    if kind == "json":
        try:
            return codec.loads(text)
        except (ValueError, RecursionError):
            raise ValueError("JSON") from None
    if kind == "list" and isinstance(given, list):
        return given
    if kind in ("int", "float", "bool", "list", "object"):
        return from_text(text, cast(Kind, kind))
    return given
