"""Call the functions of the plugin's entry module, as chat asks for them."""

import asyncio
import inspect
from functools import partial
from types import ModuleType
from typing import Any

from homeagent import PluginError
from homeagent.handlers import AsyncHandler, asynchronous
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json
from homeagent_xiaoqing.context import PluginContext
from homeagent_xiaoqing.core.plugin_base import segments
from homeagent_xiaoqing.residence import Residence
from homeagent_xiaoqing.session import Session, from_record

_TEXT_ROLES: dict[x.Role, str] = {
    "url": "handle_url",
    "smalltalk": "handle_smalltalk",
    "observe": "observe_message",
}


class EntryPoints:
    def __init__(self, residence: Residence, module: ModuleType) -> None:
        self._residence, self._module = residence, module
        self._handle = self._optional("handle")
        self._handle_session = self._optional("handle_session")
        self._close_session = self._optional("close_session")
        self._turn = asyncio.Lock()
        self._connect(residence.chat.handlers, residence.outline["declaration"])
        residence.plugin.on_start(self._start)

    def in_turn(self, handler: AsyncHandler) -> AsyncHandler:
        """A sequential plugin takes one call at a time, be it from chat or to a tool."""

        async def waiting(*arguments: Any) -> Any:
            async with self._turn:
                return await handler(*arguments)

        return waiting if self._residence.outline["declaration"]["sequential"] else handler

    async def command(self, name: str, args: str, event: Json, context: PluginContext) -> Any:
        if not self._handle:
            raise PluginError(f"{self._module.__name__} has no function handle")
        return await self._handle(name, args, event, context)

    async def converse(self, text: str, event: Json, context: PluginContext) -> x.Segments | None:
        """The reply of the plugin's session, or None if there is none or it declines the text."""
        key = event["user_id"], event["group_id"]
        async with context.session_manager.transaction(key) as transaction:
            session = transaction.session
            if not session or session.plugin_name != self._residence.name:
                return None
            if self._handle_session:
                reply = await self._handle_session(text, event, context, session)
                return reply if isinstance(reply, list) else None
            reply = await self.command("__session__", text, event, context)
            return None if reply is None else segments(reply)

    async def close(self, event: Json, context: PluginContext, session: Session) -> None:
        if self._close_session:
            await self._close_session(event, context, session)

    def _connect(self, handlers: Json, declaration: Json) -> None:
        handlers |= {"session": self._on_session, "close_session": self._on_close}
        for role, name in _TEXT_ROLES.items():
            if function := self._optional(name):
                handlers[role] = partial(self._on_text, function)
        if function := self._optional("call_bot_name_only"):
            handlers["name_only"] = partial(self._on_occasion, function, True)
        declaration["roles"] = list(handlers)
        for command in declaration["commands"]:
            code = command["node"]["code"]
            handlers[command["handler"]] = partial(self._on_command, command["name"], code)
        for job in declaration["schedules"]:
            function = self._required(job.pop("function"))
            handlers[job["handler"]] = partial(self._on_occasion, function, job.pop("broadcast"))
        handlers |= {name: self.in_turn(handler) for name, handler in handlers.items()}
        for service in declaration["services"]:
            function = self._required(service.pop("function"))
            handlers[service["handler"]] = partial(self._on_service, function)

    def _optional(self, name: str) -> AsyncHandler | None:
        function = getattr(self._module, name, None)
        return asynchronous(function) if callable(function) else None

    def _required(self, name: str) -> AsyncHandler:
        if function := self._optional(name):
            return function
        raise PluginError(f"plugin.json names the function {name}, which the entry file lacks")

    async def _start(self) -> None:
        chat = self._residence.chat
        await self._run_lifecycle("init")
        self._residence.plugin.on_stop(partial(self._run_lifecycle, "shutdown"))
        # Not before now, so that no message meets a plugin that is half set up.
        chat.declaration = self._residence.outline["declaration"]
        if chat.available:
            await chat.declare()

    async def _run_lifecycle(self, name: str) -> None:
        """Even a plain `def` runs on the event loop here, where it can start tasks."""
        if callable(function := getattr(self._module, name, None)):
            context = PluginContext(self._residence, {"kind": "system"})
            result = function(context) if inspect.signature(function).parameters else function()
            if inspect.isawaitable(result):
                await result

    async def _on_command(self, name: str, code: str, call: x.Context, given: Json) -> x.Outcome:
        args = given["args"]
        context = PluginContext(self._residence, call, (code, args))
        return {"reply": segments(await self.command(name, args, call["event"], context))}

    async def _on_session(self, call: x.Context, given: Json) -> x.Outcome:
        context = PluginContext(self._residence, call)
        return {"reply": await self.converse(given["text"], call["event"], context)}

    async def _on_close(self, call: x.Context, given: Json) -> x.Outcome:
        event = call["event"]
        session = from_record((event["user_id"], event["group_id"]), call["session"])
        await self.close(event, PluginContext(self._residence, call), session)
        return {}

    async def _on_text(self, function: AsyncHandler, call: x.Context, given: Json) -> x.Outcome:
        context = PluginContext(self._residence, call)
        return {"reply": segments(await function(given["text"], call["event"], context))}

    async def _on_occasion(
        self, function: AsyncHandler, replies: bool, call: x.Context, given: Json
    ) -> x.Outcome:
        result = await function(PluginContext(self._residence, call))
        return {"reply": segments(result) if replies else []}

    async def _on_service(self, function: AsyncHandler, call: x.Context, given: Json) -> x.Outcome:
        context = PluginContext(self._residence, call)
        return {"value": await function(*given["args"], context, **given["kwargs"])}
