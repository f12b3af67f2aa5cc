"""Call the functions of the plugin's entry module, as chat asks for them."""

import asyncio
import inspect
import logging
from functools import partial
from types import ModuleType
from typing import Any

from homeagent import PluginError
from homeagent.handlers import AsyncHandler, asynchronous
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json
from homeagent_xiaoqing import sending
from homeagent_xiaoqing.capabilities import SecretAdmin
from homeagent_xiaoqing.context import PluginContext
from homeagent_xiaoqing.core.delivery import SENSITIVE_ACTION_KEY
from homeagent_xiaoqing.core.plugin_base import segments
from homeagent_xiaoqing.host import XiaoQingHost
from homeagent_xiaoqing.session import Session, from_record

_TEXT_ROLES: dict[x.Role, str] = {"url": "handle_url", "smalltalk": "handle_smalltalk"}

log = logging.getLogger(__name__)


async def answer(context: PluginContext, result: Any) -> x.Segments:
    """What is left for the runtime to send: nothing, if the result has a receipt."""
    receipt = sending.receipt_of(result)
    if not receipt:
        return segments(result)

    async def send_reply(action: Json) -> bool | None:
        # Like any reply, it is not for plugins that follow what others send of their own accord.
        return await context.send_action(action | {SENSITIVE_ACTION_KEY: True})

    action = x.message_to(context.current_user_id, context.current_group_id, list(result))
    await sending.send_all(send_reply, [action] if result else [], receipt)
    return []


class EntryPoints:
    def __init__(self, host: XiaoQingHost, module: ModuleType) -> None:
        self._host, self._module = host, module
        self._handle = self._optional("handle")
        self._handle_session = self._optional("handle_session")
        self._close_session = self._optional("close_session")
        self._manages_secrets = "secret_admin" in host.outline["capabilities"]
        self._turn = asyncio.Lock()
        self._connect(host.chat.handlers, host.outline["declaration"])
        host.plugin.on_start(self._start)

    def in_turn(self, handler: AsyncHandler) -> AsyncHandler:
        """A sequential plugin takes one call at a time, be it from chat or to a tool."""

        async def waiting(*arguments: Any) -> Any:
            async with self._turn:
                return await handler(*arguments)

        return waiting if self._host.outline["declaration"]["sequential"] else handler

    async def command(self, name: str, args: str, event: Json, context: PluginContext) -> Any:
        if not self._handle:
            raise PluginError(f"{self._module.__name__} has no function handle")
        return await self._handle(name, args, event, context)

    async def converse(self, text: str, event: Json, context: PluginContext) -> x.Segments | None:
        """The reply of the plugin's session, or None if there is none or it declines the text."""
        key = event["user_id"], event["group_id"]
        async with context.session_manager.transaction(key) as transaction:
            session = transaction.session
            if not session or session.plugin_name != self._host.name:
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
        if function := self._optional("observe_message"):
            handlers["observe"] = partial(self._on_observed, function)
        if function := self._optional("call_bot_name_only"):
            handlers["name_only"] = partial(self._on_name, function)
        declaration["roles"] = list(handlers)
        for command in declaration["commands"]:
            code = command["node"]["code"]
            handlers[command["handler"]] = partial(self._on_command, command["name"], code)
        for job in declaration["schedules"]:
            function = self._required(job.pop("function"))
            handlers[job["handler"]] = partial(self._on_job, function, job.pop("delivery"))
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
        chat = self._host.chat
        await self._run_lifecycle("init")
        self._host.plugin.on_stop(partial(self._run_lifecycle, "shutdown"))
        # Not before now, so that no message meets a plugin that is half set up.
        chat.declaration = self._host.outline["declaration"]
        if chat.available:
            await chat.declare()

    async def _run_lifecycle(self, name: str) -> None:
        """Even a plain `def` runs on the event loop here, where it can start tasks."""
        if callable(function := getattr(self._module, name, None)):
            context = PluginContext(self._host, {"kind": "system"})
            result = function(context) if inspect.signature(function).parameters else function()
            if inspect.isawaitable(result):
                await result

    async def _on_command(self, name: str, code: str, call: x.Context, given: Json) -> x.Outcome:
        args = given["args"]
        admin = await self._secret_admin(call) if self._manages_secrets else None
        context = PluginContext(self._host, call, (code, args), secret_admin=admin)
        try:
            result = await self.command(name, args, call["event"], context)
        finally:
            if admin:
                await admin.close()
        return {"reply": await answer(context, result)}

    async def _secret_admin(self, call: x.Context) -> SecretAdmin | None:
        if not call.get("is_admin") or call["event"].get("group_id") is not None:
            return None
        admin = SecretAdmin(self._host.chat, call["request_id"])
        try:
            await admin.open()
        except PermissionError as error:
            log.warning("%s", error)
            return None
        return admin

    async def _on_session(self, call: x.Context, given: Json) -> x.Outcome:
        context = PluginContext(self._host, call)
        reply = await self.converse(given["text"], call["event"], context)
        return {"declined": True} if reply is None else {"reply": await answer(context, reply)}

    async def _on_close(self, call: x.Context, given: Json) -> x.Outcome:
        event = call["event"]
        session = from_record((event["user_id"], event["group_id"]), given["session"])
        await self.close(event, PluginContext(self._host, call), session)
        return {}

    async def _on_text(self, function: AsyncHandler, call: x.Context, given: Json) -> x.Outcome:
        context = PluginContext(self._host, call)
        result = await function(given["text"], call["event"], context)
        return {"reply": await answer(context, result)}

    async def _on_observed(self, function: AsyncHandler, call: x.Context, given: Json) -> x.Outcome:
        await function(given["text"], call["event"], PluginContext(self._host, call))
        return {}

    async def _on_name(self, function: AsyncHandler, call: x.Context, given: Json) -> x.Outcome:
        context = PluginContext(self._host, call)
        return {"reply": await answer(context, await function(context))}

    async def _on_job(
        self, function: AsyncHandler, delivery: str | None, call: x.Context, given: Json
    ) -> x.Outcome:
        if delivery == "silent":
            call["targets"] = []
        context = PluginContext(self._host, call, delivery=delivery)
        result = await function(context)
        if delivery == "targeted":
            await sending.send_targeted(context.send_action, result)
        elif receipt := sending.receipt_of(result):
            groups = call["targets"] if result else ()
            actions = [x.message_to(None, group_id, list(result)) for group_id in groups]
            await sending.send_all(context.send_action, actions, receipt)
        elif call["targets"]:
            return {"reply": segments(result)}
        return {}

    async def _on_service(self, function: AsyncHandler, call: x.Context, given: Json) -> x.Outcome:
        context = PluginContext(self._host, call)
        value = await function(*given["args"], context, **given["kwargs"])
        if receipt := sending.receipt_of(value):
            # It cannot follow the value into the caller's process.
            await receipt.record(None)
        return {"value": value}
