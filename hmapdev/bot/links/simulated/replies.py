"""An action as people and tests read it."""

from collections.abc import Callable
from pathlib import Path

from homeagent.onebot import messages
from homeagent.wire.frames import Json

_LONGEST_SHOWN_VALUE = 120


class Reply(str):
    """What the bot sent, as text."""

    # The bytes of each picture in it, except those that it gave by a URL.
    pictures: list[bytes]


def shown(action: Json, save: Callable[[Json], Path | None] = lambda _: None) -> str:
    """Text as it is, and anything else in brackets. `save` may put a picture's data in a file."""

    def part(item: Json) -> str:
        if item["type"] == "text":
            return messages.plain_text([item])
        if item["type"] == "image" and (path := save(item["data"])):
            return f"[image {path}]"
        return _bracketed(item["type"], item["data"])

    message = action["params"].get("message")
    if not isinstance(message, list):
        return _bracketed(action["action"], action["params"])
    return "".join(map(part, message))


def _bracketed(name: str, data: Json) -> str:
    values = (f"{key}={value}" for key, value in data.items())
    short = (
        v if len(v) <= _LONGEST_SHOWN_VALUE else f"{v[:_LONGEST_SHOWN_VALUE]}…" for v in values
    )
    return f"[{' '.join([name, *short])}]"


def pictures_in(message: object) -> list[Json]:
    """The data of each image segment."""
    segments = message if isinstance(message, list) else []
    return [item["data"] for item in segments if item["type"] == "image"]
