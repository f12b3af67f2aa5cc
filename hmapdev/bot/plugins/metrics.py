"""How often each command has run, how long it took, and how it ended."""

import asyncio
import math
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable
from dataclasses import dataclass
from typing import TypeVar

from homeagent.wire.frames import Json

Result = TypeVar("Result")

SLOW_SECONDS = 5
MAX_NAMES = 2000

_LONGEST_NAME = 128
_SLOWEST_SHOWN = 5


@dataclass(slots=True)
class _Tally:
    calls: int = 0
    seconds: float = 0
    shortest: float = math.inf
    longest: float = 0
    slow: int = 0
    errors: int = 0
    cancelled: int = 0

    def add(self, seconds: float) -> None:
        self.calls += 1
        self.seconds += seconds
        self.shortest = min(self.shortest, seconds)
        self.longest = max(self.longest, seconds)
        if seconds > SLOW_SECONDS:
            self.slow += 1


class Metrics:
    def __init__(self) -> None:
        # Of `events`, of `calls` to plugins, and of `actions`.
        self.dropped: Counter[str] = Counter()
        self._started = time.monotonic()
        self._tallies: dict[tuple[str, str], _Tally] = defaultdict(_Tally)

    async def timed(self, plugin: str, command: str, work: Awaitable[Result]) -> Result:
        tally, began = self._tallies[plugin, command], time.monotonic()
        try:
            return await work
        except asyncio.CancelledError:
            tally.cancelled += 1
            raise
        except Exception:
            tally.errors += 1
            raise
        finally:
            tally.add(time.monotonic() - began)

    def record(self, plugin: str, name: str, seconds: float, is_error: bool) -> None:
        """For work that a plugin has timed itself, under a name that a user may have typed."""
        key = plugin, name[:_LONGEST_NAME]
        if key not in self._tallies and len(self._tallies) >= MAX_NAMES:
            key = plugin, "other"
        self._tallies[key].add(seconds)
        if is_error:
            self._tallies[key].errors += 1

    def report(self) -> Json:
        ended = {key: tally for key, tally in self._tallies.items() if tally.calls}
        by_plugin: dict[str, list[_Tally]] = defaultdict(list)
        for (plugin, _), tally in ended.items():
            by_plugin[plugin].append(tally)
        plugins = {name: _figures(tallies) for name, tallies in by_plugin.items()}
        averages = [{"plugin": name, "avg_time": of["avg_time"]} for name, of in plugins.items()]
        averages.sort(key=lambda average: average["avg_time"], reverse=True)
        return {
            "uptime_seconds": round(time.monotonic() - self._started, 1),
            "plugins_count": len(plugins),
            "commands_count": len(ended),
            "top_slow_plugins": averages[:_SLOWEST_SHOWN],
            "global": _figures(list(ended.values())),
            "plugins": plugins,
            "commands": {".".join(key): _figures([tally]) for key, tally in ended.items()},
        }


def _figures(tallies: list[_Tally]) -> Json:
    calls = sum(tally.calls for tally in tallies)
    seconds = sum(tally.seconds for tally in tallies)
    errors = sum(tally.errors for tally in tallies)
    cancelled = sum(tally.cancelled for tally in tallies)
    return {
        "total_calls": calls,
        "total_time": round(seconds, 3),
        "avg_time": round(seconds / calls, 3) if calls else 0,
        "min_time": round(min((tally.shortest for tally in tallies), default=0), 3),
        "max_time": round(max((tally.longest for tally in tallies), default=0), 3),
        "slow_calls": sum(tally.slow for tally in tallies),
        "errors": errors,
        "cancelled": cancelled,
        "success_rate": round(1 - (errors + cancelled) / calls, 4) if calls else 1,
    }
