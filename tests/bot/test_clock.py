"""The wall clock is set back while the bot runs."""

import time

import pytest

from hmapdev.bot import mutes, schedules, sessions
from tests.bot.declarations import handled


class Clock:
    def __init__(self):
        self.set_back = self.passed = 0

    def time(self):
        return time.time() + self.passed - self.set_back

    def monotonic(self):
        return time.monotonic() + self.passed


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    for module in (mutes, schedules, sessions):
        monkeypatch.setattr(module, "time", clock)
    return clock


def test_a_schedule_goes_on(bot, clock):
    chat = bot(p={"schedules": [handled("tick", cron={"second": "*"}, group_ids=[7])]})
    chat.do(chat.bot.scheduler.start)
    chat.wait_for(lambda: chat.sent)
    clock.set_back, before = 8 * 3600, len(chat.sent)
    chat.wait_for(lambda: len(chat.sent) >= before + 2)


def test_a_daily_job_does_not_run_twice(clock):
    trigger = schedules.cron_trigger({"name": "", "cron": {"hour": 8}}, "UTC")
    due = schedules._next_time(trigger, None)
    assert (schedules._next_time(trigger, due) - due).days == 1


def test_mutes_and_sessions_last_no_longer(clock):
    muted, open_sessions, now = mutes.Mutes(), sessions.Sessions(), time.time()
    muted.mute({"group_id": 5, "until": now + 60})
    session = {"updated_at": now, "timeout": 60}
    open_sessions.write({"user_id": 1, "group_id": 5, "session": session, "replaces": None})
    assert (5 in muted, open_sessions.count()) == (True, 1)
    clock.set_back, clock.passed = 8 * 3600, 61
    assert (5 in muted, open_sessions.count()) == (False, 0)
