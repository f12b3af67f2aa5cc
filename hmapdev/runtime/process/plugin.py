"""A running plugin, and the calls that the runtime makes to it."""

import asyncio
import math
import signal
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from hmapdev.base.documents import parse_json
from hmapdev.bundle.manifest import Manifest
from hmapdev.runtime import codec
from hmapdev.runtime.errors import CallError, CallTimeoutError, StartError, UnavailableError
from hmapdev.runtime.home.config import Execution
from hmapdev.runtime.logs.journal import Journal
from hmapdev.runtime.process.child import Child
from hmapdev.runtime.process.handshake import shake_hands
from hmapdev.runtime.process.health import Health
from hmapdev.runtime.process.link import ControlLink, Listener, Settle, result_of
from hmapdev.runtime.process.memory import SharedMemory
from hmapdev.runtime.process.pipes import PipeReader
from hmapdev.runtime.process.printed import Printed
from hmapdev.runtime.process.registrations import Registrations
from hmapdev.runtime.process.timeouts import Timeouts
from hmapdev.runtime.sandbox.access import Access
from hmapdev.runtime.tasks import Tasks
from homeagent.wire import REFERENCE_KEY, WireError
from homeagent.wire.frames import FrameTooLargeError, Json
from homeagent.wire.handshake import RELEASED
from homeagent.wire.records import is_failure

START_SECONDS = 30
STOP_SECONDS = 5
STAGE_SECONDS = 30

_MOST_HINTS = 20


def _reference(answer: Json, key: str) -> Any:
    try:
        return result_of(answer)[key]
    except (KeyError, TypeError):
        raise CallError(f"the answer has no {key}") from None


def _fate_of(code: int | None) -> str:
    if code is None:
        return "ended"
    if -signal.NSIG < code < 0:
        return f"died of {signal.strsignal(-code)}"
    return f"exited with code {code}"


