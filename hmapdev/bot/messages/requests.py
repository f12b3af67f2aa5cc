"""A piece of work on someone's behalf, and the way back for what is sent in answer."""

import asyncio
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from msgspec import Struct, field

from hmapdev.bot.messages.events import Speaker
from hmapdev.bot.messages.trace import Trace, current
from hmapdev.runtime.process.timeouts import Pause, pause
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json


class Link(Protocol):
    """A connection to something that carries out OneBot actions."""

    # The QQ account behind it, where that is known.
    account: str
    # Whether it reports results. One that does is a QQ client, and only one may get an action.
    confirms: bool

    @property
    def closed(self) -> bool: ...

    async def send(self, action: Json) -> x.Sent: ...


def new_request_id() -> str:
    # Long enough for the thousands that a burst keeps open to differ.
    return os.urandom(6).hex()


class Request(Struct):
    # What every handler that works on it is told.
    context: x.Context
    # Where actions go if they are to be returned with the response, rather than sent.
    collected: list[Json] | None = None
    # The connection that its event came by.
    link: Link | None = None
    trace: Trace | None = None
    id: str = field(default_factory=new_request_id)
    # The plugins that are answering it just now. Only they act with its speaker's rights.
    serving: list[str] = []
    # How many actions, other than queries, they have asked for.
    replies: int = 0
    # The plugin whose hook rewrote the message, and so cost it its speaker's rights.
    rewritten_by: str = ""
    # Who it is for, if it began with an event.
    speaker: Speaker | None = None
    # Whether it has counted toward its speaker's limit.
    is_counted: bool = False
    # Keeps the time that its pushes wait from counting against its handlers.
    pause: Pause = field(default_factory=Pause)
    # Why no more messages may be sent in answer to it, once its speaker is over a limit.
    braked: str = ""
    # Done once the speaker's earlier events have left the hooks.
    in_order: asyncio.Future[None] | None = None

    def __post_init__(self) -> None:
        self.context["request_id"] = self.id

    @property
    def is_simulated(self) -> bool:
        return self.trace is not None

    @property
    def has_no_limits(self) -> bool:
        return self.is_simulated or bool(self.context.get("is_admin"))

    @contextmanager
    def served_by(self, plugin: str) -> Iterator[None]:
        self.serving.append(plugin)
        try:
            yield
        finally:
            self.serving.remove(plugin)


# The requests in progress, by id. A plugin names one to act on its behalf.
OpenRequests = dict[str, Request]


def resume(requests: OpenRequests, request_id: str) -> Request | None:
    """The request that a plugin names, whose trace the current task then adds to."""
    request = requests.get(request_id)
    current.set(request.trace if request else None)
    pause.set(request.pause if request else None)
    return request


def context_of(request: Request | None) -> x.Context:
    return request.context if request else x.Context(kind="system")
