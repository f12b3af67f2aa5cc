import json
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from hmapdev.runtime.errors import CallTimeoutError
from hmapdev.runtime.process import handshake
from hmapdev.runtime.process.registrations import Offer
from hmapdev.testing import CallError, Harness, StartError
from homeagent.wire.handshake import MAIN
from tests.plugins import project
from tests.support import PATIENCE, write_tree

IMPATIENT = {"plugin_execution": {"timeout_seconds": 0.2, "drain_timeout_seconds": 0.2}}
# A plugin of no SDK, which says what it is told, and never answers a tool.
BARE = """
import json, sys, time
for line in sys.stdin:
    frame = json.loads(line)
    method, params = frame.get("method"), frame.get("params") or {}
    print(method, params.get("call_id", ""), file=sys.stderr, flush=True)
    if method == "plugin.start":
        print(json.dumps({"method": "tool.register", "params": {"name": "wait"}}))
    if method == "handshake" or method in ("plugin.init", "plugin.start", "plugin.stop"):
        answer = (%s) if method == "handshake" else {}
        print(json.dumps({"id": frame["id"]} | answer), flush=True)
"""
REFUSAL = "{'error': 'not my wire'}"


def only_main(reply):
    return f"{{'result': {reply}}} if 'field_count' in params else {REFUSAL}"


def start_bare(harness, greeting, **manifest):
    document = {"name": "bare", "version": "1", "entry": "plugin.bin"} | manifest
    files = {"plugin.json": json.dumps(document), "plugin.py": BARE % greeting}
    files["plugin.bin"] = f'#!/bin/sh\nexec "{sys.executable}" -S plugin.py\n'
    folder = write_tree(harness.runtime.home.plugins / "bare", files)
    (folder / "plugin.bin").chmod(0o755)
    if failed := harness.run(harness.runtime.supervisor.reload()).failed:
        raise StartError(failed["bare"])
    return harness.runtime.supervisor.slot("bare").process


@pytest.fixture
def empty():
    with Harness(config=IMPATIENT) as harness:
        yield harness


@pytest.mark.parametrize("greeting", [REFUSAL, only_main({"sdk_version": "1.4.0"})])
def test_the_forms_in_between_are_told_what_to_install(empty, greeting):
    with pytest.raises(StartError, match=r"(?s)neither of.*not my wire.*sdk install 1.3.0"):
        start_bare(empty, greeting)


def test_on_main_a_call_is_cancelled_and_two_silences_in_a_row_end_the_plugin(empty):
    process = start_bare(empty, only_main({"sdk_version": "1.4.0", "arena_version": 3}))
    assert process.wire is MAIN
    with pytest.raises(CallTimeoutError):
        empty.call("wait")
    empty.wait_for(lambda: "call.cancel 5" in empty.logs)
    empty.wait_for(lambda: not process.memory.live_blocks)
    assert process.alive
    with pytest.raises(CallTimeoutError):
        empty.call("wait")
    empty.wait_for(lambda: "stayed stuck in tool.invoke" in empty.logs)


def test_the_manifest_says_how_long_a_handshake_may_take(empty, monkeypatch):
    monkeypatch.setattr("hmapdev.bundle.manifest._USUAL_HANDSHAKE_TIMEOUT", 600)
    with pytest.raises(StartError, match="handshake timed out"):
        start_bare(empty, "time.sleep(600)", handshake_timeout_sec=1)


@pytest.mark.parametrize(
    ("duration", "seconds"),
    [("1m30s", 90), ("1500ms", 1.5), (".5s", 0.5), ("2h", 600), ("", 0), ("5", 0), ("-1s", 0)],
)
def test_a_declared_timeout_is_a_go_duration(duration, seconds):
    assert Offer("tool", timeout=duration).timeout_seconds == seconds


def test_a_python_plugin_on_main(tmp_path, start_plugin, monkeypatch):
    monkeypatch.setattr(handshake, "OFFERED_WIRES", (MAIN,))
    code = """
        released = asyncio.Event()
        @plugin.tool(timeout=600)
        async def slow(text: str):
            print("begun")
            await released.wait()
            return text * 2
        @plugin.tool
        async def never(): await asyncio.Event().wait()
        @plugin.tool(timeout=600)
        async def release(): released.set()
        @plugin.tool(timeout=600)
        async def forge(ref): await plugin.kernel.call("io.injectText", text_ref=ref)
    """
    config = {"plugin_execution": {"timeout_seconds": 0.2, "drain_timeout_seconds": PATIENCE}}
    plugin = start_plugin(project(tmp_path, "a", code), config=config)
    process = plugin.runtime.supervisor.slot("a").process
    assert process.wire is MAIN
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(plugin.call, "a_slow", text="a")
        plugin.wait_for(lambda: "begun" in plugin.logs)
        with pytest.raises(CallTimeoutError):  # So the usual timeout has passed for both.
            plugin.call("a_never")
        plugin.call("a_release")
        assert slow.result() == {"content": "aa"}
    assert plugin.call("a_slow", text="é" * 100_000) == {"content": "é" * 200_000}
    for wrong in ({"handle": 7}, {"handle": -1}, {"inner_offset": -8}, {"inner_offset": 1 << 17}):
        with pytest.raises(CallError, match="not inside a live block"):
            plugin.call("a_forge", ref={"length": 8} | wrong)
    assert not process.memory.live_blocks
