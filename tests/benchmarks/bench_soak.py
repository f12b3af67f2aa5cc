"""Mixed chat events while plugins reload and crash; and many plugins doing nothing."""

import asyncio
import itertools
import json
import os
import random
import signal
import subprocess
import sys
import time
from collections import Counter

import aiohttp

from tests.benchmarks.measure import Row, duration, proportional_mib
from tests.bot.declarations import NO_BRAKES
from tests.plugins import Service, bundle, descendants
from tests.support import EXAMPLES, write_tree

EVENTS = 200_000
PLUGINS = 50
IDLE_SECONDS = 10
VICTIM = """
from homeagent.chat import Chat
@Chat(plugin).command("fragile")
async def fragile(message):
    await asyncio.sleep(0.001)
    return message.args
"""


def rows(scratch):
    yield from soak(scratch)
    yield from crowd(scratch)


def cpu_seconds(pid):
    with open(f"/proc/{pid}/stat") as stat:
        return sum(map(int, stat.read().rpartition(")")[2].split()[11:13])) / os.sysconf(
            "SC_CLK_TCK"
        )


def soak(scratch):
    plugins = EXAMPLES / "xiaoqing_echo", bundle(scratch, "victim", VICTIM)
    # Its few users speak far faster than people do.
    write_tree(scratch / "soak", {"config.json": json.dumps(NO_BRAKES)})
    with Service(scratch / "soak", *plugins, "--onebot", "127.0.0.1:0") as service:
        tally, sizes = asyncio.run(storm(service))
    work = f"{EVENTS:,} events, {tally['reloads']} reloads, {tally['kills']} kills"
    wrong = tally["wrong"]
    yield Row(work, f"{wrong} not answered exactly once")
    early, late = sizes[len(sizes) // 4], sizes[-1]
    baseline, growth = f"after a quarter: {early:.0f} MiB", late / early
    yield Row("The runtime after them", f"{late:.0f} MiB", baseline, f"{growth:.2f}×")


async def storm(service):
    numbers, chance, tally, sizes = itertools.count(), random.Random(1), Counter(), []
    headers = {"Authorization": f"Bearer {service.secrets['inbound_token']}"}

    async def client(session):
        while (n := next(numbers)) < EVENTS:
            word = chance.choice(["/echo", "/echo", "/fragile", "/nothing", "aside"])
            event = {"post_type": "message", "message_type": "group", "message": f"{word} {n}"}
            event |= {"message_id": n, "user_id": chance.randrange(1, 5000), "group_id": 1 + n % 50}
            async with session.post("/event", json=event) as response:
                actions = (await response.json())["actions"]
            texts = [action["params"]["message"][0]["data"]["text"] for action in actions]
            # A plugin that has crashed is answered for, but one that is reloading answers itself.
            right = texts == [str(n)] if word == "/echo" else len(texts) == (word != "aside")
            tally["wrong"] += not right

    def disturb():
        if pid := service.api.get("/plugins/victim/status").json()["pid"]:
            os.kill(pid, signal.SIGKILL)
        for name in ("xiaoqing_echo", "victim"):
            service.api.post(f"/plugins/{name}/restart").raise_for_status()
        tally.update(kills=bool(pid), reloads=2)
        sizes.append(proportional_mib(service.process.pid))
        time.sleep(1)

    async with aiohttp.ClientSession(
        service.address("OneBot endpoint"), headers=headers
    ) as session:
        clients = asyncio.gather(*(client(session) for _ in range(16)))
        while not clients.done():
            await asyncio.to_thread(disturb)
        await clients
    return tally, sizes


def crowd(scratch):
    code = "plugin.tool(name='hello')(lambda: 'hi')"
    bundles = [bundle(scratch / "crowd", f"p{n}", code) for n in range(PLUGINS)]
    with Service(scratch / "crowd-home", *bundles):
        pass
    start = time.perf_counter()
    with Service(scratch / "crowd-home") as service:
        seconds, family = time.perf_counter() - start, descendants(service.process.pid)
        time.sleep(2)
        everyone = [service.process.pid, *family]
        before = sum(map(cpu_seconds, everyone))
        time.sleep(IDLE_SECONDS)
        load = (sum(map(cpu_seconds, everyone)) - before) / IDLE_SECONDS
        each = proportional_mib(*family) / PLUGINS
    yield Row(f"`run` with {PLUGINS} plugins, to ready", duration(seconds))
    yield Row("Those, idle", f"{load:.1%} of a core")
    shared = shared_process_mib(scratch / "crowd")
    cells = f"{each * PLUGINS:,.0f} MiB", f"one process for all: {shared:.0f} MiB"
    yield Row("Those, in memory", *cells, f"{each * PLUGINS / shared:.0f}× more")


def shared_process_mib(folder):
    """What the same plugins take as modules of one interpreter, as other frameworks run them."""
    load = "import runpy, sys; kept = list(map(runpy.run_path, sys.argv[1:])); print(); input()"
    command = [sys.executable, "-uc", load, *folder.glob("*/plugin.py")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        size = proportional_mib(process.pid)
        process.communicate(b"\n")
    return size
