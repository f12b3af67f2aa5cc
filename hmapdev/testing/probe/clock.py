"""The test's clock, as a plugin's process reads and moves it."""

import mmap
import os
import sys
import time
from importlib import import_module
from typing import Any

from homeagent.errors import PluginError
from homeagent.kernel import Kernel

_LUA_CLOCK = b"""
local now, date, time = ..., os.date, os.time
function os.date(...)
  if select("#", ...) > 1 then return date(...) end
  return date(... or "%c", now())
end
function os.time(fields) return fields and time(fields) or not fields and now() or nil end
"""

real_monotonic = time.monotonic


class Clock:
    """One file holds the offsets, so that the runtime and all of its plugins always agree."""

    def __init__(self, kernel: Kernel, folder: str) -> None:
        self._kernel = kernel
        self._has_taken_over = False
        with open(os.path.join(folder, "offsets"), "r+b") as file:
            self._offsets = offsets = memoryview(mmap.mmap(file.fileno(), 0)).cast("d")
        # time-machine leaves these alone. The event loop's timers go by the first.
        real_ns = time.monotonic_ns
        time.monotonic = lambda: real_monotonic() + offsets[1]
        time.monotonic_ns = lambda: real_ns() + int(offsets[1] * 1e9)
        if vm := sys.modules.get("homeagent_lua.vm"):
            _share_with_lua(vm.Machine)

    @property
    def is_moved(self) -> bool:
        return any(self._offsets)

    @property
    def skipped(self) -> float:
        return self._offsets[1]

    def skip_to(self, moment: float, most_skipped: float) -> bool:
        seconds = max(0, moment - time.monotonic())
        if self.skipped + seconds > most_skipped:
            return False
        self._offsets[0] += seconds
        self._offsets[1] += seconds
        return True

    async def take_over(self) -> None:
        """Move the wall clock too. Most tests never need the library that does it."""
        if self._has_taken_over:
            return
        python = f"3.{sys.version_info[1]}"
        folder = await self._kernel.request("test.time_machine", {"python": python})
        sys.path.insert(0, folder)
        try:
            time_machine = import_module("time_machine")
        except ImportError as error:
            raise PluginError(
                f"its Python ({python}) cannot load time-machine, which moves the clock: {error}"
            ) from None
        finally:
            sys.path.remove(folder)
        traveller = time_machine.travel(0).start()
        real_ns, offsets = time_machine.escape_hatch.time.time_ns, self._offsets
        traveller.time_ns = lambda: real_ns() + int(offsets[0] * 1e9)
        self._has_taken_over = True


def _share_with_lua(machine_class: Any) -> None:
    """Lua asks the C library for the time."""
    set_up = machine_class.__init__

    def set_up_with_clock(machine: Any) -> None:
        set_up(machine)
        machine._lua.execute(_LUA_CLOCK, machine._exposed(lambda: (True, int(time.time()))))

    machine_class.__init__ = set_up_with_clock
