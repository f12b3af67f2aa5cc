"""How long a test takes to play a day."""

from hmapdev.testing import Harness
from tests.benchmarks.measure import Row, duration, medians, timed
from tests.plugins import project

JOBS = {
    "a daily cron job": '@plugin.every(cron="0 8 * * *")\nasync def job(): pass',
    "a plain `def` job each minute": "@plugin.every(60)\ndef job(): pass",
}
TIMER = """
async def ring(): pass

@plugin.on_start
async def arm(): await plugin.at(time.time() + 1e9, ring)
"""


def rows(scratch):
    for work, code in JOBS.items():
        with Harness(project(scratch, "timed", code)) as plugin:
            [seconds] = medians(timed(lambda: plugin.advance(days=1)), rounds=5)
        yield Row(f"`advance(days=1)`, with {work}", duration(seconds))
    with Harness(project(scratch, "waiting", TIMER)) as plugin:
        [seconds] = medians(timed(lambda: plugin.advance(days=365)), rounds=5)
    work = "`advance(days=365)`, with a timer waiting"
    yield Row(work, duration(seconds))
