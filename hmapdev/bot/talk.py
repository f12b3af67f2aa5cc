"""Let the model answer a message that no plugin took."""

from collections import OrderedDict
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from hmapdev.base.errors import HmapError
from hmapdev.bot import events, persona
from hmapdev.bot.directory import Directory, Owned
from hmapdev.bot.events import Speaker
from hmapdev.bot.invoker import Invoker
from hmapdev.bot.mutes import Mutes
from hmapdev.bot.policy import Interceptor, TalkPlan
from hmapdev.bot.replier import Replier
from hmapdev.bot.requests import Request
from hmapdev.runtime.agent.conversation import Conversation, Input
from hmapdev.runtime.agent.tools import Tool
from hmapdev.runtime.agent.turn import Turn
from hmapdev.runtime.core import Runtime
from hmapdev.runtime.process.registrations import Offer
from homeagent.onebot import messages
from homeagent.wire import extensions as x
from homeagent.wire.chats import Address
from homeagent.wire.frames import Json

MAX_CONVERSATIONS = 1000


class Talk:
    """Each user in each chat has a history of their own, and none reaches the agent's memory."""

    def __init__(
        self,
        runtime: Runtime,
        directory: Directory,
        mutes: Mutes,
        invoker: Invoker,
        replier: Replier,
        interceptor: Interceptor,
    ) -> None:
        self._runtime = runtime
        self._directory = directory
        self._mutes = mutes
        self._invoker = invoker
        self._replier = replier
        self._interceptor = interceptor
        self._conversations: OrderedDict[tuple[Address, x.Id], Conversation] = OrderedDict()

    async def answer(self, request: Request, speaker: Speaker, text: str, *, chosen: bool) -> None:
        """Unless the owner has `chosen` the model for small talk, it needs a tool to offer."""
        offers_tools = self._directory.tools or self._runtime.settings.config.chat_tools
        every_tool = chosen and request.context["is_admin"]
        try:
            await self._take_turn(request, speaker, text, bool(chosen or offers_tools), every_tool)
        except Exception as error:
            await self._replier.apologize(request, speaker, error)
            if not isinstance(error, HmapError):
                raise

    async def speak_up(self, address: Address, text: str) -> None:
        """Take a turn in a chat where nobody has spoken. Raises if it fails."""
        event: Json = {
            "post_type": "message",
            "message_type": "group" if address.group_id else "private",
            "platform": address.platform,
            "self_id": address.account_id,
            "scope": address.scope,
            "group_id": address.group_id,
            "user_id": address.user_id or address.account_id or "bot",
            "message": [],
        }
        message = events.read_message(event, any_ids=True)
        request = Request(x.Context(kind="system", event=message.payload, is_admin=False))
        await self._take_turn(request, message.speaker, text, wanted=True, every_tool=False)

    async def _take_turn(
        self, request: Request, speaker: Speaker, text: str, wanted: bool, every_tool: bool
    ) -> None:
        if not (text and self._runtime.mind.models.configured) or speaker.group_id in self._mutes:
            return
        config, context = self._runtime.settings.config, request.context
        address = Address.of(context["event"])
        conversation = replace(
            self._conversation(address, speaker.user_id),
            instructions=persona.chat_instructions(config, context),
            tools=partial(self._tools, context, every_tool=every_tool),
        )
        plan = self._interceptor.plan_talk(TalkPlan(address, context, wanted, conversation))
        if not plan.wanted:
            return
        given = Input(text, str(speaker.user_id), "chat", group_id=address.group_id)
        if reply := await Turn(self._runtime.mind.agent.world, plan.conversation, given).run():
            await self._replier.relay(request, speaker, "", [messages.text(reply)])

    def _conversation(self, address: Address, user_id: x.Id) -> Conversation:
        key = address, user_id
        # Each turn brings its own instructions and tools.
        blank = Conversation(instructions="", tools=dict, remembers=False)
        conversation = self._conversations.setdefault(key, blank)
        self._conversations.move_to_end(key)
        if len(self._conversations) > MAX_CONVERSATIONS:
            self._conversations.popitem(last=False)
        return conversation

    def _tools(self, context: x.Context, *, every_tool: bool) -> dict[str, Tool]:
        """Those that a plugin offered for chat, and those that the owner opened."""
        opened = self._runtime.settings.config.chat_tools
        tools = {
            name: tool
            for name, tool in self._runtime.mind.toolbox.of_plugins().items()
            if every_tool or any(fnmatchcase(name, pattern) for pattern in opened)
        }
        for tool in reversed(self._directory.tools):
            item = tool.item
            offer = Offer(item["name"], item.get("description", ""), item.get("parameters", {}))
            tools[offer.name] = Tool(offer, tool.slot.name, partial(self._use, tool, context))
        return tools

    async def _use(self, tool: Owned[x.Tool], context: x.Context, arguments: Json) -> Any:
        slot, item = tool
        outcome = await self._invoker.at_once(
            slot, item["handler"], context, arguments, item.get("timeout", 0)
        )
        return outcome.get("value")
