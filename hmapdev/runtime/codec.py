"""JSON on the runtime's side, where a fast library is at hand."""

import json
from typing import Any, TypeVar

import msgspec

from hmapdev.runtime.errors import CallError

Typed = TypeVar("Typed")

dumps = msgspec.json.Encoder().encode
loads = msgspec.json.Decoder().decode


def loads_event(data: bytes | str) -> Any:
    """QQ cuts long names in the middle of an emoji. Such a half becomes a question mark."""
    try:
        return loads(data)
    except msgspec.DecodeError:
        return loads(json.dumps(json.loads(data), ensure_ascii=False).encode(errors="replace"))


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else dumps(value).decode()


def checked(value: Any, kind: type[Typed], what: str) -> Typed:
    """Validate a value that came from a plugin or the network."""
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        raise CallError(f"{what}: {error}") from None
