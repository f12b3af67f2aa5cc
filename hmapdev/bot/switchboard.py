"""Put a plugin's call through to another plugin's service, or to one of the bot's own."""

import inspect
from typing import Any

from hmapdev.bot import trace
from hmapdev.bot.directory import Directory
from hmapdev.bot.invoker import Invoker
from hmapdev.bot.requests import OpenRequests, context_of
from hmapdev.bot.state import SharedState
from hmapdev.runtime.errors import CallError, NotFoundError
from hmapdev.runtime.process.plugin import PluginProcess
from hmapdev.runtime.services.methods import Handler, handlers_of, method
from homeagent.wire import extensions as x


class Switchboard:
    def __init__(
        self, directory: Directory, invoker: Invoker, state: SharedState, requests: OpenRequests
    ) -> None:
        self._directory = directory
        self._invoker = invoker
        self._state = state
        self._requests = requests
        self._own: dict[str, Handler] = {}

    def offer(self, *services: object) -> None:
        """Serve each `@method` of these objects as a service of the bot's own."""
        for service in services:
            self._own |= handlers_of(service)

    @method(x.CALL_SERVICE.name)
    async def call(self, caller: PluginProcess, params: x.ServiceCall) -> Any:
        name, plugin = params["name"], params.get("plugin")
        if not plugin and name in self._own:
            result = self._own[name](caller, params["arguments"])
            return await result if inspect.isawaitable(result) else result
        found = [
            service
            for service in self._directory.services
            if service.item["name"] == name and plugin in (None, service.slot.name)
        ]
        if len(found) != 1:
            raise NotFoundError(f"{len(found) or 'no'} plugins offer the service {name}")
        slot, item = found[0]
        if not (item.get("public") or caller.name in (slot.name, *item.get("callers", ()))):
            raise CallError(f"{caller.name} may not call the service {name} of {slot.name}")
        request = self._requests.get(params.get("request_id", ""))
        trace.current.set(request.trace if request else None)
        self._state.catch_up(caller)
        outcome = await self._invoker.at_once(
            slot, item["handler"], context_of(request), params["arguments"], item.get("timeout", 0)
        )
        return outcome.get("value")
