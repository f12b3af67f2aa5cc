"""Read a message, given as segments or as the event that has them."""

from collections.abc import Mapping
from typing import Any

from homeagent.onebot import messages
from homeagent.wire.frames import Json


def iter_message_segments(source: Any) -> tuple[Json, ...]:
    message = source.get("message") if isinstance(source, Mapping) else source
    items = message if isinstance(message, list) else ()
    return tuple(item for item in items if isinstance(item, dict))


def extract_text(message: Any) -> str:
    if isinstance(message, str):
        return message
    return messages.plain_text(list(iter_message_segments(message)))


def sender_display_name(sender: Any) -> str:
    names = map(sender.get, ("card", "nickname", "name")) if isinstance(sender, Mapping) else ()
    return next((name.strip() for name in names if isinstance(name, str) and name.strip()), "")
