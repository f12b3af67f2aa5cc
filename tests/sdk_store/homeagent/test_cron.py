from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from apscheduler.triggers.cron import CronTrigger
from hypothesis import given, settings
from hypothesis import strategies as st

from homeagent.cron import Cron, CronClock

MINUTE = timedelta(minutes=1)


def firings(expression, start, hours, zone=UTC):
    """The local times at which a clock that is looked at each minute says that a job is due."""
    moments = [(start + MINUTE * n).astimezone(zone) for n in range(hours * 60 + 1)]
    clock = CronClock(Cron(expression), moments[0])
    return [f"{moment:%a %H:%M}" for moment in moments[1:] if clock.is_due(moment)]


def field(low, high):
    number = st.integers(low, high)
    span = st.tuples(number, number).map(lambda ends: f"{min(ends)}-{max(ends)}")
    part = number.map(str) | span | st.integers(1, 9).map("*/{}".format)
    return st.lists(part, min_size=1, max_size=2).map(",".join)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(field(0, 59), field(0, 23), field(1, 28), field(1, 12))
def test_it_agrees_with_apscheduler(minute, hour, day, month):
    expression = f"{minute} {hour} {day} {month} *"
    start, cron = datetime(2027, 1, 1, tzinfo=UTC), Cron(expression)
    due = CronTrigger.from_crontab(expression, UTC).get_next_fire_time(None, start)
    assert cron.matches(due)
    before = min(2000, (due - start) // MINUTE)
    assert not any(cron.matches(due - MINUTE * n) for n in range(1, before + 1))


@pytest.mark.parametrize(
    ("days", "expected"),
    [
        ("* * 0", ["Sun"]),
        ("* * 7", ["Sun"]),
        ("* JAN sat-sun", ["Sat", "Sun"]),
        ("* * mon-wed/2", ["Mon", "Wed"]),
        ("1 * tue", ["Fri", "Tue"]),
    ],
)
def test_days_of_the_week(days, expected):
    friday = datetime(2027, 1, 1, tzinfo=UTC)
    assert firings(f"0 8 {days}", friday, 7 * 24) == [f"{day} 08:00" for day in expected]


def test_summer_time_neither_skips_nor_repeats_a_daily_job():
    berlin = ZoneInfo("Europe/Berlin")
    spring, autumn = datetime(2027, 3, 28, tzinfo=UTC), datetime(2027, 10, 31, tzinfo=UTC)
    assert firings("30 2 * * *", spring, 4, berlin) == ["Sun 03:00"]
    assert firings("30 2 * * *", autumn, 4, berlin) == ["Sun 02:30"]
    assert firings("30 * * * *", autumn, 2, berlin) == ["Sun 02:30", "Sun 02:30"]


def test_it_goes_on_after_the_clock_is_put_back():
    clock = CronClock(Cron("0,1 8 * * *"), datetime(2027, 1, 1, 16))
    assert clock.is_due(datetime(2027, 1, 1, 8, 0))
    assert not clock.is_due(datetime(2027, 1, 1, 8, 0, 59))
    assert clock.is_due(datetime(2027, 1, 1, 8, 1))


@pytest.mark.parametrize(
    "expression", ["* * * *", "60 * * * *", "*/0 * * * *", "5-1 * * * *", "0 0 30 2 *", "* * * * ?"]
)
def test_a_wrong_time_is_refused(expression):
    with pytest.raises(ValueError, match="is wrong"):
        Cron(expression)
