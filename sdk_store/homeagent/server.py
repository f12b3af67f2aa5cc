"""Answer the kernel on behalf of a `Plugin`, from the handshake to the exit."""

import asyncio
import logging
import os
import sys
import threading
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

from homeagent import events
from homeagent import plugin as declarations
from homeagent.errors import KernelError
from homeagent.handlers import AsyncHandler, report
from homeagent.jobs import TIMERS_FILENAME
from homeagent.kernel import Kernel
from homeagent.logs import set_up_logging
from homeagent.plugin import Plugin
from homeagent.programs import report_closed_programs
from homeagent.stages import StageRunner
from homeagent.wire import EXTENSION_VERSION, frames, health, region
from homeagent.wire.frames import Json
from homeagent.wire.ring import RingReader

SDK_VERSION = "1.3.0"
# Less than the 5 seconds after which the kernel kills a plugin.
_EXIT_SECONDS = 3

log = logging.getLogger(__name__)


@cache
def prepare_process() -> None:
    """What is alike for every plugin, so that a warm parent can do it once for all of them."""
    set_up_logging()
    report_closed_programs()


def serve(load: Callable[[], Plugin]) -> None:
    """Be a plugin process. `load` runs once the kernel has given the plugin its name."""

    async def run() -> None:
        await _Server(Kernel(), load).run()

    prepare_process()
    asyncio.run(run())


async def _attempt(handler: AsyncHandler, *arguments: Any) -> None:
    try:
        await handler(*arguments)
    except Exception as error:
        log.error("a handler failed: %s", report(error))


class _Server:
    _plugin: Plugin
    _stages: StageRunner

    def __init__(self, kernel: Kernel, load: Callable[[], Plugin]) -> None:
        self._kernel = kernel
        self._load = load
        self._stop_handlers: list[AsyncHandler] = []
        self._jobs: list[asyncio.Task[None]] = []
        self._heartbeat_seconds = 0
        kernel.background.watch_everything()
        kernel.methods |= {"handshake": self._handshake, "plugin.stop": self._stop}

    async def run(self) -> None:
        await self._kernel.open()
        await self._kernel.closed.wait()
        # Exit in the usual way, which flushes files, unless a thread or task will not end.
        deadline = threading.Timer(_EXIT_SECONDS, os._exit, [0])
        deadline.daemon = True
        deadline.start()
        await self._run_stop_handlers()

    async def _handshake(self, params: Json) -> Json:
        self._kernel.attach(params)
        self._heartbeat_seconds = params.get(health.OFFER_KEY, 0)
        self._kernel.methods["plugin.init"] = self._init
        return self._kernel.wire.agreement | {
            "sdk_version": SDK_VERSION,
            "plugin_name": params.get("plugin_name", ""),
            "pid": os.getpid(),
            "x_cancel": self._kernel.extended,
            "x_version": EXTENSION_VERSION,
        }

    async def _init(self, params: Json) -> None:
        kernel = self._kernel
        if probe := os.environ.pop("HOMEAGENT_PROBE", ""):  # Only hmapdev's test harness sets it.
            sys.path.append(os.path.dirname(probe))
            await import_module(os.path.basename(probe)).attach(kernel)
        config = params.get("config") or {}
        declarations.introduction = declarations.Introduction(kernel, params["name"], config)
        self._plugin = self._load()
        self._stages = StageRunner(kernel, params["name"])
        kernel.methods |= {
            "plugin.start": self._start,
            "x.job.run": self._run_job,
            "tool.invoke": self._invoke_tool,
            "cleaner.invoke": self._invoke_cleaner,
            "output.invoke": self._invoke_output,
            "stage.invoke": self._invoke_stage,
        }
        if kernel.extended:
            # The runtime then knows the required settings, and does not start us without them.
            await self._plugin.register()

    async def _start(self, _: Json) -> None:
        plugin, kernel = self._plugin, self._kernel
        plugin.background(
            self._deliver_events(RingReader(kernel.memory, kernel.layout.ring_offset))
        )
        await plugin.register()
        self._stop_handlers = plugin.stop_handlers
        for handler in plugin.start_handlers:
            await handler()
        await plugin.register()
        restarting = kernel.call("lifecycle.autoRestart", enabled=plugin.auto_restart)
        _, has_timers = await asyncio.gather(restarting, self._has_timers())
        if has_timers:
            await plugin.timers.load()
        plugin.started.set()
        if self._heartbeat_seconds:
            kernel.background.beat(self._heartbeat_seconds)
        for job in plugin.jobs.values():
            self._jobs.append(plugin.background(job.keep_running(kernel.background)))

    async def _has_timers(self) -> bool:
        try:
            return os.path.exists(os.path.join(await self._kernel.data_folder(), TIMERS_FILENAME))
        except (KernelError, KeyError):  # With no data folder, none can have been set.
            return False

    async def _run_job(self, params: Json) -> bool:
        """For tests. Tells whether there is such a job."""
        job = self._plugin.jobs.get(params["name"])
        if job:
            await job.run_once(self._kernel.background)
        return job is not None

    async def _stop(self, _: Json) -> None:
        await self._run_stop_handlers()
        self._kernel.closed.set()

    async def _run_stop_handlers(self) -> None:
        for job in self._jobs:
            job.cancel()
        while self._stop_handlers:
            await _attempt(self._stop_handlers.pop())

    async def _deliver_events(self, ring: RingReader) -> None:
        registry = self._plugin.registry
        await registry.listening.wait()
        async for event in events.follow(self._kernel, ring):
            for handler in list(registry.events.get(event.type, ())):
                await _attempt(handler, event)

    def _arguments(self, frame: Json, length: int) -> Any:
        arguments = frames.loads(self._kernel.arena.read(frame, length)) if length else None
        return {} if arguments is None else arguments

    async def _invoke_tool(self, params: Json) -> Any:
        frame, used = params["frame"], params.get("args_len", 0)
        run = self._plugin.registry.tools[params["name"]]
        data = frames.dumps(await run(self._arguments(frame, used)))
        return await self._kernel.give_back(b"result_ref", frame, used, data, region.FLAG_JSON)

    async def _invoke_cleaner(self, params: Json) -> Any:
        clean = self._plugin.registry.cleaners[params["scope"], params["name"]]
        frame, used = params["frame"], params.get("input_len", 0)
        text = await clean(self._kernel.arena.read(frame, used).decode("utf-8", "replace"))
        data = text.encode("utf-8", "replace")
        return await self._kernel.give_back(b"text_ref", frame, used, data, 0)

    async def _invoke_output(self, params: Json) -> Any:
        send = self._plugin.registry.outputs[params["channel"]]
        return await send(self._arguments(params.get("frame", {}), params.get("args_len", 0)))

    async def _invoke_stage(self, params: Json) -> Json:
        stage = params["stage"]
        return await self._stages.run(stage, self._plugin.registry.stages.get(stage, []))
