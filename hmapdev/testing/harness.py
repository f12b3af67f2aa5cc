"""A runtime on a thread of its own, driven by ordinary calls."""

import asyncio
import json
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Coroutine, Sequence
from contextlib import AbstractContextManager, AsyncExitStack, ExitStack
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path
from typing import Any, Self, TypeVar
from zoneinfo import ZoneInfo

import msgspec
from uvloop import new_event_loop

from hmapdev.base.documents import parse_json
from hmapdev.base.errors import HmapError
from hmapdev.base.files import write_atomic
from hmapdev.base.locations import scratch_for_programs
from hmapdev.bot.core import Bot
from hmapdev.bot.links.simulated.chat import Answer, Role, Utterance, with_pictures
from hmapdev.bot.links.simulated.replies import Reply
from hmapdev.bot.links.simulated.transcript import USER_ID, Script
from hmapdev.runtime import clock
from hmapdev.runtime.agent.conversation import Input
from hmapdev.runtime.agent.stages import run_stage
from hmapdev.runtime.core import Runtime, open_runtime
from hmapdev.runtime.errors import NotFoundError, StartError
from hmapdev.runtime.logs.journal import JournalEntry, Kind
from hmapdev.testing.failures import Failures
from hmapdev.testing.timeline import Timeline
from hmapdev.workbench.bench import Workbench
from hmapdev.workbench.model import PROFILE, ScriptedModel
from homeagent.wire.extensions import Segments
from homeagent.wire.frames import Json
from homeagent.wire.ring import EventType
from homeagent.wire.stage import Stage

Result = TypeVar("Result")

# How long a message waits for those that only observe it.
OBSERVER_SECONDS = 2
# How long `wait_for` waits. A busy CI machine can take many seconds to restart a plugin.
WAIT_SECONDS: float = 30
_UNSCRIPTED = object()

# pytest leaves this module's frames out of a failure's report.
__tracebackhide__ = True


