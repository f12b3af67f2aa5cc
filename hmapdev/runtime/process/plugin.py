"""A running plugin, and the calls that the runtime makes to it."""

import asyncio
import math
import signal
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from hmapdev.base.documents import parse_json
from hmapdev.bundle.manifest import Manifest
from hmapdev.runtime import codec
from hmapdev.runtime.config import Execution
from hmapdev.runtime.errors import CallError, CallTimeoutError, StartError, UnavailableError
from hmapdev.runtime.journal import Journal
from hmapdev.runtime.process import launch
from hmapdev.runtime.process.child import Child
from hmapdev.runtime.process.health import Health
from hmapdev.runtime.process.link import Link, Settle, result_of
from hmapdev.runtime.process.memory import LAYOUT, SharedMemory
from hmapdev.runtime.process.pipes import PipeReader
from hmapdev.runtime.process.printed import Printed
from hmapdev.runtime.process.registrations import Registrations
from hmapdev.runtime.tasks import Tasks
from homeagent.wire import EXTENSIONS, PROTOCOL, REFERENCE_KEY, WireError, region
from homeagent.wire.frames import FrameTooLargeError, Json

CORE_VERSION = "1.2.0"
HANDSHAKE_SECONDS = 10
START_SECONDS = 30
STOP_SECONDS = 5
STAGE_SECONDS = 30

_HANDSHAKE = {
    "protocol": PROTOCOL,
    "core_version": CORE_VERSION,
    "shm_version": region.LAYOUT_VERSION,
    "shm_size": LAYOUT.size,
    "evt_ring_size": LAYOUT.ring_size,
    "x_versions": [EXTENSIONS],
}


def _reference(answer: Json, key: str) -> Any:
    try:
        return result_of(answer)[key]
    except (KeyError, TypeError):
        raise CallError(f"the answer has no {key}") from None


