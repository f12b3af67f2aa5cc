"""`plugin.at`, in real processes."""

import sqlite3
import time
from contextlib import closing
from datetime import datetime

import pytest

from hmapdev.testing import CallError
from tests.plugins import project
from tests.support import hmapdev

CODE = """
    from datetime import date, datetime, timedelta
    from homeagent import timers
    from homeagent.connection import request_id
    timers.RETRY_SECONDS = (0.01, 0.01)
    ready = []

    async def note(text):
        await plugin.store.update("notes", lambda notes: [*notes, text], [])

    async def ring(when):
        await note(when if ready and not request_id.get() else "too early, or for a request")

    def ring_plain(text):
        plugin.wait(note(text))

    async def fail(times):
        await note("tried")
        if len(await plugin.store.get("notes")) <= times:
            raise OSError("no line")

    async def die():
        await note("died")
        os.kill(os.getpid(), 9)

    async def hang_at_first():
        await note("began")
        if len(await plugin.store.get("notes")) < 5:
            await asyncio.Event().wait()

    @plugin.on_start
    async def start():
        await plugin.timers.pending()
        await asyncio.sleep(0.02)
        ready.append(True)

    @plugin.tool
    async def run(code: str):
        return {"value": await eval(code)}

    @plugin.tool
    async def at(call: str):
        return (await eval(f"plugin.at({call})")).id

    @plugin.tool
    async def pending():
        return [t._replace(when=t.when.isoformat()) for t in await plugin.timers.pending()]

    @plugin.tool
    async def notes():
        return await plugin.store.get("notes", [])
"""


@pytest.fixture
def timed(tmp_path, start_plugin):
    return start_plugin(project(tmp_path, "p", CODE), config={"timezone": "Asia/Shanghai"})


def at(harness, call):
    return harness.call("p_at", call=call)


def notes(harness, count):
    def enough():
        try:
            return len(found := harness.call("p_notes")) >= count and found
        except CallError:  # It is being restarted.
            return None

    return harness.wait_for(enough)


def test_a_timer_runs_at_its_time_and_one_that_hangs_holds_up_no_other(timed):
    at(timed, "timedelta(0), hang_at_first")
    at(timed, "timedelta(hours=1), ring, when='later'")
    before = time.time()
    at(timed, "timedelta(seconds=0.2), ring_plain, text='好'")
    assert notes(timed, 2) == ["began", "好"]
    assert time.time() >= before + 0.2


def test_timers_are_listed_and_cancelled_across_a_restart(timed):
    late = at(timed, "datetime(2100, 1, 2, 8), ring, when='late'")
    soon = at(timed, f"{datetime.fromisoformat('2100-01-01T00:00Z').timestamp()}, ring, when=[1]")
    timed.restart()
    assert timed.call("p_pending") == [
        [soon, "2100-01-01T08:00:00+08:00", "ring", {"when": [1]}],
        [late, "2100-01-02T08:00:00+08:00", "ring", {"when": "late"}],
    ]
    cancel = f"plugin.timers.cancel({soon})"
    assert [timed.call("p_run", code=cancel)["value"] for _ in range(2)] == [True, False]
    timed.restart()
    assert [timer[0] for timer in timed.call("p_pending")] == [late]
    assert at(timed, "timedelta(days=1), ring, when=''") > soon


def test_those_that_came_due_while_it_was_down_run_once_in_order(timed):
    due = time.time() + 3600
    at(timed, f"{due}, ring, when='second'")
    at(timed, f"{due - 0.01}, ring, when='first'")
    slot = timed.do(lambda: timed.runtime.supervisor.slot("p"))
    timed.run(slot.stop())
    timed.advance(hours=2)
    timed.restart()
    assert notes(timed, 2) == ["first", "second"]
    timed.restart()
    at(timed, "timedelta(0), ring, when='third'")
    assert notes(timed, 3) == ["first", "second", "third"]


def test_one_that_fails_is_tried_again(timed):
    at(timed, "timedelta(0), fail, times=2")
    assert notes(timed, 3) == ["tried"] * 3
    timed.wait_for(lambda: not timed.trouble())
    assert "the timer fail failed: OSError: no line" in timed.logs
    assert "dropped" not in timed.logs


@pytest.mark.parametrize(
    ("call", "why"),
    [("fail, times=9", " after 3 failed runs"), ("die", ": the process died during 3 runs")],
)
def test_one_that_always_fails_or_kills_the_process_is_dropped(timed, call, why):
    at(timed, f"timedelta(0), {call}")
    timed.wait_for(lambda: f"is dropped{why}" in timed.logs)
    assert len(notes(timed, 3)) == 3
    assert timed.call("p_pending") == []


