"""A message of the bot's own, on its way out."""

import itertools
import os
from contextlib import suppress
from typing import Literal

from msgspec import Struct

from hmapdev.bot.config import QQ
from hmapdev.bot.messages.events import Speaker
from hmapdev.bot.messages.requests import Request
from hmapdev.runtime import clock
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.process.timeouts import Pause
from homeagent.onebot import messages
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json

ROUTE_KEYS = ("platform", "self_id", "scope")
SEND_ACTIONS = ("send_private_msg", "send_group_msg", "send_msg")

# From a random start, since the history outlives a run.
_message_numbers = itertools.count(int.from_bytes(os.urandom(8)))


class Outgoing(Struct, frozen=True):
    # The caller's action and params, which are passed on whole.
    action: str
    params: Json
    segments: x.Segments
    # The `ROUTE_KEYS` that choose a gateway or an account.
    route: Json
    # What the caller wants interceptors to know.
    options: Json
    # Stands in until the platform has given one.
    message_id: x.Id
    # More keys for its event, from an interceptor.
    details: Json = {}

    @classmethod
    def of(cls, send: x.Send, route: Json) -> "Outgoing":
        segments = segments_to_send(send["params"].get("message"))
        message_id = f"sent-{next(_message_numbers):016x}"
        options = send.get("options", {})
        return cls(send["action"], send["params"], segments, route, options, message_id)

    @property
    def chat_type(self) -> Literal["private", "group"]:
        return "private" if _is_private(self.action, self.params) else "group"

    def as_event(self) -> Json:
        """The form in which plugins see it, where `user_id` is the one that it is for."""
        chat_type = self.chat_type
        return {
            **self.route,
            **self.details,
            "post_type": "message_sent",
            "message_type": chat_type,
            "user_id": self.params.get("user_id"),
            "group_id": self.params.get("group_id") if chat_type == "group" else None,
            "message_id": self.message_id,
            "time": clock.now(),
            "message": self.segments,
        }


class Sending(Struct):
    """Any action on its way out, as the rules see it."""

    # Empty for the bot itself.
    plugin: str
    action: str
    # Its user is 0 unless it is private. A private one may name a group as well.
    to: Speaker
    # Empty if any will do.
    account: str
    request: Request | None
    pause: Pause
    # The real message that it acts on, if any.
    message_id: x.Id | None = None
    # Whether it speaks in a real chat, and answers nobody there.
    is_push: bool = False

    @property
    def is_answer(self) -> bool:
        """Whether it goes to the chat of the event being answered, or privately to its speaker."""
        if not (speaker := self.request and self.request.speaker):
            return False
        to = self.to
        is_same = to.user_id == speaker.user_id if to.user_id else to.group_id == speaker.group_id
        return is_same and to.platform == speaker.platform


def recipient(action: str, params: Json, platform: str = QQ) -> Speaker:
    """Without an action, the chat of an event."""
    if isinstance(params.get("context"), dict):  # The event that a quick operation answers.
        params = params["context"]
    user_id, group_id = _id(params.get("user_id"), platform), _id(params.get("group_id"), platform)
    is_to_user = _is_private(action, params) or not group_id
    return Speaker(platform, user_id if is_to_user else 0, group_id or None)


def _is_private(action: str, params: Json) -> bool:
    """A private message may name a group as well: the one that the two have in common."""
    for said in (action, str(params.get("message_type"))):
        if "private" in said or "group" in said:
            return "private" in said
    return not params.get("group_id")


def _id(given: object, platform: str) -> x.Id:
    """As JavaScript reads a number, so that no other spelling of one passes the rules."""
    if not given:
        return 0
    if type(given) is int:
        return given
    with suppress(ValueError, OverflowError):
        if platform == QQ:
            return int(float(str(given)))
    return str(given)


def segments_to_send(message: object) -> x.Segments:
    """A string is text. OneBot would find CQ codes in it."""
    if isinstance(message, str):
        return [messages.text(message)]
    try:
        return messages.segments_of(message)
    except ValueError as error:
        raise CallError(f"cannot send this message: {error}") from None


def is_query(action: str) -> bool:
    """Whether it is made for its answer alone."""
    return action.lstrip("_").startswith(("get_", "can_", "fetch_"))


def failed(reason: str) -> x.Sent:
    return {"status": "failed", "error": reason}