class PluginProcess:
    def __init__(
        self,
        name: str,
        folder: Path,
        manifest: Manifest,
        limits: Execution,
        journal: Journal,
        serve: Callable[["PluginProcess", Json], None],
    ) -> None:
        self.name, self.folder, self.manifest, self.limits = name, folder, manifest, limits
        self.timeout = limits.timeout_seconds or math.inf
        self.alive = True
        self.offers = Registrations()
        # Its answer to the handshake.
        self.greeting: Json = {}
        self._printed = Printed(name, journal, lambda line: None)
        self.log_tail = self._printed.tail
        self.stage_lock = asyncio.Lock()
        # Work that the plugin asked for, and is waiting on.
        self.tasks = Tasks()
        # Why it ended, and whether that was a crash.
        self.fate = ""
        self.crashed = False
        self.ended = asyncio.Event()
        self._journal = journal
        self._serve = serve
        self._stopping = False
        self._stage_turn = asyncio.Lock()
        command = launch.command(launch.entry_file(folder, manifest))
        self.memory = SharedMemory()
        try:
            self._child = Child(command, folder, launch.environment(), self.memory.descriptors)
        except OSError:
            self.memory.close()
            raise
        self.pid = self._child.pid
        self.health = Health(name, self.pid, journal)
        self.link = Link(self._child.stdin, self._child.stdout, self, limits.drain_timeout_seconds)
        self._stderr = PipeReader(self._child.stderr, self._printed.feed)
        self._child.exited.add_done_callback(self._bury)

    async def start(self) -> None:
        try:
            offer = _HANDSHAKE | Health.offer() | {"plugin_name": self.name}
            hello = await self.link.request("handshake", offer, HANDSHAKE_SECONDS)
            if not isinstance(hello, dict) or hello.get("protocol") != PROTOCOL:
                raise CallError(f"it does not speak protocol {PROTOCOL}")
            self.greeting = hello
            self.link.can_cancel = hello.get("x_cancel") is True
            skill = self.folder / "skill.json"
            config = parse_json(skill.read_bytes(), skill) if skill.is_file() else {}
            await self.link.request(
                "plugin.init", {"name": self.name, "config": config}, START_SECONDS
            )
            await self.link.request("plugin.start", None, START_SECONDS)
        except BaseException as error:
            self.kill("it failed to start")
            await self.ended.wait()
            if isinstance(error, CallError):
                cause = self._journal.redact(error.message)
                if isinstance(error, UnavailableError) and self.log_tail:
                    cause += f". Its last output: {self.log_tail[-1]}"
                raise StartError(f"{self.name} failed to start: {cause}") from None
            raise

    async def stop(self) -> None:
        self._stopping = True
        try:
            await self.link.request("plugin.stop", None, STOP_SECONDS)
            self.link.close_input()
            await asyncio.wait_for(self.ended.wait(), STOP_SECONDS)
        except (CallError, TimeoutError):
            pass
        finally:
            self.kill("it did not stop")
            await self.ended.wait()

    def kill(self, reason: str) -> None:
        self.fate = self.fate or f"was killed because {reason}"
        self._child.kill()

    def serve(self, request: Json) -> None:
        self._serve(self, request)

    def call_tool(self, name: str, arguments: Any) -> Awaitable[Any]:
        data = codec.dumps(arguments)
        params = {"name": name, "args_len": len(data)}
        return self._call_in_frame("tool.invoke", params, data, self._tool_result)

    def clean(self, scope: str, name: str, text: str) -> Awaitable[str]:
        data = text.encode()
        params = {"scope": scope, "name": name, "input_len": len(data)}
        return self._call_in_frame("cleaner.invoke", params, data, self._cleaned)

    def send_output(self, channel: str, arguments: Json) -> Awaitable[Any]:
        data = codec.dumps(arguments)
        params = {"channel": channel, "args_len": len(data)}
        return self._call_in_frame("output.invoke", params, data, result_of)

    async def run_stage(self, stage: str, fields: Json) -> tuple[Json, str]:
        """Give the fields as the plugin left them, and its error if it had one."""
        segment = self.memory.stage
        async with self._stage_turn:
            try:
                if not self.alive:
                    raise UnavailableError(f"{self.name} {self.fate}")
                segment.reset()
                segment.write(fields)
                params = {"stage": stage, "seq": segment.sequence}
                answer = await self.link.request("stage.invoke", params, STAGE_SECONDS, dict)
                return segment.read(), str(answer.get("error") or "")
            except (WireError, ValueError) as error:
                raise CallError(str(error)) from None
            finally:
                if self.stage_lock.locked():
                    self.stage_lock.release()

    def call_extension(self, method: str, params: Any, timeout: float) -> asyncio.Future[Any]:
        try:
            return self.link.request(method, params, timeout, self._extension_result)
        except FrameTooLargeError:
            return self.link.request(
                method, self.referenced(params), timeout, self._extension_result
            )

    def referenced(self, value: Any) -> Json:
        data = codec.dumps(value)
        return {REFERENCE_KEY: self.memory.lend(len(data), data)}

    def dereferenced(self, value: Any) -> Any:
        if type(value) is dict and REFERENCE_KEY in value:
            return codec.loads(self.memory.read(value[REFERENCE_KEY]))
        return value

    def _call_in_frame(
        self, method: str, params: Json, data: bytes, read: Settle
    ) -> Awaitable[Any]:
        if not (frame := self.memory.try_frame(data)):
            return self._wait_then_call(method, params, data, read)
        params["frame"] = frame
        return self.link.request(method, params, self.timeout, read, frame["offset"])

    async def _wait_then_call(self, method: str, params: Json, data: bytes, read: Settle) -> Any:
        try:
            async with asyncio.timeout(self.limits.timeout_seconds or None):
                frame = await self.memory.frame(data)
        except TimeoutError:
            raise CallTimeoutError(f"the arena of {self.name} stayed full") from None
        params["frame"] = frame
        return await self.link.request(method, params, self.timeout, read, frame["offset"])

    def _tool_result(self, answer: Json) -> Any:
        return codec.loads(self.memory.read(_reference(answer, "result_ref")))

    def _cleaned(self, answer: Json) -> str:
        return self.memory.read(_reference(answer, "text_ref")).decode("utf-8", "replace")

    def _extension_result(self, answer: Json) -> Any:
        return self.dereferenced(result_of(answer))

    def log(self, lines: bytes) -> bool:
        return self._printed.add(lines)

    def _bury(self, exited: asyncio.Future[int]) -> None:
        code, self.alive = exited.result(), False
        self.crashed = code != 0 and not self._stopping
        if not self.fate:
            died = f"died of {signal.strsignal(-code)}" if code < 0 else ""
            self.fate = died or f"exited with code {code}"
        self.health.close()
        self._stderr.close()
        self.link.close(f"{self.name} {self.fate}")
        self._printed.close()
        self.memory.close()
        self.tasks.abandon()
        self.ended.set()
