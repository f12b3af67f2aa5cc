"""Let the model answer a message that no plugin took."""

import random
from collections import OrderedDict
from functools import partial
from typing import TYPE_CHECKING, Any

from hmapdev.base.errors import HmapError
from hmapdev.bot.directory import Owned
from hmapdev.bot.requests import Request
from hmapdev.runtime.agent.toolbox import Tool
from hmapdev.runtime.agent.turn import Conversation, Input, Turn
from hmapdev.runtime.process.registrations import Offer
from homeagent.wire import extensions as x
from homeagent.wire.chats import Address
from homeagent.wire.frames import Json

if TYPE_CHECKING:
    from hmapdev.bot.hub import Chat

# As `plugins.smalltalk_provider`, this opens every plugin's tools to chat.
PROVIDER = "agent"
MAX_CONVERSATIONS = 1000


class Talk:
    """Each user in each chat has a history of their own, and none reaches the agent's memory."""

    def __init__(self, chat: "Chat") -> None:
        # How likely an answer is, for the chats where a plugin has changed that.
        self.chances: dict[str, float] = {}
        self._chat = chat
        self._conversations: OrderedDict[tuple[Address, str], Conversation] = OrderedDict()

    async def reply(self, request: Request, text: str) -> str | None:
        chat, event = self._chat, request.context["event"]
        if not (text and chat.runtime.models.configured):
            return None
        if not (self._is_provider or chat.directory.tools):
            return None
        address = Address.of(event)
        if random.random() >= self.chances.get(address.session_id, 1):
            return None
        key = address, str(event["user_id"])
        name = chat.settings.config.bot_name or "a chat bot"
        fresh = Conversation(f"You are {name}. Your text is sent to the chat.", dict, False)
        conversation = self._conversations[key] = self._conversations.pop(key, fresh)
        if len(self._conversations) > MAX_CONVERSATIONS:
            self._conversations.popitem(last=False)
        conversation.tools = partial(self._tools, request.context)
        given = Input(text, key[1], "chat", group_id=address.group_id)
        try:
            return await Turn(chat.runtime.agent.world, conversation, given).run()
        except HmapError as error:
            chat.journal.record("error", "", f"request {request.id}: {error}")
            return None

    @property
    def _is_provider(self) -> bool:
        return self._chat.settings.config.plugins.get("smalltalk_provider") == PROVIDER

    def _tools(self, context: x.Context) -> dict[str, Tool]:
        tools = self._chat.runtime.toolbox.of_plugins() if self._is_provider else {}
        for tool in reversed(self._chat.directory.tools):
            item = tool.item
            offer = Offer(item["name"], item.get("description", ""), item.get("parameters", {}))
            tools[offer.name] = Tool(offer, tool.slot.name, partial(self._use, tool, context))
        return tools

    async def _use(self, tool: Owned[x.Tool], context: x.Context, arguments: Json) -> Any:
        slot, item = tool
        invoke = self._chat.invoker.at_once
        outcome = await invoke(slot, item["handler"], context, arguments, item.get("timeout", 0))
        return outcome.get("value")
