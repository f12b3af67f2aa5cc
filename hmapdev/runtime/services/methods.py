"""Route a plugin's requests to Python methods, whose signatures say what the params must be."""

import asyncio
import inspect
import sqlite3
import traceback
import typing
from collections.abc import Callable
from contextvars import ContextVar, copy_context
from functools import cached_property, partial
from typing import Any, TypeVar

import msgspec

from hmapdev.base.errors import HmapError
from hmapdev.runtime import codec
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.logs.journal import Journal
from hmapdev.runtime.process.plugin import PluginProcess
from homeagent.wire import frames
from homeagent.wire.frames import FrameTooLargeError, Json

Function = TypeVar("Function", bound=Callable[..., Any])

MAX_WAITING_REQUESTS = 4096

# The plugin on whose behalf the current task is running, if any.
serving: ContextVar[PluginProcess | None] = ContextVar("serving", default=None)

_CAPABILITIES = {
    "io": "io",
    "memory": "memory",
    "doc": "doc_memory",
    "knowledge": "knowledge",
    "textmemory": "text_memory",
    "llm": "llm",
    "social": "social",
    "events": "events",
    "plugin": "plugin_mgr",
    "settings": "settings_cross",
}
_OWN_SETTINGS = ("get", "set", "getSecret", "setSecret", "list", "registerDef", "defs", "dataDir")
_ALWAYS_ALLOWED = {"io.setToolBlocks", *(f"settings.{name}" for name in _OWN_SETTINGS)}
_BY_REFERENCE = ("text", "blocks", "doc", "attachments", "content", "media")


def method(*names: str) -> Callable[[Function], Function]:
    """Offer a function to plugins.

    It takes the params by name, or whole if it has a parameter `params`. `caller` is given the
    plugin's process, and `called` the name that was used.
    """

    def mark(function: Function) -> Function:
        vars(function)["method_names"] = names
        return function

    return mark


class Handler:
    def __init__(self, name: str, function: Callable[..., Any]) -> None:
        self._name = name
        self._function = function

    @cached_property
    def _parameters(self) -> typing.Mapping[str, inspect.Parameter]:
        return inspect.signature(self._function).parameters

    @cached_property
    def _params_type(self) -> Any:
        if "params" in self._parameters:
            return self._parameters["params"].annotation
        fields: list[Any] = [
            (
                name,
                item.annotation,
                msgspec.NODEFAULT if item.default is item.empty else item.default,
            )
            for name, item in self._parameters.items()
            if name not in ("caller", "called")
        ]
        return msgspec.defstruct("params", fields, kw_only=True, rename={"definition": "def"})

    def __call__(self, caller: PluginProcess, params: Any) -> Any:
        if "params" in self._parameters:
            arguments = {"params": codec.checked(params, self._params_type, self._name)}
        else:
            given = codec.checked(_without_nulls(params), self._params_type, self._name)
            arguments = msgspec.structs.asdict(given)
        supplied = {"caller": caller, "called": self._name}
        arguments |= {key: value for key, value in supplied.items() if key in self._parameters}
        return self._function(**arguments)


def handlers_of(service: object) -> dict[str, Handler]:
    return {
        name: Handler(name, getattr(service, attribute))
        for attribute, function in vars(type(service)).items()
        for name in getattr(function, "method_names", ())
    }


def _without_nulls(params: Any) -> Any:
    """Go sends null for an empty list or map."""
    return {key: value for key, value in params.items() if value is not None}


class Methods:
    def __init__(self, journal: Journal, load_more: Callable[[], object]) -> None:
        """`load_more` is asked for handlers when a method of the kernel's has none."""
        self._journal = journal
        self._load_more = load_more
        self._handlers: dict[str, Handler] = {}
        # The same, for an `x.` method.
        self.load_extensions: Callable[[], object] = lambda: None
        # Raises unless the plugin may call this `x.` method with these params.
        self.authorize: Callable[[PluginProcess, str, Json], None] = lambda *_: None

    def add(self, *services: object) -> None:
        for service in services:
            self._handlers |= handlers_of(service)

    def serve(self, caller: PluginProcess, request: Json) -> None:
        """Answer at once if the method need not wait, and never raise."""
        try:
            result = self._call(caller, request["method"], request.get("params") or {})
            if not inspect.iscoroutine(result):
                self._answer(caller, request, result)
            elif len(caller.tasks) < MAX_WAITING_REQUESTS:
                context = copy_context()
                context.run(serving.set, caller)
                context.run(
                    caller.tasks.start, result, partial(self._answer_later, caller, request)
                )
            else:
                result.close()
                raise CallError(f"over {MAX_WAITING_REQUESTS} requests are already waiting")
        except Exception as error:
            self._refuse(caller, request, error)

    def _call(self, caller: PluginProcess, name: str, params: Any) -> Any:
        group = name.partition(".")[0]
        if name not in self._handlers:
            load = self.load_extensions if group == "x" else self._load_more
            load()
        if group == "x":
            params = caller.dereferenced(params)
        if name not in self._handlers:
            raise CallError(f"unknown method: {name}")
        if not isinstance(params, dict):
            raise CallError(f"{name}: params must be an object")
        if group == "x":
            self.authorize(caller, name, params)
        needed, granted = _CAPABILITIES.get(group), caller.manifest.capabilities
        if needed and granted and needed not in granted and name not in _ALWAYS_ALLOWED:
            raise CallError(f'{name} needs "{needed}" in the manifest\'s capabilities')
        for key in _BY_REFERENCE:
            reference = params.pop(f"{key}_ref", None)
            data = caller.memory.read(reference) if reference else b""
            if data:
                params[key] = data.decode("utf-8", "replace") if key == "text" else _json(data)
        return self._handlers[name](caller, params)

    def _answer_later(self, caller: PluginProcess, request: Json, task: asyncio.Task[Any]) -> None:
        try:
            if not task.cancelled():
                self._answer(caller, request, task.result())
        except Exception as error:
            self._refuse(caller, request, error)

    def _answer(self, caller: PluginProcess, request: Json, result: Any) -> None:
        if not request.get("id"):
            return
        try:
            caller.link.send(frames.answer(request["id"], result))
        except FrameTooLargeError:
            if not request["method"].startswith("x."):
                raise CallError(f"the result of {request['method']} is over 1 MiB") from None
            caller.link.send(frames.answer(request["id"], caller.referenced(result)))

    def _refuse(self, caller: PluginProcess, request: Json, error: Exception) -> None:
        message = self._journal.redact(str(error))
        if not isinstance(error, HmapError | OSError | sqlite3.Error):
            self._journal.record("error", caller.name, "".join(traceback.format_exception(error)))
        if request.get("id"):
            caller.link.send(frames.failure(request["id"], message))
        else:
            self._journal.record("error", caller.name, message)


def _json(data: bytes) -> Any:
    try:
        return codec.loads(data)
    except (ValueError, RecursionError) as error:
        raise CallError(f"a referenced argument is not JSON: {error}") from None
