"""The routes that list tools and call them."""

import asyncio
import os
from functools import partial

from aiohttp import web

from hmapdev.runtime.agent.calls import call_guarded
from hmapdev.runtime.agent.stages import run_stage
from hmapdev.runtime.agent.tools import Outcome, outcome_of
from hmapdev.runtime.core import Runtime
from hmapdev.runtime.errors import NotFoundError
from hmapdev.runtime.manage.replies import json_body
from hmapdev.runtime.net.serving import json_response
from homeagent.wire.frames import Json

_CHECK_CALLER_SECONDS = 0.1


class ToolRoutes:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/tools", self._list),
            web.post("/tools/{name}", self._call),
            web.post("/tools/{name}/guarded", self._call_guarded),
        ]

    async def _list(self, _: web.Request) -> web.Response:
        return json_response(
            [
                {"name": name, "plugin": plugin}
                | {"description": offer.description, "parameters": offer.parameters}
                for name, (offer, plugin, _) in self._runtime.agent.toolbox.everything().items()
            ]
        )

    async def _call(self, request: web.Request) -> web.Response:
        call = partial(self._runtime.call, request.match_info["name"])
        outcome = await outcome_of(call, await json_body(request, Json))
        return json_response(outcome._asdict())

    async def _call_guarded(self, request: web.Request) -> web.Response:
        """For a model that is not ours. A caller who hangs up cancels the call."""
        arguments = await json_body(request, Json)
        calling = asyncio.ensure_future(self._guarded(request.match_info["name"], arguments))
        while request.transport and not calling.done():
            await asyncio.wait([calling], timeout=_CHECK_CALLER_SECONDS)
        calling.cancel()
        success, result, blocks = await calling
        redact = self._runtime.journal.redact_json
        return json_response(Outcome(success, redact(result), redact(blocks))._asdict())

    async def _guarded(self, name: str, arguments: Json) -> Outcome:
        supervisor = self._runtime.supervisor
        if not (tool := self._runtime.agent.toolbox.of_plugins().get(name)):
            raise NotFoundError(f"there is no tool {name!r}")
        call = {"id": f"call_{os.urandom(8).hex()}", "name": name, "arguments": arguments}
        try:
            return (await call_guarded(tool, call, partial(run_stage, supervisor))).outcome
        except asyncio.CancelledError:
            if (slot := supervisor.slots.get(tool.plugin)) and slot.live_process:
                slot.live_process.link.cancel_abandoned("tool.invoke")
            raise
