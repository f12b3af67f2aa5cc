"""One event's way through NoneBot's matchers, and how long the bot is kept waiting for it.

The bot takes a speaker's messages one at a time, and a handler may wait minutes for the next.
So each event has a task of its own, which goes on after the bot has been given its outcome.
"""

import asyncio
from collections import defaultdict
from collections.abc import Container, Coroutine, Mapping
from contextlib import suppress
from contextvars import ContextVar
from typing import Any

from nonebot.matcher import Matcher, MatcherProvider, matchers

from homeagent.wire import extensions as x

# A handler that has replied and is then silent for this long is running a game or a timer.
QUIET_SECONDS = 3
# For a handler that was waiting to wake, and take away its matcher.
_WAKE_SECONDS = 0.01

_current: ContextVar["Turn | None"] = ContextVar("turn", default=None)
_running: set["Turn"] = set()


def current() -> "Turn | None":
    """Not one that is over: a scheduler keeps the variables of the handler that last woke it."""
    turn = _current.get()
    return turn if turn and not turn.task.done() else None


class Turn:
    task: "asyncio.Task[None]"

    def __init__(self, context: x.Context, barred: Container[str]) -> None:
        self.context = context
        # The declared commands that must not run for this event.
        self.barred = barred
        self.has_replied = self.is_claimed = False
        self.errors: dict[type[Matcher], Exception] = {}
        # The matchers that it has added, to catch a later message.
        self.questions: list[type[Matcher]] = []
        # The ids of those that still wait once it has run, its own or a resumed handler's.
        self.awaited: list[int] = []
        self._resumed: dict[type[Matcher], Turn] = {}
        self._changed = asyncio.Event()

    async def run(self, handling: Coroutine[Any, Any, None], patience: float) -> None:
        _current.set(self)
        self.task = asyncio.create_task(handling)
        _running.add(self)
        self.task.add_done_callback(lambda _: _running.discard(self))
        self.task.add_done_callback(lambda _: self._changed.set())
        await self._settle(patience)
        if self._resumed:
            await asyncio.sleep(_WAKE_SECONDS)
        for question, asker in self._resumed.items():
            if not _open([question]):
                asker.questions = _open(asker.questions)
                await asker._settle(patience)
                self.is_claimed = True
        askers = (self, *self._resumed.values())
        self.awaited = [id(question) for asker in askers for question in _open(asker.questions)]
        self._resumed.clear()

    def note_reply(self) -> None:
        self.has_replied = True
        self._changed.set()

    def note_question(self, question: type[Matcher]) -> None:
        self.questions.append(question)
        self._changed.set()

    def note_run(self, matcher: type[Matcher]) -> None:
        """If a handler was waiting for this message, what it says next is the answer to it."""
        for asker in _running:
            if asker is not self and matcher in asker.questions and not matcher.temp:
                asker.context, asker.has_replied = self.context, False
                self._resumed[matcher] = asker

    async def _settle(self, patience: float) -> None:
        with suppress(asyncio.TimeoutError):
            await asyncio.wait_for(self._until_idle(), patience)
        self.is_claimed |= not self.task.done()

    async def _until_idle(self) -> None:
        # `got` adds a temporary matcher as its handler ends. Any other is being waited on.
        while not self.task.done() and all(question.temp for question in self.questions):
            self._changed.clear()
            quiet = QUIET_SECONDS if self.has_replied else None
            await asyncio.wait_for(self._changed.wait(), quiet)


def is_any_open(awaited: Container[int]) -> bool:
    return any(id(matcher) in awaited for each in matchers.values() for matcher in each)


def _open(questions: list[type[Matcher]]) -> list[type[Matcher]]:
    return [each for each in questions if each in matchers[each.priority]]


class _Matchers(list[type[Matcher]]):
    def append(self, matcher: type[Matcher]) -> None:
        super().append(matcher)
        if turn := current():
            turn.note_question(matcher)


class WatchedMatchers(defaultdict[int, list[type[Matcher]]], MatcherProvider):
    def __init__(self, matchers: Mapping[int, list[type[Matcher]]]) -> None:
        super().__init__(_Matchers, {key: _Matchers(each) for key, each in matchers.items()})
