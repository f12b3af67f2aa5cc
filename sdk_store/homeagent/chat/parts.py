"""What a message is made of."""

import base64
import os
from collections.abc import Coroutine, Sequence
from typing import Any, NoReturn

from homeagent.onebot import inline, messages
from homeagent.wire.extensions import Id, Segments
from homeagent.wire.frames import Json, shortened

# Text is always sent as text, whatever codes it holds. Anything else is a OneBot segment.
Part = str | Json
Reply = Part | Sequence["Reply"] | None


class _Segment(dict[str, Any]):
    def __format__(self, _: str) -> NoReturn:
        # Otherwise the chat would be sent this dict as text, with a picture's bytes in it.
        raise TypeError('a segment cannot be part of a string; write [mention(user_id), " hello"]')


def segment(kind: str, /, **data: Any) -> Json:
    """Any OneBot segment."""
    return _Segment(messages.segment(kind, **data))


def image(source: "bytes | os.PathLike[str] | str") -> Json:
    """A picture from its bytes, its `Path`, or its http or https address.

    A string is never a file's name, so one from a user or a feed cannot post a local file.
    """
    if isinstance(source, str):
        if not source.lower().startswith(("http://", "https://")):
            problem = "is not an http address; for a file, pass a Path"
            raise ValueError(f"{shortened(source)!r} {problem}")
        return segment("image", file=source)
    if isinstance(source, os.PathLike):
        with open(source, "rb") as file:
            source = file.read()
    return segment("image", file=inline.PREFIX + base64.b64encode(source).decode())


def mention(user_id: Id) -> Json:
    return segment("at", qq=str(user_id))


def quote(message_id: Id) -> Json:
    return segment("reply", id=str(message_id))


def flattened(*replies: Reply) -> Segments:
    segments = []
    for reply in replies:
        if isinstance(reply, list | tuple):
            segments += flattened(*reply)
        elif isinstance(reply, dict) and "type" in reply:
            segments.append(dict(reply))
        elif isinstance(reply, Coroutine):
            raise TypeError(f"{getattr(reply, '__qualname__', 'a call')} needs an await before it")
        elif not isinstance(reply, str | None):
            raise TypeError(
                f"a message is made of text and segments such as image(...), "
                f"not of {type(reply).__name__}"
            )
        elif reply:
            segments.append(messages.text(reply))
    # QQ shows a quote only if it comes first.
    return sorted(segments, key=lambda segment: segment["type"] != "reply")
