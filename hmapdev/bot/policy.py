"""What the core leaves to a framework: its words, its say in each step, and its small talk."""

from collections.abc import Awaitable, Callable
from typing import NamedTuple, Protocol

from msgspec import Struct

from hmapdev.bot.addressing import Wording
from hmapdev.bot.events import Event, MessageEvent
from hmapdev.bot.outgoing import Outgoing
from hmapdev.bot.requests import Request
from hmapdev.runtime.agent.conversation import Conversation
from homeagent.wire import extensions as x
from homeagent.wire.chats import Address
from homeagent.wire.frames import Json


class Phrases(NamedTuple):
    """What the core says for itself, and the words that end a session."""

    forbidden: str
    wrong_chat: str
    not_group_admin: str
    unavailable: str
    session_unavailable: str
    session_ended: str
    exit_words: tuple[str, ...]
    # Given the id of the request that failed.
    failure: Callable[[str], str]


class Heard(Struct, frozen=True):
    """A message that is being routed."""

    request: Request
    message: MessageEvent
    wording: Wording
    in_session: bool

    @property
    def is_for_bot(self) -> bool:
        return self.in_session or self.wording.is_for_bot


class CommandCall(Struct, frozen=True):
    plugin: str
    name: str
    arguments: Json


class CommandResult(Struct, frozen=True):
    success: bool
    value: object
    # Whether the message needs nothing more.
    stop: bool


class TalkPlan(Struct, frozen=True):
    """A turn that the model may take in a chat."""

    address: Address
    context: x.Context
    wanted: bool
    # Its instructions, its tools, and what wraps each request to the model.
    conversation: Conversation


RunCommand = Callable[[Json], Awaitable[CommandResult]]
Deliver = Callable[[Outgoing], Awaitable[x.Sent]]


class Interceptor(Protocol):
    """Stands around the core's steps, and may watch, change or stop each."""

    async def receive(self, request: Request, event: Event) -> Event | None:
        """The event to route, or None to drop it. The speaker's next does not wait for this."""

    async def command(self, heard: Heard, call: CommandCall, run: RunCommand) -> bool:
        """Await `run(arguments)`, or do not. Tell whether the message needs nothing more."""

    async def send(self, outgoing: Outgoing, context: x.Context, deliver: Deliver) -> x.Sent:
        """Await `deliver(outgoing)`, or do not."""

    def plan_talk(self, plan: TalkPlan) -> TalkPlan:
        """Have the last word on whether the model answers, and how."""


class Responder(Protocol):
    async def respond(self, heard: Heard, *, matched: bool) -> None:
        """Answer, or not, a message that no session or command has taken.

        It is `matched` if a command's pattern ran on it and let it go on.
        """
