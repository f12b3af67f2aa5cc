"""Offer the plugin's components to the runtime, each as its nearest kind of handler."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from homeagent.handlers import report
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json
from homeagent_maibot import apis, commands, gateways, hooks, management, streams
from homeagent_maibot.host import Component, MaiBotHost, context, log
from homeagent_maibot.tools import Tools

Run = Callable[[MaiBotHost, Component, x.Context, Json], Awaitable[x.Outcome]]

_SUPPORTED = ("TOOL", "COMMAND", "HOOK_HANDLER", "EVENT_HANDLER", "API", "MESSAGE_GATEWAY")
# The runtime serves these itself, even beside the real adapter, so that its rules apply to them.
_NAPCAT_APIS = "adapter.napcat."


def components_of(host: MaiBotHost, instance: Any) -> dict[str, Component]:
    """Raises for what MaiBot would refuse. What only its dashboard or core uses is skipped."""
    every = [Component(c["name"], c["type"], c["metadata"]) for c in instance.get_components()]
    found = [each for each in every if each.type in _SUPPORTED]
    skipped = [f"the {each.type} {each.name}" for each in every if each.type not in _SUPPORTED]
    skipped += [f"the LLMProvider {each['client_type']}" for each in instance.get_llm_providers()]
    if skipped:
        log.warning("only MaiBot itself can use %s; the rest runs", ", ".join(skipped))
    for each in found:
        if each.type == "HOOK_HANDLER":
            hooks.require_valid(host, each)
        elif each.type == "COMMAND":
            commands.require_valid(each)
    # Of two with one name, the first wins.
    return {each.key: each for each in reversed(found)}


class Declarations:
    def __init__(self, host: MaiBotHost, before_tool: Callable[[], Awaitable[None]]) -> None:
        self._host = host
        self._tools = Tools(host, before_tool)
        host.declare = self.send

    def prepare(self, *, parked: str = "", broken: bool = False) -> None:
        host = self._host
        declared = host.chat.declaration.copy()
        declared["parked"], declared["broken"] = parked, broken
        declared |= {"commands": [], "hooks": [], "services": [], "tools": [], "gateways": []}
        services = management.SERVICES if host.instance else {}
        for name, serve in services.items():
            declared["services"].append({"name": name, "handler": name, "public": True})
            host.chat.handlers[name] = partial(serve, host)
        for each in sorted(host.components.values(), key=_by_handler):
            if each.key == gateways.ANY_ACTION:
                self._handle(each, gateways.run_action)
            elif each.type == "API" and not each.name.startswith(_NAPCAT_APIS):
                declared["services"].append(apis.declaration(each))
                self._handle(each, apis.run)
            elif each.type != "API" and each.enabled:
                self._add(each, declared)
        host.chat.declaration = declared

    def _add(self, component: Component, declared: x.Declaration) -> None:
        host = self._host
        if component.type == "COMMAND":
            declared["commands"].append(commands.declaration(host, component))
            self._handle(component, commands.run)
        elif component.type == "TOOL":
            declared["tools"] += self._tools.declarations(component)
            self._handle(component, self._tools.run_in_chat)
        elif component.type == "MESSAGE_GATEWAY":
            declared["gateways"] += gateways.declarations(host, component)
            self._handle(component, gateways.run)
        elif not hooks.is_fallback(host, component):
            declared["hooks"].append(hooks.declaration(host, component))
            self._handle(component, hooks.run)

    def _handle(self, component: Component, run: Run) -> None:
        async def handler(given: x.Context, arguments: Json) -> x.Outcome:
            if "event" in given:
                streams.note(given["event"])
            token = context.set(given)
            try:
                return await run(self._host, component, given, arguments)
            finally:
                context.reset(token)

        self._host.chat.handlers[component.key] = handler

    async def send(self, *, parked: str = "", broken: bool = False) -> None:
        self.prepare(parked=parked, broken=broken)
        await self._host.plugin.register()
        if self._host.chat.available:
            await self._host.chat.declare()

    async def emit(self, event: str) -> None:
        """Fire one of the plugin's own events, and wait for all its handlers."""
        listeners = [hook for hook in self._host.chat.declaration["hooks"] if hook["name"] == event]
        for hook in sorted(listeners, key=lambda hook: hook["order"]):
            if hook["blocking"] and await self._stopped_by(hook):
                return
        await asyncio.gather(
            *(self._stopped_by(hook) for hook in listeners if not hook["blocking"])
        )

    async def _stopped_by(self, hook: x.Hook) -> bool:
        running = self._host.chat.handlers[hook["handler"]]({"kind": "system"}, {})
        try:
            return bool((await asyncio.wait_for(running, hook["timeout"])).get("stop"))
        except Exception as error:
            log.error("%s failed: %s", hook["name"], report(error))
            return False


def _by_handler(component: Component) -> str:
    is_hook = component.type == "HOOK_HANDLER"
    return component.name if is_hook else str(component.metadata["handler_name"])
