"""Chat in a bot that has no QQ client: for `say`, `dev` and tests."""

import itertools
import time

from hmapdev.bot import events
from hmapdev.bot.inbox import Inbox
from hmapdev.bot.links import Links
from hmapdev.runtime.journal import Journal
from homeagent.onebot import messages
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json

BOT_ID = 10000
USER_ID = 10001

_LONGEST_SHOWN_VALUE = 120

# Plugins may store these, so they do not begin again with each run.
_message_ids = itertools.count(time.time_ns() // 1000)


def shown(action: Json) -> str:
    """An action for people to read: text as it is, and anything else in brackets."""
    message = action["params"].get("message")
    if not isinstance(message, list):
        return _bracketed(action["action"], action["params"])
    return "".join(
        messages.plain_text([item])
        if item["type"] == "text"
        else _bracketed(item["type"], item["data"])
        for item in message
    )


def _bracketed(name: str, data: Json) -> str:
    values = (f"{key}={value}" for key, value in data.items())
    short = (
        v if len(v) <= _LONGEST_SHOWN_VALUE else f"{v[:_LONGEST_SHOWN_VALUE]}…" for v in values
    )
    return f"[{' '.join([name, *short])}]"


def event_for(segments: x.Segments, user: int, group: int | None, role: str) -> Json:
    return {
        "post_type": "message",
        "message_type": "private" if group is None else "group",
        "time": int(time.time()),
        "self_id": BOT_ID,
        "message_id": next(_message_ids),
        "user_id": user,
        "group_id": group,
        "sender": {"user_id": user, "nickname": f"user{user}", "card": "", "role": role},
        "message": segments,
    }


class LocalChat:
    """Stands where a QQ client would."""

    account = ""
    confirms = False
    closed = False

    def __init__(self, inbox: Inbox, links: Links, journal: Journal) -> None:
        self._inbox = inbox
        self._links = links
        self._journal = journal

    def take_sends(self) -> None:
        """From now on, what is sent outside any answer goes to the journal."""
        self._links.stand_in = self

    async def send(self, action: Json) -> x.Sent:
        self._journal.record("send", "", shown(action), action)
        return {"status": "sent"}

    async def say(
        self,
        message: str | x.Segments,
        *,
        user: int = USER_ID,
        group: int | None = None,
        role: str = "member",
    ) -> list[Json]:
        """Give the actions that answer a message. A string is plain text."""
        segments = [messages.text(message)] if isinstance(message, str) else message
        return await self._inbox.answer(events.read(event_for(segments, user, group, role)))

    async def notice(self, kind: str, user: int, group: int | None, fields: Json) -> list[Json]:
        """Give the actions that answer a notice. `fields` add to the event, or replace its own."""
        event = {
            "post_type": "notice",
            "notice_type": kind,
            "time": int(time.time()),
            "self_id": BOT_ID,
            "user_id": user,
            "group_id": group,
        }
        return await self._inbox.answer(events.read(event | fields))
