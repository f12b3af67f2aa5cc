"""A piece of work on someone's behalf, and the way back for what is sent in answer."""

import os

from msgspec import Struct, field

from hmapdev.bot.links import Link
from hmapdev.bot.trace import Trace
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json


def new_request_id() -> str:
    return os.urandom(4).hex()


class Request(Struct):
    # What every handler that works on it is told.
    context: x.Context
    # Where actions go if they are to be returned with the response, rather than sent.
    collected: list[Json] | None = None
    # The connection that its event came by.
    link: Link | None = None
    trace: Trace | None = None
    id: str = field(default_factory=new_request_id)

    def __post_init__(self) -> None:
        self.context["request_id"] = self.id


# The requests in progress, by id. A plugin names one to act on its behalf.
OpenRequests = dict[str, Request]


def context_of(request: Request | None) -> x.Context:
    return request.context if request else x.Context(kind="system")
