"""One turn: the seven stages around calls to a model and to its tools."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from hmapdev.runtime import codec
from hmapdev.runtime.agent import answers, progress, recollection
from hmapdev.runtime.agent.answers import ModelError
from hmapdev.runtime.agent.calls import call_guarded, result_record
from hmapdev.runtime.agent.conversation import Conversation, Input
from hmapdev.runtime.agent.menu import MAX_TOOLS, Menu, mended
from hmapdev.runtime.agent.messages import as_called, sent_back, with_every_result
from hmapdev.runtime.agent.models import DEFAULT_ROUTE, Models
from hmapdev.runtime.agent.outputs import SEND_PREFIX
from hmapdev.runtime.agent.prompt import WITHHELD, Prompt, without_results
from hmapdev.runtime.agent.stages import EVENT_SOURCE, run_stage
from hmapdev.runtime.agent.tools import Tool, result_text
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.services.texts import Texts
from hmapdev.runtime.supervise.supervisor import Supervisor
from homeagent.wire.extensions import ModelAnswer, ModelCall
from homeagent.wire.frames import Json
from homeagent.wire.ring import EventType
from homeagent.wire.stage import FAILED_TURN, RESET, WAS_RESET, Stage

MAX_STEPS = 16


@dataclass
class TurnContext:
    """What all turns share."""

    supervisor: Supervisor
    models: Models
    texts: Texts
    # Told of each step of every turn. What they get is not masked.
    observers: list[Callable[[progress.Step], None]] = field(default_factory=list)
    turn_numbers: Iterator[int] = field(default_factory=lambda: itertools.count(1))
    # The tools that the last request had no room for.
    left_out: list[str] = field(default_factory=list)


class Turn:
    def __init__(self, context: TurnContext, conversation: Conversation, given: Input) -> None:
        self._context = context
        self._conversation = conversation
        self._input = given
        self._number = next(context.turn_numbers)
        self._channel = given.channel or given.source
        self._source_note = {"role": "system", "content": given.origin}
        self._fields: Json = {
            "raw_message": given.text,
            "user_id": given.source,
            "group_id": given.group_id,
            "no_memory": given.no_memory,
            "context_msgs": [self._source_note],
            "media_blocks": given.blocks or None,
            "media_type": _media_type(given.blocks),
            "input_source": given.source,
            "output_channel": self._channel,
        }
        # This turn's messages, as the model sees them now and as later turns will.
        self._messages: list[Json] = []
        self._kept: list[Json] = []
        self._last_message: Json = {}
        self._has_used_tools = False
        self._shows_notes = True
        # The name and arguments of the last step's calls, and of those whose results were refused.
        self._last_calls: list[tuple[str, Any]] = []
        self._withheld: list[tuple[str, Any]] = []

    async def run(self) -> str | None:
        """The reply, or None if nothing answered because no model is configured."""
        try:
            return await self._answer()
        except Exception as error:
            if self._has_used_tools:
                # The next turn must know what has been done, or it would do it again.
                self._conversation.history.keep(with_every_result(self._kept))
            problem = str(error) or type(error).__name__
            self._observe(progress.TurnFailed(self._input.source, self._channel, problem))
            # As in the kernel, so that a plugin that waits for the turn's end hears of it.
            await self._deliver(self._context.supervisor.journal.redact(f"{FAILED_TURN}{error}"))
            raise

    async def _answer(self) -> str | None:
        given = self._input
        reply = await self._stage("on_input")
        if reply is None and given.text.split(maxsplit=1)[:1] == [RESET]:
            self._conversation.history.clear()
            return await self._deliver(WAS_RESET)
        if reply is None:
            self._publish("raw_input", content=self._fields["raw_message"], source=given.source)
            if self._conversation.remembers and self._context.models.configured:
                query = self._fields["raw_message"]
                self._fields["memory"] = await recollection.recall(self._context.texts, query)
            reply = await self._stage("pre_action")
        text = self._fields["raw_message"]
        await self._remember("user", text, given.plugin, "input", given.cleaner)
        if reply is None and not self._context.models.configured:
            return None
        content = [{"type": "text", "text": text}, *given.blocks] if given.blocks else text
        self._add({"role": "user", "content": content}, _kept_as(text, given.context_policy))
        if reply is None:
            self._messages += self._added_context()
            reply = await self._think()
        reply = await self._deliver(reply)
        await self._remember("assistant", reply)
        if reply:
            self._kept.append(self._last_message | {"role": "assistant", "content": reply})
        self._conversation.history.keep(self._kept)
        return reply

    def _added_context(self) -> list[Json]:
        """What handlers put in `context_msgs`. The note of the source is in the instructions."""
        return [
            {"role": entry["role"], "content": _string(entry.get("content"))}
            for entry in self._fields.get("context_msgs") or ()
            if _string(entry.get("role")) and entry != self._source_note
        ]

    async def _deliver(self, reply: str) -> str:
        """As in the kernel, the last two stages see nothing of the earlier ones."""
        extra = self._fields.get("extra")
        fields = {"final_text": reply, "output_channel": self._channel, "extra": extra}
        fields = await self._run_stage("before_output", fields)
        reply = str(fields["final_text"])
        source = self._input.source
        self._publish("agent_output", content=reply, channel=self._channel, source=source)
        await self._run_stage("after_output", fields)
        return reply

    async def _think(self) -> str:
        for step in range(MAX_STEPS):
            menu = self._menu()
            answer = await self._ask(menu)
            message = answer["response"]["choices"][0]["message"]
            response = await self._stage(
                "post_action",
                llm_text=answer["text"],
                reasoning_content=answer["reasoning"],
                token_usage=answers.token_usage(answer["response"]),
                tool_calls=[as_called(call, menu) for call in message.get("tool_calls") or ()],
            )
            if response is not None:
                return response
            self._publish_step(step, answer)
            text, calls = str(self._fields["llm_text"]), self._fields.get("tool_calls")
            if not calls:
                self._last_message = {key: message[key] for key in message if key != "tool_calls"}
                return text
            calls = [{"id": f"call_{self._number}_{step}_{n}"} | c for n, c in enumerate(calls)]
            self._add(sent_back(message, calls, None if text == answer["text"] else text))
            self._last_calls = [(call["name"], call.get("arguments")) for call in calls]
            blocks = [block for call in calls for block in await self._use_tool(menu, call)]
            if blocks:
                self._messages.append({"role": "user", "content": blocks})
        raise CallError(f"the model was still calling tools after {MAX_STEPS} steps")

    def _menu(self) -> Menu:
        menu = Menu(self._conversation.tools())
        if menu.left_out and menu.left_out != self._context.left_out:
            self._context.left_out = menu.left_out
            text = f"a model takes {MAX_TOOLS} tools, so it is not offered"
            self._context.supervisor.journal.record(
                "warning", "", f"{text} {', '.join(menu.left_out)}"
            )
        return menu

    async def _ask(self, menu: Menu) -> ModelAnswer:
        """Nothing is shed for good unless the provider then answers."""
        history, prompt = self._conversation.history, self._prompt()
        try:
            answer = await self._ask_with(menu, prompt)
        except ModelError as error:
            has_failed_before, history.has_failed = history.has_failed, True
            answer = await self._ask_lighter(menu, prompt, error, has_failed_before)
        history.has_failed = False
        return answer

    async def _ask_lighter(
        self, menu: Menu, prompt: Prompt, refusal: ModelError, has_failed_before: bool
    ) -> ModelAnswer:
        for what, lighter in prompt.lighter(refusal, has_failed_before):
            try:
                answer = await self._ask_with(menu, lighter)
            except ModelError as error:
                if not (error.is_refusal or error.category == refusal.category):
                    raise
            else:
                self._context.supervisor.journal.record(
                    "warning", "", f"a request that had failed was answered without {what}"
                )
                self._shed(prompt, lighter)
                return answer
        raise refusal

    def _shed(self, prompt: Prompt, lighter: Prompt) -> None:
        if prompt.history != lighter.history:
            self._conversation.history.clear()
        if (prompt.notes, prompt.recalled) != (lighter.notes, lighter.recalled):
            self._shows_notes = False
        self._messages = lighter.messages
        if lighter.messages == without_results(lighter.messages):
            self._kept = without_results(self._kept)
            self._withheld += self._last_calls

    def _prompt(self) -> Prompt:
        conversation = self._conversation
        recalled = [str(item.get("content")) for item in self._fields.get("memory") or ()]
        return Prompt(
            conversation.instructions,
            recalled if self._shows_notes else [],
            conversation.history.messages(),
            conversation.notes() if self._shows_notes else [],
            self._messages,
        )

    async def _ask_with(self, menu: Menu, prompt: Prompt) -> ModelAnswer:
        body: Json = {"messages": prompt.whole()}
        if menu.tools:
            body["tools"] = menu.definitions()
        return await self._conversation.ask({"route": DEFAULT_ROUTE, "body": body}, self._send)

    async def _send(self, call: ModelCall) -> ModelAnswer:
        began, call = time.monotonic(), call.copy()
        if tools := call["body"].get("tools"):
            call["body"] = call["body"] | {"tools": mended(tools)}
        try:
            answer = await self._context.models.call(
                "", call, self._conversation.spender, may_be_empty=self._has_used_tools
            )
        except CallError as error:
            self._observe(progress.ModelAsked(call, None, str(error), _since(began)))
            raise
        self._observe(progress.ModelAsked(call, answer, "", _since(began)))
        return answer

    def _publish_step(self, step: int, answer: ModelAnswer) -> None:
        usage = answers.token_usage(answer["response"])
        self._publish(
            "agent_llm_chain",
            content=self._fields["llm_text"],
            reasoning=answer["reasoning"],
            tool_calls=self._fields.get("tool_calls") or None,
            phase="intermediate",
            turn=step,
            usage={key.removesuffix("_tokens"): count for key, count in usage.items()},
        )
        if answer["reasoning"]:
            self._publish("reasoning", content=answer["reasoning"], channel=self._channel)

    async def _use_tool(self, menu: Menu, call: Json) -> Sequence[Json]:
        """Add the tool's result to the messages, and give any media that came with it."""
        name, tool, began = call["name"], menu.tools.get(call["name"]), time.monotonic()
        plugin = tool.plugin if tool else ""
        denial = WITHHELD if (name, call.get("arguments")) in self._withheld else None
        self._has_used_tools = True
        arguments, outcome, is_denied = await call_guarded(tool, call, self._advance, denial)
        record, text = (
            result_record(call | {"plugin": plugin}, outcome),
            result_text(outcome.result),
        )
        kept = _kept_as(text, tool.offer.context_policy if tool else "")
        self._add({"role": "tool", "tool_call_id": call["id"], "content": text}, kept)

        success, status = outcome.success, "denied" if is_denied else "ok"
        journal = self._context.supervisor.journal
        journal.record("tool", plugin, f"{name}: {text}", record | {"arguments": arguments})
        details = {"tool": name, "plugin": plugin, "args": arguments, "result": text}
        self._publish("tool_call", **details, status=status, channel=self._channel)
        self._observe(progress.ToolUsed(name, plugin, arguments, text, success, _since(began)))
        if tool and success and not tool.offer.no_memory:
            await self._remember_use(tool, arguments, text)
        return outcome.blocks

    async def _remember_use(self, tool: Tool, arguments: Json, result: str) -> None:
        name = tool.offer.name
        if name.startswith(SEND_PREFIX):
            sent, channel = codec.as_text(arguments.get("payload", "")), name[len(SEND_PREFIX) :]
            await self._remember("assistant", sent, tool.plugin, "output", channel)
        else:
            await self._remember("tool", result, tool.plugin, "tool", name)

    async def _remember(
        self, role: str, text: str, plugin: str = "", scope: str = "", name: str = ""
    ) -> None:
        if not (self._conversation.remembers and text):
            return
        cleaned = await recollection.cleaned(self._context.supervisor, plugin, scope, name, text)
        indexed = "" if self._fields.get("no_memory") else cleaned
        await self._context.texts.remember(
            {"role": role, "content": text, "channel": self._input.channel}, indexed
        )

    async def _stage(self, stage: Stage, **fields: Any) -> str | None:
        """Run a stage over the turn's fields, and give the response if one was set."""
        response: str | None = (await self._advance(stage, fields)).get("response")
        return response

    async def _advance(self, stage: Stage, added: Json) -> Json:
        """The turn keeps the fields that the stage leaves, all but its response."""
        fields = await self._run_stage(stage, self._fields | added)
        self._fields = {name: fields[name] for name in fields if name != "response"}
        return fields

    async def _run_stage(self, stage: Stage, fields: Json) -> Json:
        return await run_stage(self._context.supervisor, stage, fields, self._conversation.excluded)

    def _add(self, message: Json, kept_content: str | None = None) -> None:
        self._messages.append(message)
        self._kept.append(message if kept_content is None else message | {"content": kept_content})

    def _publish(self, kind: EventType, **payload: Any) -> None:
        self._context.supervisor.publish(kind, EVENT_SOURCE, payload, self._conversation.excluded)

    def _observe(self, step: progress.Step) -> None:
        for observer in self._context.observers:
            observer(step)


def _since(began: float) -> float:
    return time.monotonic() - began


def _string(value: Any) -> str:
    return value if isinstance(value, str) else ""


def _media_type(blocks: list[Json]) -> str | None:
    for kind in ("image", "audio"):
        if any(block.get(f"{kind}_url") for block in blocks):
            return kind
    return None


def _kept_as(text: str, policy: str) -> str:
    return "(no longer in context)" if policy == "prune" else text
