"""The `sdk` functions by which a script offers tools, channels, stages and listeners."""

import logging
from collections.abc import Callable
from typing import Any, NamedTuple, cast

from homeagent.errors import PluginError
from homeagent.events import Event
from homeagent.handlers import asynchronous
from homeagent.plugin import Plugin
from homeagent.registry import Indexing
from homeagent.stages import StageHandler
from homeagent.wire.extensions import WITHDRAW_OUTPUT
from homeagent.wire.frames import Json
from homeagent.wire.records import send_failure
from homeagent_lua.stages import stage_handler
from homeagent_lua.vm import Function, Native

Functions = dict[str, Callable[..., Any]]

log = logging.getLogger(__name__)


class Definition(NamedTuple):
    """The table that describes a tool or a channel."""

    fields: Json
    cleaner: Function | None

    def indexing(self) -> Indexing:
        def clean(text: str) -> str:
            cleaned = cast(Function, self.cleaner).run(text)
            return cleaned if isinstance(cleaned, str) else text

        no_memory, policy = self.fields.get("no_memory"), self.fields.get("context_policy")
        return Indexing(bool(no_memory), policy, clean if self.cleaner else None)


class Declarations:
    def __init__(self, plugin: Plugin) -> None:
        self.is_open = False
        self._plugin = plugin
        self._registry = plugin.registry
        # Until the script has loaded, the kernel keeps only the last handler of each stage.
        self._early_stages: dict[str, StageHandler] = {}

    def early(self) -> Functions:
        return {
            "register_tool": self._tool,
            "register_stage": self._stage,
            "register_input_channel": self._input,
            "register_output_channel": self._output,
        }

    def plain(self) -> Functions:
        return {"set_auto_restart": self._auto_restart, "register_api": self._plugin.register_api}

    def paired(self) -> Functions:
        return {"events.subscribe": self._subscribe, "unregister_output_channel": self._withdraw}

    async def open(self) -> None:
        self.is_open = True
        for stage, handler in self._early_stages.items():
            self._registry.add_stage(stage, handler)
        await self._announce()

    async def _announce(self) -> None:
        if self.is_open:
            await self._plugin.register()

    async def _tool(self, name: str, definition: Definition, handler: Function) -> None:
        description = str(definition.fields.get("description", ""))
        schema = definition.fields.get("parameters") or {"type": "object", "properties": {}}
        run = asynchronous(handler.run)
        self._registry.add_tool(name, run, description, schema, definition.indexing())
        await self._announce()

    async def _input(self, name: str, definition: Definition) -> None:
        self._registry.add_input(name, definition.indexing())
        await self._announce()

    async def _output(
        self, name: str, caps: int, description: str, definition: Definition, handler: Function
    ) -> None:
        def send(arguments: Json) -> Any:
            result = handler.run(arguments)
            if send_failure(result):
                log.warning("the kernel would report this failed send as sent; call error()")
            return result

        run = asynchronous(send)
        self._registry.add_output(name, run, caps, description, definition.indexing())
        await self._announce()

    async def _withdraw(self, name: str) -> None:
        await self._plugin.kernel.call_extension(WITHDRAW_OUTPUT.name, {"name": name})
        self._registry.outputs.pop(name, None)

    async def _stage(self, stage: str, handler: Function, scope: Any) -> None:
        entry = StageHandler(asynchronous(stage_handler(handler)), scope == "own_tools")
        if self.is_open:
            self._registry.add_stage(stage, entry)
            await self._announce()
        else:
            self._early_stages[stage] = entry

    async def _subscribe(self, kind: str, handler: Function) -> Native:
        def deliver(event: Event) -> None:
            handler.run(event._asdict())

        def unsubscribe(*_: Any) -> tuple[()]:
            if listener in self._registry.events[kind]:
                self._registry.events[kind].remove(listener)
            return ()

        listener = asynchronous(deliver)
        try:
            self._registry.add_listener(kind, listener)
        except ValueError as error:
            raise PluginError(str(error)) from None
        await self._announce()
        return Native(unsubscribe)

    async def _auto_restart(self, enabled: bool) -> None:
        self._plugin.auto_restart = enabled
        await self._plugin.kernel.call("lifecycle.autoRestart", enabled=enabled)