class Harness:
    """Builds projects and runs their real bundles, in a temporary home unless one is given.

    `settings` are the first plugin's. `config` and `secrets` go into the home's two JSON files.
    The plugins may read and write the paths in `allow`. Their clock starts at `now`, which is in
    the home's time zone unless it names another.
    """

    runtime: Runtime
    bot: Bot
    # The first plugin's name.
    name: str
    # Whether a handler's failure fails the test.
    strict = True

    def __init__(
        self,
        *plugins: Path | str,
        settings: Json | None = None,
        config: Json | None = None,
        secrets: Json | None = None,
        home: Path | None = None,
        allow: Sequence[Path | str] = (),
        now: datetime | str | None = None,
    ) -> None:
        self._start = datetime.fromisoformat(now) if isinstance(now, str) else now
        self._failures = Failures(self._reworded)
        self.journal: list[JournalEntry] = []
        # Between tests pytest puts the terminal back, and a shared plugin may print then.
        self._stderr = sys.stderr
        self._resources = ExitStack()
        scratch = tempfile.TemporaryDirectory("-hmapdev-probe", dir=scratch_for_programs())
        folder = self._resources.enter_context(scratch)
        self._loop = new_event_loop()
        self._resources.callback(self._loop.close)
        thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        thread.start()
        self._resources.callback(thread.join)
        self._resources.callback(self._loop.call_soon_threadsafe, self._loop.stop)
        stack = AsyncExitStack()
        self._resources.callback(lambda: self.run(stack.aclose()))
        try:
            self.runtime = self.run(stack.enter_async_context(open_runtime(home)))
            self.runtime.launcher.sandbox.allowed += map(Path, allow)
            self._bench = Workbench(self.runtime)
            self.runtime.journal.watchers.append(self._record)
            self._timeline = self.do(lambda: Timeline(self._bench, Path(folder)))
            stack.callback(self._timeline.close)
            self.runtime.methods.add(self._failures, self._timeline)
            self.configure(config, secrets)
            self._set_clock()
            self.bot = self.do(lambda: self._bench.bot)
            self.bot.transcript.takes_all = True
            names = self._load(plugins, settings or {})
            self._start = None
            self.name = names[0] if names else ""
            self.do(self.runtime.agent.start)
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._resources.close()

    def run(self, work: Coroutine[Any, Any, Result]) -> Result:
        """Await something on the runtime's thread."""
        try:
            result = asyncio.run_coroutine_threadsafe(work, self._loop).result()
        except HmapError as error:
            self._failures.withdraw()
            # The message says what the author must fix. The runtime's frames would bury it.
            raise error.with_traceback(None) from None
        self._check()
        return result

    def raises(self, match: str = "") -> AbstractContextManager[None]:
        """Expect failures in this block, with `match` in the type and message of each."""
        return self._failures.expecting(match)

    @property
    def now(self) -> datetime:
        """The plugins' time, in the home's zone."""
        return datetime.fromtimestamp(self.do(clock.now), self._zone)

    def advance(
        self, *, days: float = 0, hours: float = 0, minutes: float = 0, seconds: float = 0
    ) -> list[Reply]:
        """Move the plugins' clock, run in order what falls due, and give what that sent."""
        span = timedelta(days=days, hours=hours, minutes=minutes, seconds=seconds)
        if span < timedelta(0):
            raise ValueError("the clock only goes forward; start earlier with now=")
        before = len(self.sent)
        self.run(self._timeline.advance(span.total_seconds()))
        return self._replies(self.sent[before:])

    def do(self, action: Callable[[], Result]) -> Result:
        """Call something on the runtime's thread."""

        async def call() -> Result:
            return action()

        return self.run(call())

    def call(self, tool: str, arguments: Any = None, /, **named: Any) -> Any:
        """Call a tool directly. If the plugin answers with an error, raise `CallError`."""
        return self.run(self.runtime.call(tool, named if arguments is None else arguments))

    def stage(self, stage: Stage, /, **fields: Any) -> Json:
        """Run one stage, and give the fields as its handlers left them."""
        return self.run(run_stage(self.runtime.supervisor, stage, fields))

    def turn(self, text: str, *, source: str = "user") -> str | None:
        """Give the agent some input, and return its reply once the turn is over."""

        async def take_turn() -> str | None:
            return await self.runtime.agent.submit(Input(text, source))

        return self.run(take_turn())

    def settle(self) -> None:
        """Wait until the agent has dealt with all that was injected."""
        self.run(self.runtime.agent.idle())

    def publish(self, kind: EventType, **payload: Any) -> None:
        self.do(lambda: self.runtime.supervisor.publish(kind, "test", payload))

    def say(self, message: str | Segments, **sender: Any) -> list[Reply]:
        """Send a chat message, and give each reply as text. `sender` is as for `actions`."""
        return self._replies(self.actions(message, **sender))

    def actions(
        self,
        message: str | Segments,
        *,
        user: int = USER_ID,
        group: int | None = None,
        role: Role = "member",
        admin: bool = False,
        nickname: str = "",
        at: Sequence[int] = (),
        quote: str = "",
        pictures: Sequence[bytes | Path | str] = (),
    ) -> list[Json]:
        """Send a chat message, and give the OneBot actions that answer it."""
        if isinstance(pictures, bytes | Path | str):
            raise TypeError("pictures takes a list, as in pictures=[png]")
        given: Json = {"user": user, "group": group, "nickname": nickname, "role": role}
        given |= {"admin": admin, "at": at, "quote": quote}
        try:
            said = msgspec.convert(given | {"message": with_pictures(message, pictures)}, Utterance)
        except msgspec.ValidationError as error:
            problem, _, place = str(error).partition(" - at `$.")
            raise TypeError(f"{place.rstrip('`')}: {problem}") from None
        return self.run(self._heard(self.bot.chat.say(said)))

    def answer(self, action: str, data: Any = _UNSCRIPTED, *, error: str = "") -> None:
        """From now on QQ answers `action` with `data`, or refuses it with `error`.

        `data` may be a function, which is given the action's params. With neither, QQ answers
        as it did before any script.
        """
        if data is _UNSCRIPTED and not error:
            self.bot.transcript.scripts.pop(action, None)
        else:
            self.bot.transcript.scripts[action] = Script(data, error)

    def notice(
        self, kind: str, /, *, user: int = USER_ID, group: int | None = None, **fields: Any
    ) -> list[Reply]:
        """Send a OneBot notice, and give each reply as text."""
        return self._replies(self.run(self._heard(self.bot.chat.notice(kind, user, group, fields))))

    def fire(self, hook: str, /, **arguments: Any) -> tuple[bool, Json]:
        """Fire a hook. Gives whether a handler stopped it, and the arguments afterwards."""
        fired = self.run(self.bot.hooks.fire(hook, arguments, {"kind": "system"}))
        return fired.stopped, fired.arguments

    def run_schedule(self, name: str) -> list[Json]:
        """Run a scheduled job now, and give the actions that it sent."""
        bot, before = self.bot, len(self.sent)
        jobs = {job.item["name"]: job for job in bot.directory.schedules}
        if name not in jobs:
            raise NotFoundError(f"there is no schedule {name!r}, only: {', '.join(jobs)}")
        self.run(bot.scheduler.run(jobs[name]))
        return self.sent[before:]

    def run_job(self, name: str, *, plugin: str = "") -> list[Json]:
        """Run a `@plugin.every` job now, and give the actions that it sent."""

        async def run() -> Any:
            process = await self.runtime.supervisor.slot(plugin or self.name).ready()
            return await process.call_extension("x.job.run", {"name": name}, process.timeout)

        before = len(self.sent)
        if not self.run(run()):
            raise NotFoundError(f"there is no job {name!r}")
        return self.sent[before:]

    def trouble(self, plugin: str = "") -> str:
        """Why the plugin is unhealthy, as when a job has failed. Empty if it is well."""
        return str(self.do(lambda: self.runtime.supervisor.status(plugin or self.name))["trouble"])

    def set(self, key: str, value: Any, *, plugin: str = "") -> None:
        """Store a setting. If the plugin was waiting for it, and then cannot start, raise."""

        async def store(name: str) -> None:
            supervisor = self.runtime.supervisor
            had_failed = name in supervisor.slots and supervisor.state(name).name == "failed"
            self.runtime.settings.store(name, key, value)
            await self.runtime.configurer.settled()
            state = supervisor.state(name) if name in supervisor.slots else None
            if state and state.name == "failed" and not had_failed:
                raise StartError(self._reworded(state.reason))
            if state and state.works and self.runtime.settings.reads_only_at_start(name):
                await supervisor.restart(name)

        self.run(store(plugin or self.name))

    def configure(self, config: Json | None = None, secrets: Json | None = None) -> None:
        """Merge keys into `config.json` and `secrets.json`, and take them up."""
        home = self.runtime.home
        if config:
            path = home.config_file
            document = parse_json(path.read_bytes(), path) if path.exists() else {}
            write_atomic(path, json.dumps(_merge(document, config), indent=2).encode())
        if secrets:
            home.edit_secrets(lambda document: _merge(document, secrets))
        self.do(self.runtime.settings.reread)
        self.run(self.runtime.configurer.settled())

    def install(self, plugin: Path | str) -> str:
        """Add a plugin, or upgrade one that is running, whoever signed that."""
        return self._load([plugin], {})[0]

    def restart(self, plugin: str = "") -> None:
        self.run(self.runtime.supervisor.restart(plugin or self.name))

    @cached_property
    def model(self) -> ScriptedModel:
        """From its first use on, this is the default route's model."""
        model = ScriptedModel()
        self._resources.callback(model.close)
        profile = {"provider": PROFILE, "model": PROFILE, "modalities": ["text", "image", "audio"]}
        registry = {"providers": {PROFILE: {"api_base": model.url}}, "models": {PROFILE: profile}}
        self.configure({"ai": registry | {"routes": {"default": {"models": [PROFILE]}}}})
        return model

    def route(self, name: str) -> ScriptedModel:
        """Serve a named route with the scripted model too."""
        self.configure({"ai": {"routes": {name: {"models": [PROFILE]}}}})
        return self.model

    @property
    def injections(self) -> list[Json]:
        return [entry.data for entry in self._entries("input")]

    @property
    def outputs(self) -> list[Json]:
        return [entry.data for entry in self._entries("output")]

    @property
    def sent(self) -> list[Json]:
        """Chat actions that were not part of the answer to a message."""
        return [entry.data for entry in self._entries("send")]

    @property
    def logs(self) -> str:
        """What plugins have written to stderr, and the runtime's warnings and errors."""
        return "\n".join(entry.text for entry in self._entries("log", "warning", "error"))

    def wait_for(self, probe: Callable[[], Result], timeout: float | None = None) -> Result:
        """Give the first true value of `probe`, for what a plugin does in its own time."""
        timeout = WAIT_SECONDS if timeout is None else timeout
        deadline = time.monotonic() + timeout
        while not (value := probe()):
            if time.monotonic() > deadline:
                raise TimeoutError(f"still {value!r} after {timeout:g} s")
            time.sleep(0.005)
            self._check()
        return value

    @property
    def _zone(self) -> ZoneInfo:
        return ZoneInfo(self.runtime.settings.config.timezone)

    def _set_clock(self) -> None:
        if start := self._start:
            self._timeline.start_at(start if start.tzinfo else start.replace(tzinfo=self._zone))

    def _load(self, plugins: Sequence[Path | str], settings: Json) -> list[str]:
        async def equip(name: str) -> None:
            self._timeline.equip(name)
            # Again, so that the time that a build takes does not count.
            self._set_clock()

        paths = list(map(Path, plugins))
        names = self.run(self._bench.load(paths, settings, accept_signer=True, on_built=equip))
        self.do(self._timeline.require_movable)
        return names

    async def _heard(self, handling: Coroutine[Any, Any, Answer]) -> list[Json]:
        answer = await handling
        await self.bot.tasks.wait(OBSERVER_SECONDS)
        return answer.actions

    def _check(self) -> None:
        if self.strict:
            self._failures.check()
        else:
            self._failures.withdraw()

    def _replies(self, actions: list[Json]) -> list[Reply]:
        return self.do(lambda: self.bot.transcript.replies(actions))

    def _reworded(self, text: str) -> str:
        return self._bench.in_authors_terms(self.runtime.journal.redact(text))

    def _entries(self, *kinds: Kind) -> list[JournalEntry]:
        return [entry for entry in self.journal[:] if entry.kind in kinds]

    def _record(self, entry: JournalEntry) -> None:
        entry = entry._replace(text=self._bench.in_authors_terms(entry.text))
        self.journal.append(entry)
        self._failures.watch(entry)
        if entry.kind in ("log", "warning", "error"):
            # pytest shows this beside a failure.
            print(entry.text, file=sys.stderr if self._stderr.closed else self._stderr)


def _merge(document: Json, changes: Json) -> Json:
    for key, value in changes.items():
        both = isinstance(value, dict) and isinstance(document.get(key), dict)
        document[key] = _merge(document[key], value) if both else value
    return document
