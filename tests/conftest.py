import asyncio
import threading
import time
from contextlib import ExitStack

import httpx
import pytest

from hmapdev.testing import Harness
from tests.loopback import serving


@pytest.fixture(scope="package", autouse=True)
def failing_handlers_are_allowed():
    """Many tests here make a plugin fail, to see what the runtime does then."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Harness, "strict", False)
        yield


@pytest.fixture
def skip_time(monkeypatch):
    """`skip_time(seconds)`, called on a harness's thread, brings the runtime's timeouts nearer.

    So a limit can be long enough for any honest step, and still run out at once. `Harness.advance`
    moves only the plugins' time. Ask for this before any fixture that starts a harness.
    """
    real, ahead = time.monotonic, threading.local()
    monkeypatch.setattr(time, "monotonic", lambda: real() + getattr(ahead, "seconds", 0))
    # uvloop reads the machine's clock itself.
    monkeypatch.setattr("hmapdev.testing.harness.new_event_loop", asyncio.new_event_loop)
    # The plugins would seem to have missed their heartbeats.
    monkeypatch.setattr("hmapdev.runtime.process.health.HEARTBEAT_SECONDS", 86400)

    def skip(seconds):
        assert isinstance(asyncio.get_running_loop(), asyncio.BaseEventLoop)
        ahead.seconds = getattr(ahead, "seconds", 0) + seconds

    return skip


@pytest.fixture
def slow_models(skip_time, monkeypatch):
    """Each line of a model's answer takes five seconds of the runtime's time to arrive."""
    chunks_of = httpx.Response.aiter_bytes

    async def lines_of(response):
        async for chunk in chunks_of(response):
            for line in chunk.splitlines(keepends=True):
                skip_time(5)
                await asyncio.sleep(1e-6)  # A timer of our own runs after those that are due.
                yield line

    monkeypatch.setattr(httpx.Response, "aiter_bytes", lines_of)


@pytest.fixture
def web_server():
    """Serves a request handler on loopback, and gives its URL."""
    with ExitStack() as stack:
        yield lambda handler: stack.enter_context(serving(handler)).origin
