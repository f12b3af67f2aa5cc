"""Follow the kernel's event ring."""

import asyncio
import contextlib
import os
import select
import threading
from collections.abc import AsyncIterator
from typing import NamedTuple

from homeagent.kernel import Kernel
from homeagent.wire import frames
from homeagent.wire.region import WAKE_FD
from homeagent.wire.ring import EventType, RingReader

# The kernel's plugins share one wake-up descriptor, so another may take ours.
_POLL_SECONDS = 0.25


class Event(NamedTuple):
    """If the ring had no room for the payload, only `type` is filled in."""

    type: EventType
    source: str
    payload: frames.Json
    timestamp: float


async def follow(kernel: Kernel, ring: RingReader) -> AsyncIterator[Event]:
    woken = asyncio.Event()
    threading.Thread(target=_relay_wake_ups, args=(kernel.loop, woken), daemon=True).start()
    while True:
        timer = kernel.loop.call_later(_POLL_SECONDS, woken.set)
        await woken.wait()
        timer.cancel()
        woken.clear()
        for kind, data in ring.drain():
            try:
                body = frames.loads(data)
            except ValueError:  # The payload was lost, or overwritten as we read it.
                body = {}
            payload = body.get("payload") or {}
            yield Event(kind, body.get("source", ""), payload, body.get("timestamp", 0))


def _relay_wake_ups(loop: asyncio.AbstractEventLoop, woken: asyncio.Event) -> None:
    """A thread, because the read may block and the descriptor's flags are not ours to change."""
    with contextlib.suppress(RuntimeError):  # The loop has closed.
        while True:
            select.select([WAKE_FD], [], [])
            with contextlib.suppress(BlockingIOError):
                if not os.read(WAKE_FD, 4096):
                    return
            loop.call_soon_threadsafe(woken.set)
