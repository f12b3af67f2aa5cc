"""What a plugin declares of a setting, and which values fit that."""

import math
import re
import unicodedata
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from msgspec import Struct

from hmapdev.runtime import codec

_FLAGS = dict.fromkeys(("true", "1", "yes", "on"), True) | dict.fromkeys(
    ("false", "0", "no", "off"), False
)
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
        expected, convert = _KINDS.get(self.kind, ("", _as_given))
        try:
            value = convert(given)
        except (ValueError, LookupError, RecursionError):
            raise ValueError(f"must be {expected}") from None
        options = [codec.as_text(option) for option in self.options]
        if options and self.kind != "list" and codec.as_text(value) not in options:
            raise ValueError(f"must be one of {', '.join(options)}")
        if self.kind in ("int", "float"):
            if self.min is not None and value < self.min:
                raise ValueError(f"must be at least {self.min:.15g}")
            if self.max is not None and value > self.max:
                raise ValueError(f"must be at most {self.max:.15g}")
        return value

    def as_text(self, value: Any) -> str:
        """A setting that is declared as text holds a list with commas between its items."""
        if isinstance(value, list) and self.kind == "string":
            items = [codec.as_text(item) for item in value]
            if not any("," in item for item in items):
                return ",".join(items)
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


def _as_given(given: Any) -> Any:
    return given


def _typed(given: Any) -> str:
    """Text as a person typed it, perhaps on a Chinese keyboard."""
    return unicodedata.normalize("NFKC", codec.as_text(given)).strip()


def _integer(given: Any) -> int:
    return int(re.sub(r"\.0*$", "", _typed(given)))


def _number(given: Any) -> float:
    number = float(_typed(given))
    if not math.isfinite(number):
        raise ValueError(given)
    return number


def _flag(given: Any) -> bool:
    return _FLAGS[_typed(given).lower()]


def _duration(given: Any) -> str:
    if not _DURATION.fullmatch(_typed(given)):
        raise ValueError(given)
    return _typed(given)


def _json(given: Any) -> Any:
    return codec.loads(given) if isinstance(given, str) else given


def _items(given: Any) -> list[Any]:
    if isinstance(given, dict):
        raise ValueError(given)
    text = codec.as_text(given).strip()
    if text.startswith("["):
        return list(codec.loads(text))
    return [item.strip() for item in re.split(r"[,，\n]", text) if item.strip()]


_KINDS: dict[str, tuple[str, Callable[[Any], Any]]] = {
    "int": ("a whole number", _integer),
    "float": ("a number", _number),
    "bool": ("true or false", _flag),
    "duration": ("a duration such as 90s or 1h30m", _duration),
    "json": ("JSON", _json),
    "list": ("a list, with commas or as JSON", _items),
}
