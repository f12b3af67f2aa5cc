"""Fire the planner's and the replyer's hooks around each request of a chat's model turn.

MaiBot asks one model what to do, and another what to say. Here one request does both, so it passes
through both sets of hooks. To the planner's hooks, an answer in words is a call of `reply`.
"""

import dataclasses
import random
from functools import partial

from msgspec.structs import replace

from hmapdev.bot.maibot.facts import Facts
from hmapdev.bot.maibot.steering import Notes, message_tag
from hmapdev.bot.maibot.usage import Usage
from hmapdev.bot.messages.requests import Request
from hmapdev.bot.pipeline import TalkPlan
from hmapdev.bot.plugins.hooks import Hooks
from hmapdev.bot.rules.guard import Guard
from hmapdev.runtime import codec
from hmapdev.runtime.agent.answers import token_usage
from hmapdev.runtime.agent.conversation import SendToModel
from homeagent.wire import extensions as x
from homeagent.wire.chats import Address
from homeagent.wire.frames import Json

MAX_RETRIES = 3

_BEFORE_PLAN = "maisaka.planner.before_request"
_AFTER_PLAN = "maisaka.planner.after_response"
_BEFORE_REPLY = "maisaka.replyer.before_request"
_BEFORE_REQUEST = "maisaka.replyer.before_model_request"
_AFTER_REPLY = "maisaka.replyer.after_response"
_POST_PROCESS = "maisaka.reply.before_post_process"
_HOOKS = (
    _BEFORE_PLAN,
    _AFTER_PLAN,
    _BEFORE_REPLY,
    _BEFORE_REQUEST,
    _AFTER_REPLY,
    _POST_PROCESS,
)

_TASK = "replyer"
_REPLY_TOOL = "reply"


class Prompting:
    def __init__(
        self, hooks: Hooks, guard: Guard, facts: Facts, notes: Notes, usage: Usage
    ) -> None:
        self._hooks = hooks
        self._guard = guard
        self._facts = facts
        self._notes = notes
        self._usage = usage

    def plan(self, plan: TalkPlan) -> TalkPlan:
        wanted = plan.wanted or bool(self._hooks.among(_HOOKS))
        if plan.request.context["kind"] == "user":
            wanted = wanted and random.random() < self._facts.chance(plan.address.session_id)
        conversation = dataclasses.replace(
            plan.conversation, notes=partial(self._notes_for, plan), ask=partial(self._ask, plan)
        )
        return replace(plan, wanted=wanted, conversation=conversation)

    def _notes_for(self, plan: TalkPlan) -> list[str]:
        event = plan.request.context["event"]
        needs_id = plan.conversation.tools() or self._hooks.among(_HOOKS)
        tags = [message_tag(event)] if needs_id and event.get("message_id") else []
        return [
            *plan.conversation.notes(),
            *self._notes.of(plan.address.session_id, plan.conversation.excluded),
            *tags,
        ]

    async def _ask(self, plan: TalkPlan, call: x.ModelCall, send: SendToModel) -> x.ModelAnswer:
        answer = await _HookedRequest(self._hooks, self._guard, plan.request, call).answer(send)
        self._usage.record_tools(plan.address.session_id, answer)
        return answer


