"""Fire MaiBot's hooks around receiving, commands and sending, and keep its history."""

import random
from dataclasses import replace

from hmapdev.bot import events
from hmapdev.bot.events import Event, Message
from hmapdev.bot.hooks import Hooks
from hmapdev.bot.maibot.provider import Provider
from hmapdev.bot.outgoing import Outgoing, failed, segments_to_send
from hmapdev.bot.policy import CommandCall, Deliver, Heard, RunCommand, TalkPlan
from hmapdev.bot.requests import Request
from hmapdev.runtime import codec
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.journal import Journal
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json

_ON_RECEIVING = ("chat.receive.before_process", "chat.receive.after_process", "on_message")
_BEFORE_COMMAND = "chat.command.before_execute"
_AFTER_COMMAND = "chat.command.after_execute"
_BEFORE_SENDING = ("send_service.after_build_message", "send_service.before_send")
_AFTER_SENDING = "send_service.after_send"
# A hook may change a message, but never make it another sender's or another chat's.
_FIXED_KEYS = ("post_type", "message_type", "user_id", "group_id", "self_id", "message_id")


class HookInterceptor:
    def __init__(self, hooks: Hooks, provider: Provider, journal: Journal) -> None:
        self._hooks = hooks
        self._provider = provider
        self._journal = journal

    async def receive(self, request: Request, event: Event) -> Event | None:
        if not isinstance(event, Message):
            return event
        message = event
        for name in self._hooks.among(_ON_RECEIVING):
            given = {"message": message.payload}
            stopped, arguments = await self._hooks.fire(name, given, request.context)
            if stopped:
                return None
            message = self._adopt(request, message, arguments["message"])
        if history := self._provider.history:
            history.record_message(message.payload, {})
        return message

    async def command(self, heard: Heard, call: CommandCall, run: RunCommand) -> bool:
        if not self._hooks.among((_BEFORE_COMMAND, _AFTER_COMMAND)):
            return (await run(call.arguments)).stop
        context = heard.request.context
        about = {"message": heard.message.payload, "command_name": call.name, "plugin": call.plugin}
        about["matched_groups"] = call.arguments.get("groups", {})
        stopped, changed = await self._hooks.fire(_BEFORE_COMMAND, about, context)
        if stopped:
            return True
        about["message"] = self._adopt(heard.request, heard.message, changed["message"]).payload
        about["matched_groups"] = changed["matched_groups"]
        result = await run(call.arguments | {"groups": changed["matched_groups"]})
        report = {
            "success": result.success,
            "response": result.value,
            "intercept_message_level": int(result.stop),
            "continue_process": not result.stop,
        }
        _, changed = await self._hooks.fire(_AFTER_COMMAND, about | report, context)
        return not changed["continue_process"]

    async def send(self, outgoing: Outgoing, context: x.Context, deliver: Deliver) -> x.Sent:
        history = self._provider.history
        if not (history or self._hooks.among((*_BEFORE_SENDING, _AFTER_SENDING))):
            return await deliver(outgoing)
        arguments = outgoing.options | {"message": outgoing.as_event()}
        for name in self._hooks.among(_BEFORE_SENDING):
            stopped, arguments = await self._hooks.fire(name, arguments, context)
            if stopped:
                return failed(f"a hook on {name} stopped it")
            changed = codec.checked(arguments["message"], Json, "a hook's message")
            outgoing = replace(outgoing, segments=segments_to_send(changed.get("message")))
            arguments["message"] = outgoing.as_event()
        sent = await deliver(outgoing)
        if sent["status"] != "failed":
            outgoing = replace(outgoing, message_id=sent["data"]["message_id"])
            arguments["message"] = outgoing.as_event()
            if history:
                history.record_message(arguments["message"], arguments)
        arguments["sent"] = sent["status"] == "sent"
        await self._hooks.fire(_AFTER_SENDING, arguments, context)
        return sent

    def plan_talk(self, plan: TalkPlan) -> TalkPlan:
        chance = self._provider.facts.chance(plan.address.session_id)
        return replace(plan, wanted=plan.wanted and random.random() < chance)

    def _adopt(self, request: Request, message: Message, changed: object) -> Message:
        """Take a hook's version of the message, which later handlers then see."""
        payload = message.payload
        if changed is payload or not isinstance(changed, dict):
            return message
        kept = {key: payload[key] for key in _FIXED_KEYS if key in payload}
        try:
            adopted = events.read_message(payload | changed | kept, any_ids=True)
        except CallError as error:
            self._journal.record("error", "", f"ignored a hook's message: {error}")
            return message
        request.context["event"] = adopted.payload
        return replace(adopted, speaker=message.speaker)
