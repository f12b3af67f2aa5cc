"""A message being handled, and the ways out for what is sent in answer."""

import os
from dataclasses import dataclass, field
from typing import Protocol

from homeagent.wire import extensions as x
from homeagent.wire.frames import Json

ROUTE_KEYS = ("platform", "self_id", "scope")
SEND_ACTIONS = ("send_private_msg", "send_group_msg", "send_msg")


class Link(Protocol):
    """A connection to something that carries out OneBot actions."""

    # The QQ account behind it, where that is known.
    account: str
    # Whether it reports results. One that does is a QQ client, and only one may get an action.
    confirms: bool

    async def send(self, action: Json) -> x.Sent: ...


@dataclass(slots=True)
class Request:
    context: x.Context
    # Where actions go if they are to be returned with the response, rather than sent.
    collected: list[Json] | None = None
    link: Link | None = None
    id: str = field(default_factory=lambda: os.urandom(4).hex())

    def __post_init__(self) -> None:
        self.context["request_id"] = self.id
