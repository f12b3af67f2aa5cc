"""Ctrl-C, at any moment of `call`."""

import os
import random
import signal
import subprocess
import time

from tests.plugins import project
from tests.support import HMAPDEV, eventually, write_tree

SLOW = """
    import asyncio
    @plugin.tool(timeout=600)
    async def slow():
        print("begun", flush=True)
        await asyncio.Event().wait()
"""


def started(temporary, *args):
    temporary.mkdir()
    return subprocess.Popen(
        [HMAPDEV, "call", *map(str, args)],
        env=os.environ | {"TMPDIR": str(temporary)},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A shell's background jobs inherit an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def test_it_stops_quietly_and_leaves_nothing(tmp_path):
    # Many files keep a thread writing for a while.
    files = {f"assets/{n}.txt": str(n) for n in range(400)}
    first, other = (write_tree(project(tmp_path, name, SLOW), files) for name in "ab")
    chance = random.Random(20)
    for number in range(8):
        temporary = tmp_path / f"tmp{number}"
        with started(temporary, first, "a_slow", "--with", other) as call:
            eventually(lambda folder=temporary: any(folder.glob("*/.work")))
            time.sleep(chance.uniform(0, 0.15))
            os.killpg(call.pid, signal.SIGINT)
            assert (call.stderr.read().replace("begun", "").strip(), call.wait()) == ("", 130)
        assert not list(temporary.iterdir())


def test_a_running_tool_is_not_waited_for(tmp_path):
    with started(tmp_path / "tmp", project(tmp_path, "a", SLOW), "a_slow") as call:
        assert call.stderr.readline() == "begun\n"
        os.killpg(call.pid, signal.SIGINT)
        assert (call.stderr.read().strip(), call.wait()) == ("", 130)
