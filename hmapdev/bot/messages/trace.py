"""Why a simulated message was answered as it was: each step taken for it, with its time."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import Any, Literal

from hmapdev.runtime.agent.progress import ModelAsked, Step, ToolUsed
from homeagent.wire.frames import Json

MAX_STEPS = 200

Cause = Literal["rule", "limit", "right", "mute", "hook", "unaddressed", "unmatched"]


class Trace:
    def __init__(self) -> None:
        self.steps: list[Json] = []
        self._began = time.monotonic()

    def add(self, kind: str, seconds: float, facts: Json) -> None:
        """Add a step that has just ended. `at` is when it began, from the message's arrival."""
        # However long it grows, the last step may be the one that explains it.
        if len(self.steps) < MAX_STEPS or kind in ("stop", "failure"):
            del self.steps[MAX_STEPS - 1 :]
            at = max(0, time.monotonic() - self._began - seconds)
            self.steps.append({"kind": kind, "at": at, "seconds": seconds, **facts})

    @contextmanager
    def timing(self, kind: str, facts: Json) -> Iterator[Json]:
        began = time.monotonic()
        try:
            yield facts
        except Exception as error:
            facts["error"] = str(error)
            raise
        finally:
            self.add(kind, time.monotonic() - began, facts)


# The trace of the message that this task is handling, if anyone wants one.
current: ContextVar[Trace | None] = ContextVar("trace", default=None)


def step(kind: str, **facts: Any) -> AbstractContextManager[Json]:
    """Time a block, which may add more facts to the object that it is given."""
    trace = current.get()
    return trace.timing(kind, facts) if trace else nullcontext(facts)


def note(kind: str, **facts: Any) -> None:
    if trace := current.get():
        trace.add(kind, 0, facts)


def stopped(cause: Cause, reason: str, plugin: str = "") -> None:
    """A plugin's command and its listener may be stopped for the one reason."""
    facts, trace = {"plugin": plugin, "cause": cause, "name": reason}, current.get()
    if trace and not any(facts.items() <= step.items() for step in trace.steps):
        trace.add("stop", 0, facts)


def observe_turn(taken: Step) -> None:
    trace = current.get()
    if trace and isinstance(taken, ModelAsked):
        outcome = {"error": taken.error} if taken.error else {"answer": taken.answer}
        trace.add("model", taken.seconds, {"plugin": "", "request": taken.call["body"], **outcome})
    elif trace and isinstance(taken, ToolUsed):
        call = {"plugin": taken.plugin, "name": taken.name, "arguments": taken.arguments}
        trace.add("tool", taken.seconds, call | {"result": taken.result, "success": taken.success})
