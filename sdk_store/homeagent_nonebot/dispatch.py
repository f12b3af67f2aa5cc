"""Give the bot's events to NoneBot, each once, and tell the bot whether they were taken."""

import logging
import time
from collections import deque
from contextlib import suppress
from functools import partial

from nonebot.adapters import Event
from nonebot.exception import IgnoredException
from nonebot.matcher import Matcher, matchers
from nonebot.message import run_postprocessor, run_preprocessor

from homeagent import KernelError, PluginError
from homeagent.chatlink import ChatLink
from homeagent.handlers import place_of
from homeagent.wire import extensions as x
from homeagent.wire.commands import CommandNode
from homeagent.wire.frames import Json
from homeagent_nonebot import turns
from homeagent_nonebot.adapter import Adapter
from homeagent_nonebot.commands import Commands

_LISTENED_TO = ("message", "notice", "request")
_LONGEST_PATIENCE = 600

log = logging.getLogger(__name__)


class Dispatcher:
    def __init__(self, chat: ChatLink, adapter: Adapter) -> None:
        self._chat, self._adapter = chat, adapter
        self._commands = Commands(chat.plugin.name, chat.state["bot"]["command_prefixes"])
        # A message that a command declines is offered to the listener next.
        self._declined: deque[str] = deque(maxlen=256)
        matchers.set_provider(turns.WatchedMatchers)
        run_preprocessor(self._before_matcher)
        run_postprocessor(self._after_matcher)

    async def declare(self) -> None:
        chat, declared = self._chat, self._commands.declared
        chat.handlers |= {
            each["handler"]: partial(self._on_command, each["node"])
            for each in declared
            if each["handler"]
        }
        chat.handlers |= {"event": self._on_event, "session": self._on_answer}
        listeners = [x.Listener(name=kind, handler="event") for kind in _LISTENED_TO]
        chat.declaration = x.Declaration(
            commands=declared, listeners=listeners, roles=["session"], asks=True
        )
        chat.watchers.append(self._commands.follow)
        await chat.declare()

    async def _on_event(self, context: x.Context, given: Json) -> x.Outcome:
        if context["request_id"] in self._declined:
            return {"declined": True}
        return await self._offer(context, context["event"])

    async def _on_answer(self, context: x.Context, given: Json) -> x.Outcome:
        session = given["session"]
        outcome = x.Outcome(declined=True)
        if turns.is_any_open(session["data"]):
            outcome = await self._offer(context, context["event"])
            if outcome:
                self._declined.append(context["request_id"])
        if not turns.is_any_open(session["data"]):
            await self._chat.close_question(context["event"], session["session_id"])
        return outcome

    async def _on_command(self, node: CommandNode, context: x.Context, given: Json) -> x.Outcome:
        commands, event, typed = self._commands, context["event"], given["trigger"]
        trigger = commands.trigger_for(node, typed)
        event = event | {"message": commands.respelt(event["message"], typed, trigger)}
        if context["request_id"] in self._declined:
            return {"declined": True}
        outcome = await self._offer(context, event, trigger)
        if outcome:
            self._declined.append(context["request_id"])
        return outcome

    async def _offer(self, context: x.Context, payload: Json, trigger: str = "") -> x.Outcome:
        """`trigger` is that of the command, if the bot has found one."""
        if payload.get("platform", "qq") != "qq":
            return {"declined": True}
        # Plugins know a superuser by the id alone, so they would obey the hook.
        is_superuser = str(payload.get("user_id")) in self._adapter.config.superusers
        if is_superuser and not context["is_admin"]:
            log.warning("an admin's message is passed over: a hook without `gateway` rewrote it")
            return {"declined": True}
        if not (event := self._adapter.json_to_event(_completed(payload))):
            return {"declined": True}
        bot = self._adapter.bot_for(str(event.self_id))
        turn = turns.Turn(context, barred=self._commands.lost - {trigger})
        # A handler that outlasted the runtime's timeout would be reported as stuck.
        timeout = self._chat.state["limits"]["timeout_seconds"] or _LONGEST_PATIENCE
        await turn.run(bot.handle_event(event), patience=timeout * 0.9)
        if turn.awaited and payload["post_type"] == "message":
            # So that the answer comes here ahead of other plugins' commands and patterns.
            lasting = self._adapter.config.session_expire_timeout.total_seconds()
            with suppress(KernelError):  # Without a session, it still comes to the listener.
                await self._chat.open_question(
                    payload, context["request_id"], lasting, turn.awaited
                )
        for matcher, error in () if turn.has_replied else turn.errors.items():
            # The bot apologises for a command, which another matcher's fault is no reason to do.
            if not trigger or matcher in self._commands.spellings:
                raise PluginError(f"{type(error).__name__}: {error}{place_of(error)}")
        return {} if turn.has_replied or turn.is_claimed else {"declined": True}

    async def _before_matcher(self, matcher: Matcher, event: Event) -> None:
        if turn := turns.current():
            text = event.get_plaintext() if turn.barred and event.get_type() == "message" else ""
            if text and self._commands.trigger_in(text, type(matcher)) in turn.barred:
                raise IgnoredException("the bot has given its trigger another use")
            turn.note_run(type(matcher))

    async def _after_matcher(self, matcher: Matcher, exception: Exception | None) -> None:
        if turn := turns.current():
            turn.is_claimed |= matcher.block
            if exception:
                turn.errors[type(matcher)] = exception


def _completed(payload: Json) -> Json:
    """NoneBot's models require keys that some clients, and the simulated chat, leave out."""
    usual: Json = {"time": int(time.time()), "self_id": 0}
    if payload["post_type"] == "message":
        sub_type = "normal" if payload["message_type"] == "group" else "friend"
        usual |= {"sub_type": sub_type, "font": 0, "message_id": 0}
    return usual | {key: value for key, value in payload.items() if value is not None}