def test_a_stop_does_not_count_as_a_failed_run(tmp_path, start_plugin):
    timed = start_plugin(project(tmp_path, "p", CODE + "    timers._STOP_SECONDS = 0.05"))
    at(timed, "timedelta(0), hang_at_first")
    for count in range(1, 5):
        notes(timed, count)
        timed.restart()
    assert notes(timed, 5) == ["began"] * 5


def test_what_could_not_run_later_is_refused_now(timed):
    for call, message in {
        "60, ring, when=1": "`when` is .* not 60; for a delay",
        "date.today(), ring, when=1": "`when` is a datetime",
        "time.time() * 1000, ring, when=1": "out of range",
        "timedelta(0), lambda: 1": "at the top of a module",
        "timedelta(0), plugin.register": "at the top of a module",
        "timedelta(0), ring, what=1": "argument",
        "timedelta(0), ring, when=plugin": "not JSON serializable",
    }.items():
        with pytest.raises(CallError, match=message):
            at(timed, call)
    assert timed.call("p_pending") == []


def test_the_waits_between_runs_grow_and_outlive_a_restart(tmp_path, start_plugin):
    timed = start_plugin(project(tmp_path, "p", CODE.replace("timers.RETRY_SECONDS =", "_ =")))
    at(timed, "timedelta(minutes=1), fail, times=99")
    for runs, minutes in enumerate([1, 1, 5, 25, 60, 120, 240, 480, 720]):
        timed.restart()
        timed.advance(minutes=minutes - 0.5)
        assert len(timed.call("p_notes")) == runs
        with timed.raises("no line"):
            timed.advance(minutes=0.5)
    timed.advance(days=1)
    assert len(timed.call("p_notes")) == 9


def test_a_run_that_a_kill_cuts_short_is_repeated_at_once_and_is_no_failure(tmp_path, start_plugin):
    timed = start_plugin(project(tmp_path, "p", CODE.replace("timers.RETRY_SECONDS =", "_ =")))
    at(timed, "timedelta(0), hang_at_first")
    notes(timed, 1)
    with pytest.raises(CallError):
        timed.call("p_run", code="os.kill(os.getpid(), 9)")
    assert notes(timed, 2) == ["began"] * 2
    timed.wait_for(lambda: "hang_at_first runs again: the process died" in timed.logs)
    assert "hang_at_first failed" not in timed.logs


def test_the_clock_goes_straight_to_a_distant_timer(timed):
    """Waking each minute, it would use up the real time that `advance` allows."""
    at(timed, "timedelta(days=36500), ring, when='at last'")
    timed.advance(days=36499)
    assert timed.call("p_notes") == []
    timed.advance(days=1)
    assert timed.call("p_notes") == ["at last"]


def test_a_cancelled_timer_never_runs_and_the_rest_of_a_crowd_do(timed):
    due = time.time() + 3600
    ids = [at(timed, f"{due}, ring, when={number}") for number in range(120)]
    timed.call("p_run", code=f"plugin.timers.cancel({ids[0]})")
    timed.advance(hours=2)
    assert timed.call("p_notes") == list(range(1, 120))


def test_a_command_on_a_stopped_home_does_not_use_up_its_timers(tmp_path, start_plugin):
    folder, home = project(tmp_path, "p", CODE), tmp_path / "home"
    arm = '{"call": "timedelta(0), ring, when=1"}'
    hmapdev("call", folder, "p_at", arm, "--home", home)
    wait = '{"code": "asyncio.sleep(0.2)"}'
    hmapdev("call", "p", "p_run", wait, "--home", home)
    with closing(sqlite3.connect(home / "data/p/.homeagent/timers.db")) as timers:
        assert timers.execute("SELECT cut_short FROM timers").fetchall() == [(0,)]
    assert notes(start_plugin(folder, home=home), 1) == [1]


def test_past_the_limit_a_timer_is_refused_until_one_is_cancelled(tmp_path, start_plugin):
    timed = start_plugin(project(tmp_path, "p", CODE + "    timers.MOST_WAITING = 3"))
    ids = [at(timed, f"timedelta(hours={hours}), ring, when={hours}") for hours in (1, 2, 3)]
    with pytest.raises(CallError, match="3 timers are waiting"):
        at(timed, "timedelta(0), ring, when=0")
    for timer_id in ids[:2]:
        timed.call("p_run", code=f"plugin.timers.cancel({timer_id})")
    at(timed, "timedelta(hours=2), ring, when='new'")
    timed.advance(hours=4)
    assert timed.call("p_notes") == ["new", 3]