class _HookedRequest:
    def __init__(self, hooks: Hooks, guard: Guard, request: Request, call: x.ModelCall) -> None:
        self._hooks = hooks
        self._guard = guard
        self._turn = request
        self._call = call
        event = request.context["event"]
        self._session_id = Address.of(event).session_id
        self._message_id = str(event.get("message_id") or "")
        count = len(call["body"]["messages"])
        self._planning = {
            "selected_history_count": count - 1,
            "built_message_count": count,
            "selection_reason": "",
        }
        self._tool_args: Json = {}
        # Why each earlier answer was refused.
        self._refusals: list[str] = []

    async def answer(self, send: SendToModel) -> x.ModelAnswer:
        body = self._call["body"]
        given = {"prompt": body["messages"], "tool_definitions": body.get("tools", [])}
        plan = await self._fire(_BEFORE_PLAN, given | self._planning)
        tools = plan["tool_definitions"]
        while True:
            call = await self._request(plan["prompt"], tools)
            answer = await send(call)
            text, calls = await self._planned(answer, tools)
            if calls or not text:
                return _amended(answer, text, calls)
            text, refusal = await self._reviewed(call, answer, text)
            if refusal is None or len(self._refusals) == MAX_RETRIES:
                return _amended(answer, await self._finished(text), [])
            self._refusals.append(refusal)

    async def _fire(self, hook: str, arguments: Json) -> Json:
        """A change is taken if it keeps the argument's type."""
        given = arguments | {"session_id": self._session_id}
        _, changed, editors = await self._hooks.fire(hook, given, self._turn.context)
        if changed != given:
            self._guard.note_rewrite(self._turn, editors)
        return given | {
            key: value
            for key, value in changed.items()
            if key not in given or type(value) is type(given[key])
        }

    def _attempt(self, task: str) -> Json:
        return {
            "request_type": "maisaka.replyer",
            "task_name": task,
            "attempt": len(self._refusals) + 1,
            "retry_count": len(self._refusals),
            "max_retries": MAX_RETRIES,
            "reply_message_id": self._message_id,
            "selected_expression_ids": [],
            "reply_tool_args": self._tool_args,
        }

    async def _request(self, planned: list[Json], tools: list[Json]) -> x.ModelCall:
        given = self._attempt(_TASK) | {"model_name": "", "extra_prompt": "", "reply_reason": ""}
        wishes = await self._fire(_BEFORE_REPLY, given)
        task, model = wishes["task_name"] or _TASK, wishes["model_name"]
        self._tool_args = wishes["reply_tool_args"]
        retries = [f"Your last answer was refused. {reason}" for reason in self._refusals]
        prompt = _instructed(planned, [wishes["extra_prompt"], *retries])
        given = self._attempt(task) | {"prompt": prompt, "reply_reason": ""}
        given |= {"requested_model_name": model, "selected_model_name": model}
        given["selected_model_visual"] = False
        prompt = (await self._fire(_BEFORE_REQUEST, given))["prompt"]

        body = {key: value for key, value in self._call["body"].items() if key != "tools"}
        body["messages"] = _without_repeats(prompt, planned, self._call["body"]["messages"])
        if tools:
            body["tools"] = tools
        call = self._call.copy()
        call["body"] = body
        if task != _TASK:
            call["route"], call["or_default"] = task, True
        if model:
            call["pinned_model"], call["or_default"] = model, True
        return call

    async def _planned(self, answer: x.ModelAnswer, tools: list[Json]) -> tuple[str, list[Json]]:
        """The answer's text and tool calls. With neither, the bot stays silent."""
        calls = answer["response"]["choices"][0]["message"].get("tool_calls") or []
        arguments = codec.as_text({"msg_id": self._message_id} | self._tool_args)
        reply = {"id": _REPLY_TOOL, "function": {"name": _REPLY_TOOL, "arguments": arguments}}
        message = {"role": "assistant", "content": answer["text"], "tool_calls": calls or [reply]}
        given = {"answer": [message]} | self._planning | token_usage(answer["response"])
        changed = (await self._fire(_AFTER_PLAN, given))["answer"]
        if changed == [message]:
            return answer["text"], calls
        offered = {tool["function"]["name"] for tool in tools}
        wanted = [call for each in changed for call in each.get("tool_calls") or ()]
        if calls := [call for call in wanted if call["function"]["name"] in offered]:
            return _text_of(changed), calls
        for call in wanted:
            if call["function"]["name"] == _REPLY_TOOL:
                self._tool_args = codec.loads(call["function"]["arguments"])
                return _text_of(changed), []
        return "", []

    async def _reviewed(
        self, call: x.ModelCall, answer: x.ModelAnswer, text: str
    ) -> tuple[str, str | None]:
        """The reply and, if a hook wants another, its reason."""
        output = [{"role": "assistant", "content": text}]
        task = _TASK if call["route"] == self._call["route"] else call["route"]
        given = (
            self._attempt(task)
            | token_usage(answer["response"])
            | {"response": text, "answer": output}
        )
        given["requested_model_name"] = call.get("pinned_model", "")
        review = await self._fire(_AFTER_REPLY, given)
        text = review["response"] if review["answer"] == output else _text_of(review["answer"])
        refusal = str(review.get("retry_reason") or "") if review.get("retry") else None
        return text.strip(), refusal

    async def _finished(self, text: str) -> str:
        given: Json = {"response": text, "reply_message_id": self._message_id}
        given |= {"reply_tool_args": self._tool_args, "skip_post_process": False}
        given |= {"enable_splitter": False, "enable_chinese_typo": False}
        return str((await self._fire(_POST_PROCESS, given))["response"]) if text else ""


def _instructed(prompt: list[Json], instructions: list[str]) -> list[Json]:
    """Some providers take only one system message, and only at the start."""
    added = [text for text in instructions if text.strip()]
    if not added:
        return prompt
    if prompt and prompt[0]["role"] == "system" and isinstance(prompt[0]["content"], str):
        return [prompt[0] | {"content": "\n\n".join([prompt[0]["content"], *added])}, *prompt[1:]]
    return [{"role": "system", "content": "\n\n".join(added)}, *prompt]


def _without_repeats(prompt: list[Json], planned: list[Json], original: list[Json]) -> list[Json]:
    """A plugin that tells the planner and the replyer the same thing need say it only once."""
    added = [message for message in planned if message not in original]
    kept: list[Json] = []
    for message in prompt:
        if not (message in added and message in kept):
            kept.append(message)
    return kept


def _text_of(messages: list[Json]) -> str:
    return "".join(each["content"] for each in messages if isinstance(each.get("content"), str))


def _amended(answer: x.ModelAnswer, text: str, calls: list[Json]) -> x.ModelAnswer:
    choice = answer["response"]["choices"][0]
    if text == answer["text"] and calls == (choice["message"].get("tool_calls") or []):
        return answer
    message = choice["message"] | {"content": text, "tool_calls": calls}
    amended = answer.copy()
    amended["text"] = text
    amended["response"] = answer["response"] | {"choices": [choice | {"message": message}]}
    return amended
