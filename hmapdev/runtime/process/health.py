"""Whether a running plugin is well, by its own account and by its silence."""

import asyncio
from collections.abc import Callable

from hmapdev.runtime.logs.journal import Journal
from hmapdev.runtime.process.timeouts import Timeouts
from homeagent.wire import health

HEARTBEAT_SECONDS: float = 5
_MISSED_BEATS = 3


class Health:
    """A plugin that has never sent a heartbeat, such as one in Go, counts as well."""

    def __init__(
        self, name: str, send_signal: Callable[[int], None], journal: Journal, timeouts: Timeouts
    ) -> None:
        self._name = name
        self._send_signal = send_signal
        self._journal = journal
        self._timeouts = timeouts
        self._problems: list[str] = []
        self._is_silent = False
        self._alarm: asyncio.TimerHandle | None = None

    @staticmethod
    def offer() -> dict[str, float]:
        """What the handshake holds to ask for heartbeats."""
        return {health.OFFER_KEY: HEARTBEAT_SECONDS}

    @property
    def trouble(self) -> str:
        """Why the plugin is unhealthy, if it is."""
        if self._is_silent:
            return "its event loop is stuck; its log shows where"
        return self._journal.redact("; ".join(self._problems))

    def beat(self, problems: list[str]) -> None:
        self._problems = [
            text[: health.LONGEST_PROBLEM] for text in problems[-health.MOST_PROBLEMS :]
        ]
        if self._is_silent:
            self._is_silent = False
            self._journal.record("status", self._name, "its event loop is running again")
        self.close()
        self._expect_beat(HEARTBEAT_SECONDS * _MISSED_BEATS)

    def _expect_beat(self, seconds: float) -> None:
        self._alarm = asyncio.get_running_loop().call_later(seconds, self._fall_silent, seconds)

    def close(self) -> None:
        if self._alarm:
            self._alarm.cancel()

    def _fall_silent(self, seconds: float) -> None:
        if self._timeouts.are_suspended:
            self._expect_beat(seconds)
            return
        self._is_silent = True
        message = f"its event loop has been stuck for up to {seconds:g} s. Its threads are at:"
        self._journal.record("warning", self._name, message)
        self._send_signal(health.SHOW_STACK_SIGNAL)
