"""Offer a message to the commands that have its trigger, and to the patterns that match it."""

from functools import partial

from hmapdev.bot.inbound.triggers import Command, Triggers, refusal_of
from hmapdev.bot.messages import phrases, trace
from hmapdev.bot.outbound.replier import Replier
from hmapdev.bot.pipeline import CommandCall, CommandResult, Heard, Pipeline, wrapped
from hmapdev.bot.plugins import patterns
from hmapdev.bot.plugins.metrics import Metrics
from hmapdev.bot.rules.grants import GATEWAY
from hmapdev.bot.rules.guard import Guard
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.logs.journal import Journal
from homeagent.wire import extensions as x
from homeagent.wire.commands import first_word, resolve
from homeagent.wire.frames import Json

_REFUSALS = {
    phrases.FORBIDDEN: "is only for bot admins",
    phrases.NOT_GROUP_ADMIN: "is only for a group's admins",
    phrases.WRONG_CHAT: "is not for this kind of chat",
}


class Commands:
    def __init__(
        self,
        pipeline: Pipeline,
        triggers: Triggers,
        guard: Guard,
        replier: Replier,
        metrics: Metrics,
        journal: Journal,
    ) -> None:
        self._pipeline = pipeline
        self._triggers = triggers
        self._guard = guard
        self._replier = replier
        self._metrics = metrics
        self._journal = journal

    async def offer_to_commands(self, heard: Heard) -> bool:
        """A pattern that opens with a trigger, such as `^/sign`, takes its turn here."""
        word, _ = await self._trigger(heard)
        return await self._offer(heard, self._triggers.by_trigger.get(word, []))

    async def offer_to_patterns(self, heard: Heard) -> bool:
        if heard.wording.is_empty:
            return False
        word, _ = await self._trigger(heard)
        # A pattern may match every message, so one that is down answers only for a command.
        left = [
            command
            for command in self._triggers.patterns
            if word not in command.triggers
            and (heard.wording.has_command_prefix or not self._triggers.is_down(command))
        ]
        return await self._offer(heard, left)

    async def knows(self, heard: Heard) -> bool:
        """Whether the message is a command, with its prefix."""
        if not heard.wording.has_command_prefix:
            return False
        word, _ = await self._trigger(heard)
        listed = [command for command in self._triggers.patterns if command.triggers]
        for command in (*self._triggers.by_trigger.get(word, ()), *listed):
            is_on = command.plugin not in heard.off
            if is_on and await self._arguments(heard, command) is not None:
                return True
        return False

    async def _offer(self, heard: Heard, commands: list[Command]) -> bool:
        for command in commands:
            if heard.is_answered:
                break
            is_off = command.plugin in heard.off
            # Where it is off, it is matched only so that a trace can say so.
            if is_off and not heard.request.trace:
                continue
            if (arguments := await self._arguments(heard, command)) is None:
                continue
            if is_off:
                trace.stopped("rule", f"{command.plugin} is off in this group", command.plugin)
                continue
            call = CommandCall(command.plugin, command.item["name"], arguments)
            if refusal := self._check(heard, command, call):
                await self._replier.say(heard, refusal)
                return True
            replies = heard.request.replies
            run = wrapped(partial(self._run, command), self._pipeline.command_hooks)
            if (await run(heard, call)).taken:
                return True
            heard.is_answered = heard.request.replies > replies
            heard.is_command |= bool(command.triggers)
        return False

    async def _arguments(self, heard: Heard, command: Command) -> Json | None:
        """None if it is a pattern that does not match, or is not for this message."""
        wording = heard.wording
        if wording.is_for_another and command.triggers:
            return None
        word, args = heard.trigger or await self._trigger(heard)
        if not command.is_pattern:
            if heard.is_for_bot:
                return {"trigger": word, "args": args}
            is_bare = command.item.get("bare")
            return {"trigger": word, "args": args, "overheard": True} if is_bare else None
        texts = [wording.plain_text]
        if not wording.is_for_another:
            texts.append(heard.message.payload.get("bare_text", ""))
        if wording.has_command_prefix and command.triggers:
            # As its author would have typed it.
            texts.append(f"/{word} {args}".rstrip())
        for text in map(command.as_declared, dict.fromkeys(filter(None, texts))):
            if (groups := await self._groups(command, text)) is not None:
                return {"text": text, "groups": groups}
        return None

    async def _trigger(self, heard: Heard) -> tuple[str, str]:
        if heard.trigger is None:
            wording = heard.wording
            word, args = first_word(wording.clean_text)
            is_heeded = heard.is_for_bot or word in self._triggers.bare
            heard.trigger = (word, args) if is_heeded and not wording.is_only_bot_name else ("", "")
            # A looser reading must not take it from a pattern that matches it as it stands.
            is_unknown = (
                wording.has_command_prefix and heard.trigger[0] not in self._triggers.by_trigger
            )
            if is_unknown and not await self.knows(heard):
                heard.trigger = self._triggers.split(wording.clean_text)
        return heard.trigger

    async def _groups(self, command: Command, text: str) -> Json | None:
        item = command.item
        try:
            if item["pattern"] and (match := await patterns.search(item["pattern"], text)):
                return dict(match.groupdict())
        except TimeoutError:
            problem = f"the pattern of {item['name']} was too slow, and was skipped"
            self._journal.record("error", command.plugin, problem)
        return {} if text.startswith(tuple(item.get("prefixes", ()))) else None

    async def _run(self, command: Command, heard: Heard, call: CommandCall) -> CommandResult:
        request, speaker = heard.request, heard.message.speaker
        # A hook on the command may have rewritten it since it was let through.
        if request.rewritten_by and (refusal := self._check(heard, command, call)):
            await self._replier.say(heard, refusal)
            return CommandResult(success=False, value=None, taken=True)
        try:
            running = command.run(heard, call.arguments)
            outcome = await self._metrics.timed(call.plugin, call.name, running)
            await self._replier.relay(request, speaker, call.plugin, outcome.get("reply"))
        except CallError as error:
            await self._replier.apologize(request, speaker, call.plugin, error)
            return CommandResult(success=False, value=None, taken=True)
        return CommandResult(True, outcome.get("value"), not outcome.get("declined"))

    def _check(self, heard: Heard, command: Command, call: CommandCall) -> str:
        """What to tell a speaker who may not run it."""
        refusal = _refusal(command, heard.request.context, call.arguments.get("args", ""))
        if refusal:
            trace.stopped("right", f"{call.name} {_REFUSALS[refusal]}", command.plugin)
            if editor := heard.request.rewritten_by:
                what = "keeping the speaker's rights in a message that it rewrote"
                self._guard.refusal(editor, what, [GATEWAY])
        return refusal


def _refusal(command: Command, context: x.Context, args: str) -> str:
    node = command.item.get("node")
    if command.item.get("admin_only") and not context["is_admin"]:
        return phrases.FORBIDDEN
    if not node:
        return ""
    if node["subcommands"]:
        node, _ = resolve(node, args)[-1]
    return refusal_of(node, context)
