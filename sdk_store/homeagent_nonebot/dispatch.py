"""Give the bot's events to NoneBot, each once, and tell the bot whether they were taken."""

import time
from collections import deque
from contextlib import suppress
from functools import partial
from unicodedata import normalize

from nonebot.exception import IgnoredException
from nonebot.matcher import Matcher, matchers
from nonebot.message import run_postprocessor, run_preprocessor
from nonebot.typing import T_State

from homeagent import KernelError, PluginError
from homeagent.chatlink import ChatLink
from homeagent.onebot import messages
from homeagent.wire import extensions as x
from homeagent.wire.commands import CommandNode
from homeagent.wire.frames import Json
from homeagent_nonebot import commands, turns
from homeagent_nonebot.adapter import Adapter

_LISTENED_TO = ("message", "notice", "request")
_LONGEST_PATIENCE = 600


class Dispatcher:
    def __init__(self, chat: ChatLink, adapter: Adapter) -> None:
        self._chat, self._adapter = chat, adapter
        self._nodes: list[CommandNode] = []
        # The triggers that the owner has renamed or switched off, or that another plugin has.
        self._lost: set[str] = set()
        # A message that a session or a command declines is offered to the listener next.
        self._declined: deque[str] = deque(maxlen=256)
        matchers.set_provider(turns.WatchedMatchers)
        run_preprocessor(_before_matcher)
        run_postprocessor(_after_matcher)

    async def declare(self) -> None:
        chat, declared = self._chat, list(commands.declared(self._chat.plugin.name))
        self._nodes = [each["node"] for each in declared if "pattern" not in each]
        chat.handlers |= {
            each["handler"]: partial(self._on_command, each["node"])
            for each in declared
            if each["handler"]
        }
        chat.handlers |= {"event": self._on_event, "session": self._on_answer}
        chat.handlers["close_session"] = self._on_exit
        chat.declaration = x.Declaration(
            commands=declared,
            listeners=[x.Listener(name=kind, handler="event") for kind in _LISTENED_TO],
            roles=["session", "close_session"],
            asks=True,
        )
        chat.watchers.append(self._follow)
        await chat.declare()

    def _follow(self, update: x.State) -> None:
        if "catalog" in update:
            own = [node for node in update["catalog"] if node["plugin"] == self._chat.plugin.name]
            self._lost = _triggers(self._nodes) - _triggers(own)

    async def _on_event(self, context: x.Context, given: Json) -> x.Outcome:
        return await self._offer(context, context["event"], self._lost)

    async def _on_command(self, node: CommandNode, context: x.Context, given: Json) -> x.Outcome:
        event, typed, own = context["event"], given["trigger"], _triggers([node])
        trigger = typed if typed in own else min(own & self._lost or own)
        # NoneBot knows neither the owner's name for it, nor a prefix in full width.
        prefixes = self._chat.state["bot"]["command_prefixes"]
        starts = self._adapter.config.command_start
        start = next((each for each in prefixes if each in starts), max(starts, default=""))
        forms = [prefix + typed for prefix in prefixes] + ([typed] if trigger != typed else [])
        event = event | {"message": _respelt(event["message"], forms, start + trigger)}
        return await self._offer(context, event, self._lost - {trigger})

    async def _on_answer(self, context: x.Context, given: Json) -> x.Outcome:
        await self._write_session(context, None)
        return await self._on_event(context, given)

    async def _on_exit(self, context: x.Context, given: Json) -> x.Outcome:
        for matcher in [each for level in matchers.values() for each in level if each.temp]:
            if str(id(matcher)) in given["session"]["data"]:
                matcher.destroy()
        return {}

    async def _offer(self, context: x.Context, payload: Json, barred: set[str]) -> x.Outcome:
        if context["request_id"] in self._declined or payload.get("platform", "qq") != "qq":
            return {"declined": True}
        if not (event := self._adapter.json_to_event(_completed(payload))):
            return {"declined": True}
        bot, turn = self._adapter.bot_for(str(event.self_id)), turns.Turn(context, barred)
        # A handler that outlasted the runtime's timeout would be reported as stuck.
        timeout = self._chat.state["limits"]["timeout_seconds"] or _LONGEST_PATIENCE
        await turn.run(bot.handle_event(event), patience=timeout * 0.9)
        if asked := [each for each in turn.questions if each.temp and each.expire_time]:
            await self._write_session(context, self._session(asked))
        if turn.error and not turn.has_replied:
            raise PluginError(f"{type(turn.error).__name__}: {turn.error}")
        if turn.has_replied or turn.is_claimed:
            return {}
        self._declined.append(context["request_id"])
        return {"declined": True}

    def _session(self, asked: list[type[Matcher]]) -> x.Session:
        """It brings the answer here, ahead of other plugins' commands and patterns."""
        now, ids = time.time(), [str(id(matcher)) for matcher in asked]
        return x.Session(
            plugin=self._chat.plugin.name,
            session_id=ids[0],
            data=ids,
            timeout=max(each.expire_time.timestamp() for each in asked if each.expire_time) - now,
            created_at=now,
            updated_at=now,
            version=0,
        )

    async def _write_session(self, context: x.Context, session: x.Session | None) -> None:
        user, group = context["event"].get("user_id", 0), context["event"].get("group_id")
        write = x.SessionWrite(user_id=user, group_id=group, session=session, replaces=None)
        with suppress(KernelError):  # The listener may yet be given the answer.
            await self._chat.call(x.WRITE_SESSION, write)


async def _before_matcher(matcher: Matcher, state: T_State) -> None:
    if turn := turns.current():
        command = state.get("_prefix", {}).get("command") or ()
        if turn.barred and commands.triggers_of(type(matcher)) and ".".join(command) in turn.barred:
            raise IgnoredException("the bot has given its trigger another use")
        turn.note_run(type(matcher))


async def _after_matcher(matcher: Matcher, exception: Exception | None) -> None:
    if turn := turns.current():
        turn.is_claimed |= matcher.block
        if exception and (matcher.temp or commands.triggers_of(type(matcher))):
            turn.error = exception


def _triggers(nodes: list[CommandNode]) -> set[str]:
    return {word for node in nodes for word in (node["name"], *node["aliases"])}


def _respelt(segments: x.Segments, forms: list[str], command: str) -> x.Segments:
    """The message with `command` in place of the first of `forms` that it has, in any width."""
    for index, segment in enumerate(segments):
        text = segment["data"]["text"] if segment["type"] == "text" else ""
        for form in forms:
            if (start := _narrow(text).find(_narrow(form))) >= 0:
                respelt = messages.text(text[:start] + command + text[start + len(form) :])
                return [*segments[:index], respelt, *segments[index + 1 :]]
        if text.strip():
            break
    return segments


def _narrow(text: str) -> str:
    return "".join(normalize("NFKC", character)[0] for character in text)


def _completed(payload: Json) -> Json:
    """NoneBot's models require keys that some clients, and the simulated chat, leave out."""
    usual: Json = {"time": int(time.time()), "self_id": 0}
    if payload["post_type"] == "message":
        sub_type = "normal" if payload["message_type"] == "group" else "friend"
        usual |= {"sub_type": sub_type, "font": 0, "message_id": 0}
    return usual | {key: value for key, value in payload.items() if value is not None}
