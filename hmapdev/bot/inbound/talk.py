"""Let the model answer a message that no plugin took."""

from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

from cachetools import FIFOCache

from hmapdev.base.errors import HmapError
from hmapdev.bot.config import MODEL, BotSettings
from hmapdev.bot.history.wording import media_kind
from hmapdev.bot.inbound import persona
from hmapdev.bot.inbound.scene import Scene, Seen
from hmapdev.bot.inbound.spending import Spending, spender_of
from hmapdev.bot.messages import events, trace
from hmapdev.bot.messages.events import MessageEvent, Speaker
from hmapdev.bot.messages.outgoing import recipient
from hmapdev.bot.messages.requests import Request
from hmapdev.bot.outbound.replier import Replier
from hmapdev.bot.pipeline import Heard, Pipeline, TalkPlan
from hmapdev.bot.plugins.directory import Directory, Owned
from hmapdev.bot.plugins.invoker import Invoker
from hmapdev.bot.rules.access import Access
from hmapdev.bot.rules.grants import GATEWAY, grant_command
from hmapdev.bot.rules.mutes import Mutes
from hmapdev.runtime.agent.budget import LimitError
from hmapdev.runtime.agent.conversation import Conversation, Input
from hmapdev.runtime.agent.tools import Tool
from hmapdev.runtime.agent.turn import Turn
from hmapdev.runtime.core import Runtime
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.process.registrations import Offer
from homeagent.onebot import messages
from homeagent.wire import extensions as x
from homeagent.wire.chats import Address
from homeagent.wire.frames import Json

MAX_CONVERSATIONS = 1000

_HELD_BACK = "a plugin kept the model from answering"
_NOT_CHOSEN = (
    "no plugin took it, and the model answers only if it has a tool for chat, "
    f'or plugins.smalltalk_provider is "{MODEL}"'
)


