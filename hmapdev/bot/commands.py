"""Find the command that a message asks for, check that it may run, and run it."""

from collections.abc import Awaitable
from functools import partial

from hmapdev.bot import patterns, trace
from hmapdev.bot.directory import Directory, Owned
from hmapdev.bot.invoker import Invoker
from hmapdev.bot.metrics import Metrics
from hmapdev.bot.policy import CommandCall, CommandResult, Heard, Interceptor
from hmapdev.bot.replier import Replier
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.journal import Journal
from homeagent.wire import extensions as x
from homeagent.wire.commands import CommandNode, first_word, resolve
from homeagent.wire.frames import Json


class Commands:
    def __init__(
        self,
        directory: Directory,
        invoker: Invoker,
        replier: Replier,
        interceptor: Interceptor,
        metrics: Metrics,
        journal: Journal,
    ) -> None:
        self._directory = directory
        self._invoker = invoker
        self._replier = replier
        self._phrases = replier.phrases
        self._interceptor = interceptor
        self._metrics = metrics
        self._journal = journal

    async def run_triggered(self, heard: Heard) -> bool:
        """Whether the message starts with a plugin's trigger."""
        word, args = _trigger(heard)
        command = self._directory.by_trigger.get(word)
        if not command:
            return False
        node = command.item["node"]
        if node["subcommands"]:
            node, _ = resolve(node, args)[-1]
        if refusal := self._refusal(heard, node, command.item.get("admin_only", False)):
            await self._replier.say(heard, refusal)
        else:
            await self._run(heard, command, {"args": args})
        return True

    async def run_matched(self, heard: Heard) -> bool | None:
        """None if no pattern matches, or else whether the message needs nothing more."""
        text = heard.wording.plain_text
        found = await patterns.first_match(self._directory.patterns, text, self._journal)
        bare_text = heard.message.payload.get("bare_text")
        if not found and bare_text and bare_text != text:
            text = bare_text
            found = await patterns.first_match(self._directory.patterns, text, self._journal)
        if not found:
            return None
        command, groups = found
        if command.item.get("admin_only") and not heard.request.context["is_admin"]:
            await self._replier.say(heard, self._phrases.forbidden)
            return True
        return await self._run(heard, command, {"text": text, "groups": groups})

    async def answer_for_bot(self, heard: Heard) -> bool:
        """Whether the message is a built-in command, or one whose plugin is down."""
        word, args = _trigger(heard)
        if builtin := self._directory.builtins.get(word):
            refusal = self._refusal(heard, builtin.node, admin_only=False)
            with trace.step("handler", plugin=builtin.node["plugin"], name=builtin.node["name"]):
                await self._replier.say(heard, refusal or await builtin.run(heard.message, args))
            return True
        if word in self._directory.absent_triggers or await self._matches_absent(heard):
            await self._replier.say(heard, self._phrases.unavailable)
            return True
        return False

    async def _matches_absent(self, heard: Heard) -> bool:
        # A pattern may match every message, so only what looks like a command gets an answer.
        absent = self._directory.absent_patterns if heard.wording.has_command_prefix else []
        return bool(await patterns.first_match(absent, heard.wording.plain_text, self._journal))

    def _run(self, heard: Heard, command: Owned[x.Command], arguments: Json) -> Awaitable[bool]:
        call = CommandCall(command.slot.name, command.item["name"], arguments)
        return self._interceptor.command(heard, call, partial(self._invoke, heard, command))

    async def _invoke(
        self, heard: Heard, command: Owned[x.Command], arguments: Json
    ) -> CommandResult:
        (slot, item), request = command, heard.request
        try:
            running = self._invoker.in_turn(
                slot, item["handler"], request.context, arguments, item.get("timeout", 0)
            )
            outcome = await self._metrics.timed(slot.name, item["name"], running)
            reply = outcome.get("reply")
            await self._replier.relay(request, heard.message.speaker, slot.name, reply)
        except CallError as error:
            await self._replier.say(heard, self._replier.record_failure(request, slot.name, error))
            return CommandResult(success=False, value=None, stop=True)
        return CommandResult(True, outcome.get("value"), outcome.get("stop", False))

    def _refusal(self, heard: Heard, node: CommandNode, admin_only: bool) -> str:
        is_admin, permission = heard.request.context["is_admin"], node["permission"]
        chat_type = "private" if heard.message.speaker.group_id is None else "group"
        if admin_only and not is_admin:
            return self._phrases.forbidden
        if chat_type not in node["contexts"]:
            return self._phrases.wrong_chat
        if permission == "public" or is_admin:
            return ""
        if permission == "bot_admin":
            return self._phrases.forbidden
        return "" if heard.message.role in ("owner", "admin") else self._phrases.not_group_admin


def _trigger(heard: Heard) -> tuple[str, str]:
    """The word that may be a command, and the text after it."""
    if heard.is_for_bot and not heard.wording.is_only_bot_name:
        return first_word(heard.wording.clean_text)
    return "", ""
