"""A model's call of a tool, between the two stages in which plugins guard it."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from hmapdev.runtime.agent.tools import Outcome, Tool
from homeagent.wire.frames import Json
from homeagent.wire.stage import Stage

# Runs a stage with these fields added, and gives the fields as its handlers left them.
RunStage = Callable[[Stage, Json], Awaitable[Json]]


class GuardedCall(NamedTuple):
    # As the guards left them.
    arguments: Any
    outcome: Outcome
    is_denied: bool = False


async def call_guarded(
    tool: Tool | None, call: Json, run_stage: RunStage, denial: str | None = None
) -> GuardedCall:
    """`call` has an `id`, a `name` and `arguments`. With a `denial`, the guards only see it."""
    # Set here, so that an earlier stage cannot take a call out of its owner's sight.
    call = call | {"plugin": tool.plugin if tool else ""}
    fields = await run_stage("before_toolcall", {"tool_calls": [call], "tool_results": []})
    arguments = (fields.get("tool_calls") or [call])[0].get("arguments")
    if (denial := denial or fields.get("response")) is not None:
        outcome = Outcome(False, denial.strip() or "The call was denied.")
        return GuardedCall(arguments, outcome, is_denied=True)
    if tool:
        outcome = await tool.attempt(arguments)
    else:
        outcome = Outcome(False, f"There is no tool {call['name']}.")
    record = result_record(call, outcome)
    guarded = {"tool_calls": fields.get("tool_calls"), "tool_results": [record]}
    fields = await run_stage("after_toolcall", guarded)
    rewritten = (fields.get("tool_results") or [record])[0].get("result")
    if rewritten is not None:
        outcome = outcome._replace(result=rewritten)
    return GuardedCall(arguments, outcome)


def result_record(call: Json, outcome: Outcome) -> Json:
    known = {"call_id": call["id"], "name": call["name"], "plugin": call["plugin"]}
    return known | {"success": outcome.success, "result": outcome.result}
