"""Let the model answer a message that no plugin took."""

from collections import OrderedDict
from functools import partial
from typing import Any

from hmapdev.base.errors import HmapError
from hmapdev.bot.directory import Directory, Owned
from hmapdev.bot.invoker import Invoker
from hmapdev.bot.policy import Heard, Interceptor
from hmapdev.bot.replier import Replier
from hmapdev.runtime.agent.toolbox import Tool
from hmapdev.runtime.agent.turn import Conversation, Input, Turn
from hmapdev.runtime.core import Runtime
from hmapdev.runtime.process.registrations import Offer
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
        invoker: Invoker,
        replier: Replier,
        interceptor: Interceptor,
    ) -> None:
        self._runtime = runtime
        self._directory = directory
        self._invoker = invoker
        self._replier = replier
        self._interceptor = interceptor
        self._conversations: OrderedDict[tuple[Address, str], Conversation] = OrderedDict()

    async def answer(self, heard: Heard, *, chosen: bool) -> None:
        """Unless the owner has `chosen` the model for small talk, it needs a tool to offer."""
        text, context = heard.wording.clean_text, heard.request.context
        if not (text and self._runtime.models.configured and (chosen or self._directory.tools)):
            return
        if not self._interceptor.wants_talk(heard.message):
            return
        address, user = Address.of(heard.message.payload), str(heard.message.speaker.user_id)
        conversation = self._conversation(address, user)
        conversation.tools = partial(self._tools, context, chosen and context["is_admin"])
        given = Input(text, user, "chat", group_id=address.group_id)
        try:
            reply = await Turn(self._runtime.agent.world, conversation, given).run()
        except HmapError as error:
            reply = self._replier.record_failure(heard.request, "", error)
        if reply:
            await self._replier.say(heard, reply)

    def _conversation(self, address: Address, user: str) -> Conversation:
        name = self._runtime.settings.config.bot_name or "a chat bot"
        fresh = Conversation(f"You are {name}. Your text is sent to the chat.", dict, False)
        conversation = self._conversations.setdefault((address, user), fresh)
        self._conversations.move_to_end((address, user))
        if len(self._conversations) > MAX_CONVERSATIONS:
            self._conversations.popitem(last=False)
        return conversation

    def _tools(self, context: x.Context, every_tool: bool) -> dict[str, Tool]:
        tools = self._runtime.toolbox.of_plugins() if every_tool else {}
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
