"""What a plugin has declared, and the calls that tell the kernel of it."""

import asyncio
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from homeagent.handlers import AsyncHandler, Handlers, asynchronous
from homeagent.stages import StageHandler
from homeagent.wire import records
from homeagent.wire.frames import Json
from homeagent.wire.ring import EVENT_TYPES
from homeagent.wire.stage import STAGES

Cleaner = Callable[[str], Any]

# Model APIs take function names of up to 64 characters, and a channel's gains a prefix.
_NAME_LIMITS = {"tool": 64, "input": 51, "output": 51}


class Indexing(NamedTuple):
    """How the kernel's memory treats the text of a tool or channel."""

    no_memory: bool = False
    context_policy: records.ContextPolicy | None = None
    cleaner: Cleaner | None = None


class Registry:
    """Handlers by name. `unsent` holds the registrations that the kernel has yet to hear."""

    def __init__(self, plugin: str) -> None:
        self.plugin = plugin
        self.tools = Handlers("tool")
        self.outputs = Handlers("output channel")
        self.cleaners = Handlers("cleaner")
        self.stages: dict[str, list[StageHandler]] = {}
        self.events: dict[str, list[AsyncHandler]] = {}
        self.listening = asyncio.Event()
        self.unsent: list[tuple[str, Json]] = []
        self._stage_params: dict[str, Json] = {}

    def add_tool(
        self, name: str, run: AsyncHandler, description: str, schema: Json, indexing: Indexing
    ) -> None:
        """`name` is the full name. `run` takes the arguments as one dict."""
        if name in self.tools:
            raise ValueError(f"the tool {name} is declared twice")
        definition = {"name": name, "plugin": self.plugin, "description": description}
        self._announce("tool", name, indexing, definition | {"parameters": schema})
        self.tools[name] = run

    def add_input(self, name: str, indexing: Indexing) -> None:
        self._announce("input", name, indexing, {})

    def add_output(
        self, name: str, run: AsyncHandler, caps: int, description: str, indexing: Indexing
    ) -> None:
        """`run` takes a dict of `payload`, `type` and `meta`."""
        if name in self.outputs:
            raise ValueError(f"the output channel {name} is declared twice")
        # The kernel reads this spelling for outputs.
        definition = {"NoMemory": indexing.no_memory}
        self._announce("output", name, indexing, definition, caps=caps, desc=description)
        self.outputs[name] = run

    def add_stage(self, stage: str, handler: StageHandler) -> None:
        _require_known("stage", stage, STAGES)
        # The plugin does the filtering, so one registration serves all of a stage's handlers.
        if stage not in self.stages:
            self._stage_params[stage] = {"stage": stage, "scope": "own_tools"}
            self.unsent.append(("stage.register", self._stage_params[stage]))
        if not handler.own_tools:
            self._stage_params[stage]["scope"] = "global"
        self.stages.setdefault(stage, []).append(handler)

    def add_listener(self, kind: str, run: AsyncHandler) -> None:
        _require_known("event", kind, EVENT_TYPES)
        self.events.setdefault(kind, []).append(run)
        self.listening.set()
        self.unsent.append(("events.subscribe", {"types": list(self.events)}))

    def _announce(
        self, scope: str, name: str, indexing: Indexing, definition: Json, **params: Any
    ) -> None:
        limit = _NAME_LIMITS[scope]
        if not re.fullmatch(r"[A-Za-z0-9_-]+", name) or len(name) > limit:
            raise ValueError(
                f"the {scope} name {name!r} must be up to {limit} ASCII letters, digits, _ or -"
            )
        definition["no_memory"] = indexing.no_memory
        if indexing.context_policy:
            definition["context_policy"] = indexing.context_policy
        if indexing.cleaner:
            self.cleaners[scope, name] = asynchronous(indexing.cleaner)
        params |= {"name": name, "def": definition, "has_cleaner": bool(indexing.cleaner)}
        self.unsent.append((f"{scope}.register", params))


def _require_known(what: str, name: str, known: tuple[str, ...]) -> None:
    if name not in known:
        raise ValueError(f"unknown {what} {name!r}; choose from {', '.join(known)}")
