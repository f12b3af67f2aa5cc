"""The longest time for which the runtime's loop serves nobody, during work that can grow."""

import asyncio
import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from hmapdev.runtime.logs.files import LogLine, append
from hmapdev.runtime.logs.search import LogReader, Search
from tests.benchmarks.deployed import deployed
from tests.benchmarks.measure import Row, duration, medians
from tests.plugins import KERNEL_TOOL, bundle
from tests.runtime.services.calling import caller

MANY = 50_000
TICK = 0.001


def longest_stall(home, action, before=None):
    """A trial, which gives the longest delay of a timer that is due every millisecond."""

    async def watch():
        work, longest = asyncio.create_task(asyncio.to_thread(action)), 0.0
        while not work.done():
            began = time.perf_counter()
            await asyncio.sleep(TICK)
            longest = max(longest, time.perf_counter() - began - TICK)
        await work
        return longest

    def trial():
        if before:
            before()
        return home.run(watch())

    return trial


def fill(folder):
    for number in range(MANY):
        (folder / str(number % 100)).mkdir(parents=True, exist_ok=True)
        (folder / f"{number % 100}/{number}").write_text(str(number))


def rows(scratch):
    assets = {f"assets/{number}": os.urandom(25_000).hex() for number in range(1000)}
    busy = bundle(scratch, "busy", KERNEL_TOOL + 'plugin.setting("time", "")')
    large = bundle(scratch, "large", "", assets)
    with deployed(busy, home=scratch / "home") as home:
        kernel, places, installer = caller(home, "busy"), home.runtime.home, home.runtime.installer

        def commit():
            for start in range(0, MANY, 5000):
                numbers = range(start, start + 5000)
                triples = [
                    {"subject": f"s{n}", "relation": "r", "object": f"o{n}"} for n in numbers
                ]
                kernel("memory.commit", triples=triples)

        def set_while_committing():
            with ThreadPoolExecutor() as threads:
                committing = threads.submit(commit)
                while not committing.done():
                    kernel("settings.set", key="time", value=time.time())
                committing.result()

        def install_with_data():
            home.install(large)
            fill(places.data / "large")

        def search_logs():
            with closing(LogReader(places.logs, Search(text="line of none"))) as reader:
                reader.last(200)

        lines = (LogLine(n, "info", f"p{n % 50}", f"line {n}") for n in range(2 * MANY))
        append(places.logs, lines)
        words = [f"word{number}" for number in range(50)]
        work = {
            f"a restart with {MANY:,} files in `TMPDIR`": (
                home.restart,
                lambda: fill(places.private / "busy/tmp"),
            ),
            f"`memory.commit` of {MANY:,} triples, 5,000 a call": (commit,),
            "the same, while settings are stored": (set_while_committing,),
            "`memory.recall` of 50 words over them": (
                lambda: kernel("memory.recall", query=words),
            ),
            "`memory.purge` of them": (
                lambda: kernel("memory.purge", criteria={"relation": "r"}, mode="hard"),
                commit,
            ),
            f"an upgrade, of 50 MB with {MANY:,} data files": (
                lambda: home.install(large),
                install_with_data,
            ),
            f"a search that must read each of {2 * MANY:,} log lines": (search_logs,),
            "`remove --purge` of that": (
                lambda: home.run(installer.remove("large", purge=True)),
                install_with_data,
            ),
        }
        for name, steps in work.items():
            (stall,) = medians(longest_stall(home, *steps), rounds=3)
            yield Row(f"The loop's longest stall in {name}", duration(stall))
