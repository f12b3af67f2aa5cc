"""What a plugin has declared, and the calls that tell the kernel of it."""

import asyncio
import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from homeagent.errors import PluginError
from homeagent.handlers import AsyncHandler, Handlers, asynchronous
from homeagent.stages import StageHandler
from homeagent.wire import records
from homeagent.wire.frames import Json
from homeagent.wire.ring import EVENT_TYPES
from homeagent.wire.stage import STAGES

Cleaner = Callable[[str], Any]

# Model APIs take function names of up to 64 characters, and a channel's gains a prefix.
_NAME_LIMITS = {"tool": 64, "input": 51, "output": 51}
_NAME = re.compile(r"[A-Za-z0-9_-]+")
_LONGEST_TIMEOUT = 600


class Indexing(NamedTuple):
    """How the kernel's memory treats the text of a tool or channel."""

    no_memory: bool = False
    context_policy: records.ContextPolicy | None = None
    cleaner: Cleaner | None = None


class Registry:
    """Handlers by name. `unsent` holds the registrations that the kernel has yet to hear."""

    def __init__(self, plugin: str, can_rescope: bool) -> None:
        """`can_rescope` says that a stage's second registration replaces its first."""
        self.plugin = plugin
        self._can_rescope = can_rescope
        self.tools = Handlers("tool")
        self.outputs = Handlers("output channel")
        self.cleaners = Handlers("cleaner")
        self.stages: dict[str, list[StageHandler]] = {}
        self.events: dict[str, list[AsyncHandler]] = {}
        self.listening = asyncio.Event()
        self.unsent: list[tuple[str, Json]] = []
        self._stage_scopes: dict[str, str] = {}

    def add_tool(
        self,
        name: str,
        run: AsyncHandler,
        description: str,
        schema: Json,
        indexing: Indexing,
        timeout: float | None = None,
    ) -> None:
        """`name` is the full name. `run` takes the arguments as one dict."""
        if name in self.tools:
            raise ValueError(f"the tool {name} is declared twice")
        definition = {"name": name, "plugin": self.plugin, "description": description}
        if timeout is not None:
            if not 0 < timeout <= _LONGEST_TIMEOUT:
                raise ValueError(f"the timeout of {name} must be up to {_LONGEST_TIMEOUT} seconds")
            definition["timeout"] = f"{math.ceil(timeout * 1000)}ms"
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
        if not caps:
            raise ValueError(f"the output channel {name} can send no kind of thing")

        async def send(arguments: Json) -> Any:
            result = await run(arguments)
            if failure := records.send_failure(result):
                raise PluginError(failure)
            return {"status": "sent"} if result is None else result

        # The kernel reads this spelling for outputs.
        definition = {"NoMemory": indexing.no_memory}
        self._announce("output", name, indexing, definition, caps=caps, desc=description)
        self.outputs[name] = send

    def add_stage(self, stage: str, handler: StageHandler) -> None:
        _require_known("stage", stage, STAGES)
        # The plugin does the filtering, so one registration serves all of a stage's handlers.
        scope = "own_tools" if handler.own_tools and self._can_rescope else "global"
        if self._stage_scopes.get(stage) not in (scope, "global"):
            self._stage_scopes[stage] = scope
            self.unsent.append(("stage.register", {"stage": stage, "scope": scope}))
        self.stages.setdefault(stage, []).append(handler)

    def add_setting(self, definition: Json) -> None:
        self.unsent.append(("settings.registerDef", {"def": definition}))

    def add_listener(self, kind: str, run: AsyncHandler) -> None:
        _require_known("event", kind, EVENT_TYPES)
        # The kernel would write an event once for each subscription.
        if kind not in self.events:
            self.unsent.append(("events.subscribe", {"types": [kind]}))
        self.events.setdefault(kind, []).append(run)
        self.listening.set()

    def _announce(
        self, scope: str, name: str, indexing: Indexing, definition: Json, **params: Any
    ) -> None:
        limit = _NAME_LIMITS[scope]
        if not _NAME.fullmatch(name) or len(name) > limit:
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
