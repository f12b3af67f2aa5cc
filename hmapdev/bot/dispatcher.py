"""Decide who answers a message: XiaoQing's steps A to G, with hooks and patterns among them."""

import random
from typing import TYPE_CHECKING

from hmapdev.bot import builtin, events, patterns, replies, urls
from hmapdev.bot.directory import Owned
from hmapdev.bot.requests import Request
from hmapdev.runtime.errors import CallError, UnavailableError
from hmapdev.runtime.slot import Slot
from homeagent.onebot import messages
from homeagent.wire import commands
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json

if TYPE_CHECKING:
    from hmapdev.bot.hub import Chat

_RECEIVE_HOOKS = ("chat.receive.before_process", "chat.receive.after_process", "on_message")
_URL_PLUGIN = "url_parser"
_DEFAULT_PROVIDER = "smalltalk"
# This provider also gets the group messages that are not addressed to the bot.
_EAGER_PROVIDER = "xiaoqing_chat"


class Dispatch:
    """The handling of one message."""

    _parsed: events.Parsed

    def __init__(self, chat: "Chat", request: Request) -> None:
        self._chat = chat
        self._request = request
        self._context = request.context
        self._event = request.context["event"]
        self._key = self._event["user_id"], self._event["group_id"]
        self._pattern_matched = False

    async def run(self) -> None:
        chat = self._chat
        if chat.directory.hooks and not await self._pass_receive_hooks():
            return
        chat.note_message(self._event, {})
        self._parsed = parsed = events.parse(self._event, chat.settings.config)
        session = chat.sessions.active(self._key)
        word, args = commands.first_word(parsed.clean_text)
        passes = bool(
            session
            or parsed.is_addressed
            or self._event["group_id"] is None
            or not chat.settings.config.require_bot_name_in_group
        )
        command = chat.directory.by_trigger.get(word) if passes else None
        if session and not (parsed.is_url_only or parsed.is_only_bot_name):
            if await self._continue_session(session):
                return
        elif parsed.is_empty:
            return
        if command and not parsed.is_only_bot_name:
            await self._run_command(command, args)
        elif not (chat.directory.patterns and await self._run_pattern()):
            await self._without_command(word, args, passes, observed=not session)

    async def _without_command(self, word: str, args: str, passes: bool, observed: bool) -> None:
        parsed = self._parsed
        own = builtin.BY_TRIGGER.get(word) if passes and not self._pattern_matched else None
        if observed and not (own or parsed.is_url_only or parsed.has_command_prefix):
            await self._ask(self._provider, "observe")
        if not passes:
            if self._provider == _EAGER_PROVIDER and not parsed.is_url_only:
                await self._small_talk()
        elif parsed.is_url_only:
            await self._describe_url()
        elif parsed.is_only_bot_name:
            reply = await self._ask_provider("name_only")
            await self._reply(random.choice(replies.CALLED) if reply is None else reply)
        elif own:
            refusal = self._refusal(own.node, admin_only=False)
            await self._reply(refusal or await own.run(self._chat, self._event, args))
        elif parsed.has_command_prefix and word[:1].isalpha():
            if not self._pattern_matched:
                await self._reply(replies.unknown_command(word))
        elif not parsed.is_empty:
            await self._small_talk()

    async def _pass_receive_hooks(self) -> bool:
        for name in filter(self._chat.directory.hooks.__contains__, _RECEIVE_HOOKS):
            stopped, arguments = await self._fire(name, {})
            if stopped:
                return False
            self._adopt(arguments["message"])
        return True

    async def _fire(self, hook: str, arguments: Json) -> tuple[bool, Json]:
        return await self._chat.hooks.fire(
            hook, {"message": self._event} | arguments, self._context
        )

    def _adopt(self, changed: object) -> None:
        """Take a hook's version of the message, but never another sender or chat."""
        if changed is not self._event and isinstance(changed, dict):
            fixed = ("post_type", "message_type", "user_id", "group_id", "self_id", "message_id")
            kept = {key: self._event[key] for key in fixed if key in self._event}
            try:
                event = events.normalised(self._event | changed | kept, any_ids=True)
                self._event = self._context["event"] = event
            except CallError as error:
                self._chat.journal.record("error", "", f"ignored a hook's message: {error}")

    async def _continue_session(self, session: x.Session) -> bool:
        """Whether the session took the message."""
        chat, plugin = self._chat, session["plugin"]
        context = self._context | x.Context(session=session)
        declaration = chat.directory.declarations.get(plugin, {})
        slot = chat.directory.playing(plugin, "session")
        reply: x.Segments | str | None
        if self._parsed.text.lower() in x.EXIT_WORDS:
            reply = x.SESSION_ENDED
        elif declaration.get("admin_sessions") and not context["is_admin"]:
            reply = replies.FORBIDDEN
        elif not slot:
            reply = replies.SESSION_UNAVAILABLE
        else:
            try:
                outcome = await self._invoke(slot, "session", context)
                await self._reply(outcome.get("reply"))
                return outcome.get("reply") is not None
            except UnavailableError as error:
                self._complain(plugin, error)
                await self._reply(replies.SESSION_UNAVAILABLE)
                return True
            except CallError as error:
                reply = self._complain(plugin, error)
        await self._ask(plugin, "close_session", context)
        chat.sessions.end(self._key)
        await self._reply(reply)
        return True

    async def _run_command(self, command: Owned[x.Command], args: str) -> None:
        node = command.item["node"]
        if node["subcommands"]:
            node = commands.resolve(node, args)[-1][0]
        if refusal := self._refusal(node, command.item.get("admin_only", False)):
            await self._reply(refusal)
        else:
            await self._execute(command, {"args": args})

    async def _run_pattern(self) -> bool:
        """Whether a pattern matched and its command wants nothing more to happen."""
        found = await patterns.first_match(self._chat, self._parsed.plain_text)
        if not found:
            return False
        command, groups = found
        self._pattern_matched = True
        if command.item.get("admin_only") and not self._context["is_admin"]:
            await self._reply(replies.FORBIDDEN)
            return True
        return await self._execute(command, {"text": self._parsed.plain_text, "groups": groups})

    async def _execute(self, command: Owned[x.Command], arguments: Json) -> bool:
        slot, item = command
        hooked = bool(self._chat.directory.hooks)
        about = {"command_name": item["name"], "plugin": slot.name}
        if hooked:
            about["matched_groups"] = arguments.get("groups", {})
            stopped, changed = await self._fire("chat.command.before_execute", about)
            if stopped:
                return True
            self._adopt(changed["message"])
            arguments["groups"] = about["matched_groups"] = changed["matched_groups"]
        success, outcome = True, x.Outcome(stop=True)
        try:
            outcome = await self._chat.invoker.in_turn(
                slot, item["handler"], self._context, arguments, item.get("timeout", 0)
            )
            await self._reply(outcome.get("reply"))
        except CallError as error:
            success = False
            await self._reply(self._complain(slot.name, error))
        stop = outcome.get("stop", False)
        if hooked:
            result = {"success": success, "response": outcome.get("value")}
            result |= {"intercept_message_level": int(stop), "continue_process": not stop}
            _, changed = await self._fire("chat.command.after_execute", about | result)
            stop = not changed["continue_process"]
        return stop

    def _refusal(self, node: commands.CommandNode, admin_only: bool) -> str:
        is_admin, permission = self._context["is_admin"], node["permission"]
        if admin_only and not is_admin:
            return replies.FORBIDDEN
        if self._event["message_type"] not in node["contexts"]:
            return replies.WRONG_CHAT
        if permission == "public" or is_admin:
            return ""
        if permission == "bot_admin":
            return replies.FORBIDDEN
        return "" if self._context["group_role"] in ("owner", "admin") else replies.NOT_GROUP_ADMIN

    async def _describe_url(self) -> None:
        wanted = self._chat.directory.playing(_URL_PLUGIN, "url") and not self._muted
        if wanted and await urls.is_public(self._parsed.clean_text):
            await self._reply(await self._ask(_URL_PLUGIN, "url"))

    async def _small_talk(self) -> None:
        if self._muted:
            return
        reply = await self._ask_provider("smalltalk")
        if reply is None:
            await self._reply(await self._chat.talk.reply(self._request, self._parsed.clean_text))
        else:
            await self._reply(reply)

    @property
    def _muted(self) -> bool:
        return self._chat.state.is_muted(self._event["group_id"])

    @property
    def _provider(self) -> str:
        return str(self._chat.settings.config.plugins.get("smalltalk_provider", _DEFAULT_PROVIDER))

    async def _ask_provider(self, role: x.Role) -> x.Segments | None:
        reply = await self._ask(self._provider, role)
        if reply is None and self._provider not in (_DEFAULT_PROVIDER, _EAGER_PROVIDER):
            return await self._ask(_DEFAULT_PROVIDER, role)
        return reply

    async def _ask(
        self, plugin: str, role: x.Role, context: x.Context | None = None
    ) -> x.Segments | None:
        """The reply, which may be empty, or None if the plugin lacks the role or fails."""
        if slot := self._chat.directory.playing(plugin, role):
            try:
                return (await self._invoke(slot, role, context or self._context)).get("reply") or []
            except CallError as error:
                self._complain(plugin, error)
        return None

    async def _invoke(self, slot: Slot, role: x.Role, context: x.Context) -> x.Outcome:
        arguments = {"text": self._parsed.clean_text}
        return await self._chat.invoker.in_turn(slot, role, context, arguments)

    def _complain(self, plugin: str, error: CallError) -> str:
        """Record a failure, and give what the chat may be told of it."""
        self._chat.journal.record("error", plugin, f"request {self._request.id}: {error}")
        unavailable = isinstance(error, UnavailableError)
        return replies.UNAVAILABLE if unavailable else x.public_error(self._request.id)

    async def _reply(self, reply: x.Segments | str | None) -> None:
        if reply:
            segments = [messages.text(reply)] if isinstance(reply, str) else reply
            await self._chat.outbox.send(x.message_to(*self._key, segments), self._request)
