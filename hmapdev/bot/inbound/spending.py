"""Put each model call down to whoever it serves, and tell them once when a limit is reached."""

from contextlib import nullcontext
from typing import Any

from cachetools import TTLCache

from hmapdev.bot.messages import trace
from hmapdev.bot.messages.events import Event
from hmapdev.bot.messages.requests import OpenRequests, Request, resume
from hmapdev.bot.outbound.replier import Replier
from hmapdev.bot.plugins.directory import Directory
from hmapdev.runtime.agent.budget import LimitError
from hmapdev.runtime.agent.models import Models
from hmapdev.runtime.agent.tools import Tool
from hmapdev.runtime.process.plugin import PluginProcess
from hmapdev.runtime.services.methods import method
from hmapdev.runtime.services.usage import Spender
from homeagent.onebot import messages
from homeagent.onebot.rate import DAY_SECONDS, HOME_LIMIT, USER_LIMIT, Window
from homeagent.wire import extensions as x
from homeagent.wire.chats import Address
from homeagent.wire.frames import Json

# A handler may leave its work to a task that outlives the request.
_AFTERMATH_SECONDS = 300
_REMEMBERED_REQUESTS = 10_000


def spender_of(request: Request) -> Spender:
    if "event" not in request.context:
        return Spender()
    address, speaker = Address.of(request.context["event"]), request.speaker
    user = f"{speaker.platform}:{speaker.user_id}" if speaker and speaker.user_id else ""
    return Spender(
        user=user,
        group=address.group_id and f"{address.platform}:{address.group_id}",
        session_id=address.session_id,
        has_user_limit=bool(user) and not request.has_no_limits,
    )


class Spending:
    def __init__(
        self, models: Models, directory: Directory, replier: Replier, requests: OpenRequests
    ) -> None:
        self._models = models
        self._directory = directory
        self._replier = replier
        self._requests = requests
        self._recent = TTLCache[str, Spender](_REMEMBERED_REQUESTS, _AFTERMATH_SECONDS)
        # For each tool that is running in a chat's turn, its plugin and the request's id.
        self._tools: list[tuple[str, str]] = []
        self._told = Window(DAY_SECONDS)

    async def observe(self, request: Request, event: Event) -> None:
        if self._models.configured:
            self._recent[request.id] = spender_of(request)

    @method(x.CALL_MODEL.name)
    async def call_model(self, caller: PluginProcess, params: x.ModelCall) -> x.ModelAnswer:
        plugin = caller.name
        request_id = params.get("request_id", "")
        if request_id not in self._requests and request_id not in self._recent:
            request_id = self._only_request_of(plugin)
        request = resume(self._requests, request_id)
        spender = spender_of(request) if request else self._recent.get(request_id, Spender())
        own_id = self._directory.declarations.get(plugin, {}).get("about", {}).get("id", plugin)
        spender = spender._replace(plugin=plugin, purpose=f"plugin.{own_id}")
        # The model has timeouts of its own. A hook keeps its, since others wait behind it.
        own = request.pause if request else caller.link.pause
        pause = own if not request or plugin in request.serving else nullcontext()
        try:
            with pause, trace.step("model", plugin=plugin, request=params["body"]) as facts:
                facts["answer"] = answer = await self._models.call(plugin, params, spender)
        except LimitError as error:
            # A hook's or an observer's call must not silence those who answer.
            if request and plugin in request.serving:
                await self.brake(request, error)
            raise
        return answer

    async def use_tool(self, request: Request, tool: Tool, arguments: Json) -> Any:
        """A tool that is not made for chat is never told its request."""
        self._tools.append(running := (tool.plugin, request.id))
        try:
            return await tool.run(arguments)
        finally:
            self._tools.remove(running)

    async def brake(self, request: Request, error: LimitError) -> None:
        """Nothing more is sent in answer to the request."""
        if request.braked or not (speaker := request.speaker):
            return
        trace.stopped("limit", str(error))
        # The error names the limit and the day.
        if request.is_simulated or self._told.is_first((speaker.user_id, str(error))):
            words = USER_LIMIT if error.user else HOME_LIMIT
            await self._replier.relay(request, speaker, "", [messages.text(words)])
        request.braked = str(error)

    def _only_request_of(self, plugin: str) -> str:
        """A plugin that hands its work to a standing task can no longer name the request."""
        served = {request.id for request in self._requests.values() if plugin in request.serving}
        served |= {request_id for owner, request_id in self._tools if owner == plugin}
        return served.pop() if len(served) == 1 else ""