class PluginProcess:
    def __init__(
        self,
        manifest: Manifest,
        access: Access,
        limits: Execution,
        journal: Journal,
        timeouts: Timeouts,
        serve: Callable[["PluginProcess", Json], None],
        start_child: Callable[[Sequence[int]], Child],
    ) -> None:
        """`start_child` is given the descriptors of the shared memory."""
        self.name, self.folder = access.plugin, access.folder
        self.manifest, self.access, self.limits = manifest, access, limits
        self.timeout = limits.timeout_seconds or math.inf
        self.alive = True
        self.offers = Registrations()
        self.wire = RELEASED
        self.stage_lock = asyncio.Lock()
        # Work that the plugin asked for, and is waiting on.
        self.tasks = Tasks()
        # Why it ended, and whether that was a crash.
        self.fate = ""
        self.crashed = False
        self.ended = asyncio.Event()
        # Until its start is over its tools are not offered, so what it injects has to wait.
        self.may_be_heard = asyncio.Event()
        self._journal = journal
        self._stopping = False
        self._stage_turn = asyncio.Lock()
        self._has_started = False
        self._lacking: Callable[[], list[str]] = list
        self._hints: list[str] = []
        self._warned_of: set[str] = set()
        self._printed = Printed(self.name, journal, self._explain_denial)
        self.log_tail = self._printed.tail
        self.memory = SharedMemory(self.wire)
        try:
            self._child = child = start_child(self.memory.descriptors)
        except OSError:
            self.memory.close()
            raise
        self.frozen = child.frozen
        self.health = Health(self.name, child.send_signal, journal, timeouts)
        listener = Listener(
            serve=partial(self._serve, serve),
            print=self._printed.add,
            explain=self._explain_denial,
            release=self.memory.release,
            kill=self.kill,
        )
        self.link = ControlLink(
            child.stdin, child.stdout, listener, limits.drain_timeout_seconds, timeouts
        )
        self._stderr = PipeReader(child.stderr, self._printed.feed)
        child.exited.add_done_callback(self._bury)

    @property
    def pid(self) -> int:
        return self._child.pid

    async def start(
        self, lacking: Callable[[], list[str]] = list, *, only_load: bool = False
    ) -> None:
        """It gets no further once `lacking` names a required setting that has no value."""
        try:
            self.wire = await shake_hands(
                self.name, self.link, self.memory, self.manifest.handshake_timeout
            )
            introduction = {"name": self.name, "config": self._skill_config()}
            await self.link.request("plugin.init", introduction, START_SECONDS)
            if lacking():
                raise CallError("it lacks a required setting")
            self._lacking = lacking
            if not only_load:
                await self.link.request("plugin.start", None, START_SECONDS)
        except BaseException as error:
            self.kill("it failed to start")
            await self.ended.wait()
            if isinstance(error, CallError):
                cause = self._journal.redact(error.message)
                if isinstance(error, UnavailableError) and self.log_tail:
                    cause += f". Its last output: {self.log_tail[-1]}"
                hint = error.hint or self._journal.redact("\n".join(self._hints))
                raise StartError(f"{self.name} failed to start: {cause}", hint=hint) from None
            raise
        self._has_started = True
        for hint in self._hints:
            self._journal.record("warning", self.name, hint)

    def _serve(self, serve: Callable[["PluginProcess", Json], None], request: Json) -> None:
        """Go and Lua declare their settings as they start, so they are heard out first."""
        if self._has_started or ".register" in request["method"] or not self._lacking():
            serve(self, request)
        else:
            self.kill("it lacks a required setting")

    def _skill_config(self) -> Any:
        skill = self.folder / "skill.json"
        if not skill.is_file():
            return {}
        with self.access.open(skill) as file:
            return parse_json(file.read(), skill)

    async def stop(self) -> None:
        self._stopping = True
        try:
            # The link's own timeout is suspended under a debugger.
            await asyncio.wait_for(self.link.request("plugin.stop", None, math.inf), STOP_SECONDS)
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

    def warn_once(self, topic: str, text: str) -> None:
        """For what a plugin relies on, and the real kernel does not do."""
        if topic not in self._warned_of:
            self._warned_of.add(topic)
            self._journal.record("warning", self.name, text)

    def call_tool(self, name: str, arguments: Any) -> Awaitable[Any]:
        data = codec.dumps(arguments)
        params = {"name": name, "args_len": len(data)}
        offer = self.offers.tools.get(name)
        timeout = (offer and offer.timeout_seconds) or self.timeout
        return self._call_in_frame("tool.invoke", params, data, self._tool_result, timeout)

    def clean(self, scope: str, name: str, text: str) -> Awaitable[str]:
        data = text.encode()
        params = {"scope": scope, "name": name, "input_len": len(data)}
        return self._call_in_frame("cleaner.invoke", params, data, self._cleaned, self.timeout)

    def send_output(self, channel: str, arguments: Json) -> Awaitable[Any]:
        data = codec.dumps(arguments)
        params = {"channel": channel, "args_len": len(data)}
        return self._call_in_frame("output.invoke", params, data, result_of, self.timeout)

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
        self, method: str, params: Json, data: bytes, read: Settle, timeout: float
    ) -> Awaitable[Any]:
        if not (frame := self.memory.try_frame(data)):
            return self._wait_then_call(method, params, data, read, timeout)
        block, params["frame"] = frame
        return self.link.request(method, params, timeout, read, block)

    async def _wait_then_call(
        self, method: str, params: Json, data: bytes, read: Settle, timeout: float
    ) -> Any:
        try:
            async with asyncio.timeout(self.limits.timeout_seconds or None):
                block, params["frame"] = await self.memory.frame(data)
        except TimeoutError:
            raise CallTimeoutError(f"the arena of {self.name} stayed full") from None
        return await self.link.request(method, params, timeout, read, block)

    def _tool_result(self, answer: Json) -> Any:
        data = self.memory.read(_reference(answer, "result_ref"))
        result = codec.loads(data)
        if is_failure(result):
            self._explain_denial(codec.as_text(result.get("error") or result.get("content")))
        return result

    def _cleaned(self, answer: Json) -> str:
        return self.memory.read(_reference(answer, "text_ref")).decode("utf-8", "replace")

    def _extension_result(self, answer: Json) -> Any:
        return self.dereferenced(result_of(answer))

    def _explain_denial(self, text: str) -> None:
        """Tell the owner, once, and not whoever made the call: that may be a stranger in a chat."""
        if len(self._hints) < _MOST_HINTS:
            hint = self.access.hint_for(text)
            if hint and hint not in self._hints:
                self._hints.append(hint)
                if self._has_started:
                    self._journal.record("warning", self.name, hint)

    def _bury(self, exited: asyncio.Future[int | None]) -> None:
        code, self.alive = exited.result(), False
        self.crashed = code != 0 and not self._stopping
        self.fate = self.fate or _fate_of(code)
        self._stderr.close()
        self.link.close(f"{self.name} {self.fate}")
        self._printed.close()
        self.memory.close()
        self.health.close()
        self.tasks.abandon()
        self.ended.set()
