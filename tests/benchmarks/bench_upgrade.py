"""How long an upgrade or a backup keeps a plugin's callers waiting, beside a plain copy."""

import itertools
import os
import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from hmapdev.runtime.backup.live import copy_home
from tests.benchmarks.bench_stalls import longest_stall
from tests.benchmarks.deployed import deployed
from tests.benchmarks.measure import Row, compared, duration, medians, run, timed
from tests.runtime.install.ledger import ledger

FILES = 1024


def longest_wait(home, action):
    """A trial, which gives the longest of the writes that are made one after another meanwhile."""

    def trial():
        longest = 0.0
        with ThreadPoolExecutor() as threads:
            work = threads.submit(action)
            while not work.done():
                longest = max(longest, timed(lambda: home.call("ledger_add", first=0))())
                time.sleep(0.001)
            work.result()
        return longest

    return trial


def rows(scratch):
    releases = (ledger(scratch, str(version)) for version in itertools.count())
    with deployed(next(releases), home=scratch / "home") as home:
        data, ready = home.runtime.home.data / "ledger", []
        with closing(sqlite3.connect(data / "rows.db")) as database, database:
            database.executemany("INSERT INTO rows VALUES (randomblob(1000))", [()] * 10_000)
        for number in range(FILES):
            (folder := data / "files" / str(number % 32)).mkdir(parents=True, exist_ok=True)
            (folder / str(number)).write_bytes(os.urandom(1 << 20))
        ready += itertools.islice(releases, 8)

        def settle():
            """No trial pays for the writing or the deleting of the one before."""
            shutil.rmtree(scratch / "copy", ignore_errors=True)
            while any(home.runtime.home.scratch.glob("tmp*")):
                time.sleep(0.05)
            os.sync()

        def upgrade():
            home.install(ready.pop(0))

        def back_up():
            home.run(copy_home(home.runtime))

        def settled(trial):
            return lambda: settle() or trial()

        copy, upgrading, backing_up = medians(
            timed(lambda: run("cp", "-r", data, scratch / "copy"), settle),
            settled(longest_wait(home, upgrade)),
            settled(longest_wait(home, back_up)),
            rounds=3,
        )
        load = "with 1 GiB of files at rest and a busy 10 MB database"
        yield compared(f"An upgrade's pause, {load}", upgrading, "`cp -r`", copy)
        yield compared(f"A backup's pause, {load}", backing_up, "`cp -r`", copy)
        for name, action in (("that upgrade", upgrade), ("that backup", back_up)):
            (stall,) = medians(longest_stall(home, action, settle), rounds=3)
            yield Row(f"The loop's longest stall in {name}", duration(stall))