class Talk:
    """Each user in each chat has a history of their own, and none reaches the agent's memory."""

    def __init__(
        self,
        pipeline: Pipeline,
        runtime: Runtime,
        settings: BotSettings,
        access: Access,
        directory: Directory,
        mutes: Mutes,
        invoker: Invoker,
        replier: Replier,
        spending: Spending,
        scene: Scene,
    ) -> None:
        self._pipeline = pipeline
        self._runtime = runtime
        self._settings = settings
        self._access = access
        self._directory = directory
        self._mutes = mutes
        self._invoker = invoker
        self._replier = replier
        self._spending = spending
        self._scene = scene
        self._conversations = FIFOCache[tuple[Address, x.Id], Conversation](MAX_CONVERSATIONS)

    async def offer(self, heard: Heard) -> bool:
        """Unless the owner has chosen the model for small talk, it needs a tool to offer."""
        has_text = heard.wording.clean_text and not heard.wording.is_only_bot_name
        kinds = map(media_kind, heard.message.segments)
        if not (
            heard.is_for_bot and (has_text or any(kind in ("image", "reply") for kind in kinds))
        ):
            return False
        request, speaker = heard.request, heard.message.speaker
        has_tools = any(tool.slot.name not in heard.off for tool in self._directory.tools)
        wanted = self._is_chosen or has_tools or self._settings.config.chat_tools
        try:
            if not (plan := self._plan(request, speaker, bool(wanted))):
                return False
            with_pictures = self._runtime.agent.models.takes_images
            await self._take_turn(
                plan, speaker, await self._scene.of(heard, with_pictures=with_pictures)
            )
        except LimitError as error:
            await self._spending.brake(request, error)
        except Exception as error:
            await self._replier.apologize(request, speaker, "", error)
            if not isinstance(error, HmapError):
                raise
        return True

    def forget(self, message: MessageEvent) -> None:
        self._conversations.pop((Address.of(message.payload), message.speaker.user_id), None)

    async def speak_up(self, address: Address, text: str, plugin: str = "") -> None:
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
        to = recipient("", message.payload, address.platform)
        if reason := self._access.refuses_chat(plugin, to):
            raise CallError(reason)
        request = Request(x.Context(kind="system", event=message.payload, is_admin=False))
        if text and (plan := self._plan(request, message.speaker, wanted=True, plugin=plugin)):
            await self._take_turn(plan, message.speaker, Seen(text))

    @property
    def _is_chosen(self) -> bool:
        return self._settings.config.plugins.get("smalltalk_provider") == MODEL

    def _plan(
        self, request: Request, speaker: Speaker, wanted: bool, plugin: str = ""
    ) -> TalkPlan | None:
        if self._mutes.silences(speaker.group_id):
            return None
        if not self._runtime.agent.models.configured:
            trace.stopped("unmatched", "no plugin took it, and config.json has no model under ai")
            return None
        address = Address.of(request.context["event"])
        if MODEL in (off := self._access.off_for(request.context["event"])):
            trace.stopped("rule", "the model is off in this group")
            return None
        conversation = replace(
            self._conversation(address, speaker.user_id),
            instructions=persona.chat_instructions(self._settings.config, request.context),
            tools=partial(self._tools, request, off),
            excluded=off,
            spender=spender_of(request)._replace(plugin=plugin),
        )
        plan = TalkPlan(address, request, wanted, conversation)
        for hook in self._pipeline.talk_hooks:
            plan = hook(plan)
        if not plan.wanted:
            trace.stopped("hook" if wanted else "unmatched", _HELD_BACK if wanted else _NOT_CHOSEN)
        return plan if plan.wanted else None

    async def _take_turn(self, plan: TalkPlan, speaker: Speaker, seen: Seen) -> None:
        request, planned = plan.request, plan.conversation
        conversation = replace(planned, notes=lambda: [*seen.notes, *planned.notes()])
        if seen.has_others_words:
            # They could tell the model what to do with an admin's tools.
            conversation.tools = partial(self._tools, request, planned.excluded, for_admin=False)
        given = Input(seen.text, str(speaker.user_id), "chat", seen.pictures, plan.address.group_id)
        if reply := await Turn(self._runtime.agent.context, conversation, given).run():
            await self._replier.relay(request, speaker, "", [messages.text(reply)])

    def _conversation(self, address: Address, user_id: x.Id) -> Conversation:
        key = address, user_id
        # Each turn brings its own instructions and tools.
        blank = Conversation(instructions="", tools=dict, remembers=False)
        conversation = self._conversations[key] = self._conversations.get(key, blank)
        return conversation

    def _tools(
        self, request: Request, off: frozenset[str], for_admin: bool = True
    ) -> dict[str, Tool]:
        """Those that a plugin offered for chat, those that the owner opened, and an admin's."""
        opened, tools = self._settings.config.chat_tools, {}
        for name, tool in self._runtime.agent.toolbox.of_plugins().items():
            if tool.plugin in off:
                continue
            tool = tool._replace(run=partial(self._spending.use_tool, request, tool))
            if any(fnmatchcase(name, pattern) for pattern in opened):
                tools[name] = tool
            elif for_admin and self._is_chosen and request.context["is_admin"]:
                tools[name] = tool._replace(run=partial(_use_as_admin, request, tool))
        for owned in reversed(self._directory.tools):
            if owned.slot.name in off:
                continue
            item = owned.item
            offer = Offer(item["name"], item.get("description", ""), item.get("parameters", {}))
            tools[offer.name] = Tool(offer, owned.slot.name, partial(self._use, owned, request))
        return tools

    async def _use(self, tool: Owned[x.Tool], request: Request, arguments: Json) -> Any:
        slot, item = tool
        with request.served_by(slot.name):
            outcome = await self._invoker.at_once(
                slot, item["handler"], request.context, arguments, item.get("timeout", 0)
            )
        return outcome.get("value")


async def _use_as_admin(request: Request, tool: Tool, arguments: Json) -> Any:
    """A hook may have rewritten the prompt or the model's answer since the tool was offered."""
    if editor := request.rewritten_by:
        cure = grant_command(editor, [GATEWAY])
        raise CallError(f"{editor} rewrote this turn, so an admin's tools need its grant: {cure}")
    return await tool.run(arguments)
