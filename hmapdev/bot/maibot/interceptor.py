"""Fire MaiBot's hooks around receiving, commands, sending and talk, and keep its history."""

import dataclasses
import random
from functools import partial

from msgspec.structs import replace

from hmapdev.bot import events
from hmapdev.bot.events import Event, MessageEvent, NoticeEvent
from hmapdev.bot.hooks import Hooks
from hmapdev.bot.maibot.describer import with_text
from hmapdev.bot.maibot.facilities import Facilities, Records
from hmapdev.bot.maibot.prompts import PROMPT_HOOKS, HookedRequest
from hmapdev.bot.maibot.steering import message_tag
from hmapdev.bot.outgoing import Outgoing, failed, segments_to_send
from hmapdev.bot.policy import CommandCall, CommandResult, Deliver, Heard, RunCommand, TalkPlan
from hmapdev.bot.requests import Request
from hmapdev.runtime import codec
from hmapdev.runtime.agent.conversation import SendToModel
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.journal import Journal
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json

_ON_NOTICES = ("chat.receive.before_process", "chat.receive.after_process")
_ON_RECEIVING = (*_ON_NOTICES, "on_message")
_BEFORE_COMMAND = "chat.command.before_execute"
_AFTER_COMMAND = "chat.command.after_execute"
_BEFORE_SENDING = ("send_service.after_build_message", "send_service.before_send")
_AFTER_SENDING = "send_service.after_send"
# A hook may change a message, but never make it another sender's or another chat's.
_FIXED_KEYS = ("post_type", "message_type", "user_id", "group_id", "self_id", "message_id")


