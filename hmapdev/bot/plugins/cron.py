"""When a schedule is due. These are APScheduler's times, which have seconds, weeks and years."""

import time
from datetime import UTC, datetime, timedelta
from typing import Any, cast
from zoneinfo import ZoneInfo

from hmapdev.runtime.errors import CallError
from homeagent.wire import extensions as x


def cron_trigger(schedule: x.Schedule, zone: str) -> Any:
    from apscheduler.triggers.cron import CronTrigger

    try:
        return CronTrigger(**{"timezone": ZoneInfo(zone), **schedule.get("cron", {})})
    except (TypeError, ValueError, LookupError) as error:
        raise CallError(f"the schedule {schedule['name']} is not valid: {error}") from None


def next_time(trigger: Any, last_run: datetime | None) -> datetime | None:
    """The first time from now on. If the clock has gone back, the last run is not repeated."""
    due = trigger.get_next_fire_time(None, datetime.fromtimestamp(time.time(), UTC))
    if due and last_run and due.timestamp() == last_run.timestamp():
        due = trigger.get_next_fire_time(None, due.astimezone(UTC) + timedelta(milliseconds=1))
    return cast(datetime | None, due)
