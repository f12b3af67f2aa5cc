"""Settings as text, which is all that the kernel's tables hold.

The kernel would store any other JSON value in Go's own notation, from which a list cannot be
read back. So values are always sent as text.
"""

import math
import re
from collections.abc import Callable
from typing import Any

from homeagent.wire import frames

# The names of types in a definition's `x_type`. Any other value is `json`.
KINDS = {str: "string", int: "int", float: "float", bool: "bool", list: "list", dict: "object"}
# What the kernel stores for a null.
NULL = "<nil>"

_TRUE, _FALSE = ("true", "1", "yes", "on"), ("false", "0", "no", "off")
_DURATION = re.compile(r"0|(\d+(\.\d+)?(ns|us|µs|ms|s|m|h))+")


def to_text(value: Any) -> str:
    """A list is written with commas if it can be read back so, and like the rest as JSON if not."""
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        joined = ",".join(value)
        if not joined.lstrip().startswith("[") and _items(joined) == value:
            return joined
    return to_json(value)


def to_json(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return frames.dumps(value).decode()


def from_text(text: str, kind: str) -> Any:
    """Raises ValueError, whose message is what was expected."""
    read, expected = READERS.get(kind, (str, "text"))
    try:
        return read(text)
    except (ValueError, RecursionError):
        raise ValueError(expected) from None


def guess(text: str) -> Any:
    """The value of a setting that has no declared type: JSON if it is that, and else the text."""
    try:
        value = _json(text)
    except (ValueError, RecursionError):
        return None if text == NULL else text
    return int(value) if isinstance(value, float) and "e+" in text and value.is_integer() else value


def go_number(value: float) -> str:
    """A finite number as Go prints it."""
    from decimal import Decimal

    number = Decimal(repr(float(value))).normalize()
    exponent = number.adjusted()
    return f"{number:f}" if -4 <= exponent < 6 else f"{number.scaleb(-exponent):f}e{exponent:+03}"


def _json(text: str) -> Any:
    value = frames.loads(text.encode())
    frames.dumps(value)  # Refuses NaN and what is too large for a float.
    return value


def _number(text: str) -> float:
    number = float(text)
    if not math.isfinite(number):
        raise ValueError(text)
    return number


def _integer(text: str) -> int:
    try:
        return int(text)
    except ValueError:
        # The WebUI sends a JSON number, which the kernel stores as `2.198972886e+09`.
        number = _number(text)
        if not number.is_integer():
            raise
        return int(number)


def _flag(text: str) -> bool:
    word = text.strip().lower()
    if word not in _TRUE + _FALSE:
        raise ValueError(text)
    return word in _TRUE


def _duration(text: str) -> str:
    if not _DURATION.fullmatch(text):
        raise ValueError(text)
    return text


def _items(text: str) -> list[Any]:
    text = text.strip()
    if text.startswith("[") and isinstance(listed := guess(text), list):
        return listed
    # Ids are split however people separate them, which would break up other text.
    if re.fullmatch(r"\[?[\d\s,，、;；]*\]?", text):
        ids = re.findall(r"\d+", text)
        return ["".join(str(int(digit)) for digit in each) for each in ids]
    if re.fullmatch(r'\[\s*(\{.*|".*\])', text, re.DOTALL):
        raise ValueError(text)  # It was meant as JSON.
    items = (item.strip() for item in re.split(r"[,，、\n]", text))
    return [item for item in items if item]


def _object(text: str) -> Any:
    if not isinstance(value := _json(text), dict):
        raise ValueError(text)
    return value


# Any other type is text.
READERS: dict[str, tuple[Callable[[str], Any], str]] = {
    "int": (_integer, "a whole number"),
    "float": (_number, "a number"),
    "bool": (_flag, "true or false"),
    "duration": (_duration, "a duration such as 90s or 1h30m"),
    "list": (_items, "a list, with commas or as JSON"),
    "object": (_object, "a JSON object"),
    "json": (_json, "JSON"),
}