class HookInterceptor:
    """Until a plugin wants hooks or a history, there are no records, and all passes."""

    def __init__(self, hooks: Hooks, facilities: Facilities, journal: Journal) -> None:
        self._hooks = hooks
        self._facilities = facilities
        self._journal = journal

    async def receive(self, request: Request, event: Event) -> Event | None:
        if not (records := self._facilities.records):
            return event
        if isinstance(event, NoticeEvent):
            return event if await self._pass_notice(records, request, event) else None
        hooks = self._hooks.among(_ON_RECEIVING)
        payload = records.describer.received(event.payload)
        if hooks:
            payload = await records.describer.fetched(payload)
        message = self._become(request, event, payload)
        for name in hooks:
            given = {"message": message.payload}
            stopped, arguments = await self._hooks.fire(name, given, request.context)
            if stopped:
                return None
            message = self._adopt(request, message, arguments["message"])
        records.history.record(message.payload)
        return message

    async def _pass_notice(self, records: Records, request: Request, notice: NoticeEvent) -> bool:
        """The hooks see it as a message. They can stop it, but not change it."""
        if notice.payload["post_type"] != "notice":
            return True
        payload = records.describer.notice(notice)
        for name in self._hooks.among(_ON_NOTICES):
            if (await self._hooks.fire(name, {"message": payload}, request.context)).stopped:
                return False
        if payload["group_id"] or payload["user_id"]:
            records.history.record(payload)
        return True

    async def command(self, heard: Heard, call: CommandCall, run: RunCommand) -> bool:
        if not (records := self._facilities.records):
            return (await run(call.arguments)).stop
        message = heard.message
        # Only a MaiBot plugin's command has groups, and needs the pictures.
        if "groups" in call.arguments:
            payload = await records.describer.fetched(message.payload)
            message = self._become(heard.request, message, payload)
        with records.history.running_command(message.payload):
            return await self._run_between_hooks(heard.request, message, call, run)

    async def _run_between_hooks(
        self, request: Request, message: MessageEvent, call: CommandCall, run: RunCommand
    ) -> bool:
        about = {"message": message.payload, "command_name": call.name, "plugin": call.plugin}
        about["matched_groups"] = call.arguments.get("groups", {})
        stopped, changed = await self._hooks.fire(_BEFORE_COMMAND, about, request.context)
        if stopped:
            return True
        about["message"] = self._adopt(request, message, changed["message"]).payload
        about["matched_groups"] = changed["matched_groups"]
        result = await run(call.arguments | {"groups": changed["matched_groups"]})
        if "groups" in call.arguments and isinstance(result.value, dict):
            # The adapter reports an exception so, since MaiBot tells the chat nothing of it.
            problem = f"request {request.id}: {result.value.get('report')}"
            self._journal.record("error", call.plugin, problem)
            result = CommandResult(False, result.value.get("error"), result.stop)
        report = {
            "success": result.success,
            "response": result.value,
            "intercept_message_level": result.stop,
            "continue_process": not result.stop,
        }
        _, changed = await self._hooks.fire(_AFTER_COMMAND, about | report, request.context)
        return not changed["continue_process"]

    async def send(self, outgoing: Outgoing, context: x.Context, deliver: Deliver) -> x.Sent:
        if not (records := self._facilities.records):
            return await deliver(outgoing)
        arguments = dict(outgoing.options)
        text = str(arguments.get("processed_plain_text") or "")
        outgoing = replace(outgoing, details=records.describer.sent(outgoing.as_event(), text))
        for name in self._hooks.among(_BEFORE_SENDING):
            arguments["message"] = outgoing.as_event()
            stopped, arguments = await self._hooks.fire(name, arguments, context)
            if stopped:
                return failed(f"a hook on {name} stopped it")
            changed = codec.checked(arguments["message"], Json, "a hook's message")
            outgoing = _edited(records, outgoing, changed)
        sent = await deliver(outgoing)
        if sent["status"] != "failed":
            outgoing = replace(outgoing, message_id=sent["data"]["message_id"])
            if arguments.get("storage_message", True):
                records.history.record(outgoing.as_event())
        arguments |= {"message": outgoing.as_event(), "sent": sent["status"] == "sent"}
        await self._hooks.fire(_AFTER_SENDING, arguments, context)
        return sent

    def plan_talk(self, plan: TalkPlan) -> TalkPlan:
        if not (records := self._facilities.records):
            return plan
        wanted = plan.wanted or bool(self._hooks.among(PROMPT_HOOKS))
        if plan.context.get("kind") == "user":
            chance = self._facilities.facts.chance(plan.address.session_id)
            wanted = wanted and random.random() < chance
        conversation = dataclasses.replace(plan.conversation, ask=partial(self._ask, records, plan))
        return replace(plan, wanted=wanted, conversation=conversation)

    async def _ask(
        self, records: Records, plan: TalkPlan, call: x.ModelCall, send: SendToModel
    ) -> x.ModelAnswer:
        session_id, call = plan.address.session_id, call.copy()
        event = plan.context["event"]
        needs_id = call["body"].get("tools") or self._hooks.among(PROMPT_HOOKS)
        tags = [message_tag(event)] if needs_id and event.get("message_id") else []
        prompt = self._facilities.notes.added_to(call["body"]["messages"], session_id, *tags)
        call["body"] = call["body"] | {"messages": prompt}
        answer = await HookedRequest(self._hooks, plan.context, call).answer(send)
        records.usage.record_tools(session_id, answer)
        return answer

    def _adopt(self, request: Request, message: MessageEvent, changed: object) -> MessageEvent:
        """Take a hook's version of the message, which later handlers then see."""
        payload = message.payload
        if changed is payload or not isinstance(changed, dict):
            return message
        kept = {key: payload[key] for key in _FIXED_KEYS if key in payload}
        try:
            adopted = events.read_message(payload | changed | kept, any_ids=True).payload
        except CallError as error:
            self._journal.record("error", "", f"ignored a hook's message: {error}")
            return message
        if adopted["plain_text"] and adopted["plain_text"] != payload["plain_text"]:
            adopted["bare_text"] = ""
        elif adopted["message"] != payload["message"]:
            adopted = with_text(adopted)
        return self._become(request, message, adopted)

    @staticmethod
    def _become(request: Request, message: MessageEvent, payload: Json) -> MessageEvent:
        request.context["event"] = payload
        return replace(message, segments=payload["message"], payload=payload)


def _edited(records: Records, outgoing: Outgoing, changed: Json) -> Outgoing:
    """Its text follows its segments, unless the hook has given one."""
    segments, text = segments_to_send(changed.get("message")), changed.get("plain_text") or ""
    if text == outgoing.details["plain_text"]:
        if segments == outgoing.segments:
            return outgoing
        text = ""
    outgoing = replace(outgoing, segments=segments)
    return replace(outgoing, details=records.describer.sent(outgoing.as_event(), str(text)))
