"""A plugin's start, a tool's round trip, and the time from saving to running."""

import json
import subprocess
import sys
import time

from tests.benchmarks.deployed import deployed
from tests.benchmarks.measure import compared, medians, python, timed
from tests.support import HMAPDEV, hmapdev

CALLS = 2000
ECHO_PROCESS = """
import json, sys
for line in sys.stdin.buffer:
    answer = json.dumps({"id": json.loads(line)["id"], "result": "ok"})
    sys.stdout.buffer.write(answer.encode() + b"\\n")
    sys.stdout.buffer.flush()
"""
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}


def rows(scratch):
    hmapdev("init", "qqbot", cwd=scratch)
    import_asyncio = timed(python("import asyncio"))
    with deployed(scratch / "qqbot") as plugin:
        ours, theirs = medians(spawn(plugin), import_asyncio, rounds=30)
        yield compared("Skeleton plugin, spawn to ready", ours, "`import asyncio`", theirs)
        yield round_trip(plugin)
    yield save_to_answer(scratch / "qqbot", import_asyncio)


def spawn(plugin):
    """A trial of one more start of the harness's plugin."""
    supervisor = plugin.runtime.supervisor
    slot = supervisor.slot(plugin.name)

    async def trial():
        async with slot.stopped():
            began = time.perf_counter()
            await slot.start()
            return time.perf_counter() - began

    return lambda: plugin.run(trial())


def round_trip(plugin):
    async def calls():
        for _ in range(CALLS):
            await plugin.runtime.call("qqbot_hello", {"name": "world"})

    with subprocess.Popen([sys.executable, "-c", ECHO_PROCESS], **PIPES) as echo:

        def ping_pong():
            for n in range(CALLS):
                request = {"id": n, "method": "hello", "params": {"name": "world"}}
                echo.stdin.write(json.dumps(request).encode() + b"\n")
                echo.stdin.flush()
                json.loads(echo.stdout.readline())

        ours, theirs = medians(timed(lambda: plugin.run(calls())), timed(ping_pong), rounds=41)
    return compared("Tool round trip", ours / CALLS, "JSON ping-pong", theirs / CALLS)


def save_to_answer(project, import_asyncio):
    source = project / "plugin.py"
    original = source.read_text()
    command = [HMAPDEV, "dev", project]
    with subprocess.Popen(command, stderr=subprocess.STDOUT, text=True, bufsize=1, **PIPES) as dev:

        def until(text):
            next(line for line in dev.stdout if text in line)

        def edit():
            greeting = f"Hello {time.time_ns()}"
            source.write_text(original.replace("Hello", greeting))
            until("ready in")
            dev.stdin.write("qqbot_hello\n")
            until(greeting)

        until("ready in")
        ours, theirs = medians(timed(edit), import_asyncio, rounds=15)
    return compared("`dev`, save to new answer", ours, "`import asyncio`", theirs)
