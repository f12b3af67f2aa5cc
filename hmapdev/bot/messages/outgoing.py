"""A message of the bot's own, on its way out."""

import itertools
import os
import time
from typing import Literal

from msgspec import Struct

from hmapdev.runtime.errors import CallError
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
        """A private message may name a group as well: the one that the two have in common."""
        if self.action == "send_private_msg":
            return "private"
        if self.action == "send_group_msg":
            return "group"
        if self.params.get("message_type") in ("private", "group"):
            return "group" if self.params["message_type"] == "group" else "private"
        return "group" if self.params.get("group_id") else "private"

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
            "time": time.time(),
            "message": self.segments,
        }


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
