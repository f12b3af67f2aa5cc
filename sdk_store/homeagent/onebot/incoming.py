"""A message event, checked and cut down to what a bot needs."""

import re
import unicodedata
from typing import Any, NamedTuple

from homeagent.onebot.messages import segments_of
from homeagent.wire.frames import Json

MAX_NAME = 32


class Message(NamedTuple):
    message_id: int
    user_id: int
    # None in a private chat.
    group_id: int | None
    # The group card, else the nickname. The sender chooses both.
    sender: str
    time: int
    segments: list[Json]

    @classmethod
    def of(cls, event: Json) -> "Message":
        """Raises ValueError if the event is malformed."""
        sender = event["sender"] if isinstance(event.get("sender"), dict) else {}
        # A temporary private chat also names the group that it was opened from.
        in_group = event.get("message_type") == "group"
        return cls(
            number(event.get("message_id")),
            number(event.get("user_id")),
            number(event.get("group_id")) if in_group else None,
            str(sender.get("card") or "").strip() or str(sender.get("nickname") or ""),
            number(event.get("time") or 0),
            segments_of(event.get("message")),
        )


def number(value: Any) -> int:
    """An id, which may come as a number or a string. Raises ValueError for anything else."""
    if not (digits := re.fullmatch(r"(-?[0-9]{1,18})(?:\.0)?", str(value).strip())):
        raise ValueError("an id is a whole number")
    return int(digits[1])


def quoted(name: str) -> str:
    """A name for a prompt: short, on one line, in quotes, with no quote or bracket of its own."""
    folded = unicodedata.normalize("NFKC", name[:MAX_NAME])[:MAX_NAME]
    return f'"{"".join(c if _is_harmless(c) else " " for c in folded).strip()}"'


def _is_harmless(character: str) -> bool:
    is_paired = unicodedata.category(character) in ("Ps", "Pe", "Pi", "Pf")
    return character.isprintable() and not is_paired and character not in "\"'`\\<>|"
