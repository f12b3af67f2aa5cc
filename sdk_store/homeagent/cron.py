"""Cron times: five fields, as in a crontab."""

import asyncio
import re
import time
from collections.abc import AsyncIterator
from datetime import datetime, timedelta
from typing import NamedTuple
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

_MINUTE = timedelta(minutes=1)
# A larger change of the clock is a correction, and not summer time.
_LARGEST_SHIFT = timedelta(hours=3)


class _Field(NamedTuple):
    label: str
    low: int
    high: int
    names: tuple[str, ...] = ()

    def values(self, text: str) -> set[int]:
        return {value for part in text.lower().split(",") for value in self._range(part)}

    def _range(self, part: str) -> range:
        match = re.fullmatch(r"(?:\*|(\w+)(?:-(\w+))?)(?:/([1-9]\d*))?", part, re.ASCII)
        if not match:
            raise ValueError(f"{part!r} is not a {self.label}, a range or a step")
        first, last, step = match.groups()
        start = self._number(first) if first else self.low
        if last == "sun" and "sun" in self.names and start:
            end = self.high
        elif last:
            end = self._number(last)
        elif step or not first:
            end = self.high
        else:
            end = start
        if end < start:
            raise ValueError(f"the range {part} runs backwards")
        return range(start, end + 1, int(step or 1))

    def _number(self, word: str) -> int:
        if word in self.names:
            return self.low + self.names.index(word)
        if not (word.isdigit() and self.low <= int(word) <= self.high):
            raise ValueError(f"a {self.label} is from {self.low} to {self.high}, not {word}")
        return int(word)


_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_LONGEST_MONTHS = (31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31)
_FIELDS = (
    _Field("minute", 0, 59),
    _Field("hour", 0, 23),
    _Field("day of the month", 1, 31),
    _Field("month", 1, 12, _MONTHS),
    _Field("day of the week", 0, 7, ("sun", "mon", "tue", "wed", "thu", "fri", "sat")),
)


class Cron:
    def __init__(self, expression: str) -> None:
        texts = expression.split()
        try:
            if len(texts) != len(_FIELDS):
                raise ValueError("it needs five fields: minute, hour, day, month and weekday")
            sets = [field.values(text) for field, text in zip(_FIELDS, texts, strict=True)]
            self._minutes, self._hours, self._days, self._months, weekdays = sets
            self._weekdays = {day % 7 for day in weekdays}
            # When both kinds of day are given, either will do.
            self._either_day = not (texts[2].startswith("*") or texts[4].startswith("*"))
            longest = max(_LONGEST_MONTHS[month - 1] for month in self._months)
            if min(self._days) > longest and not self._either_day:
                raise ValueError("there is no such date")
        except ValueError as error:
            raise ValueError(f"the cron time {expression!r} is wrong: {error}") from None
        self.is_hourly = len(self._hours) == 24

    def matches(self, moment: datetime) -> bool:
        days = (moment.day in self._days, moment.isoweekday() % 7 in self._weekdays)
        return (
            moment.minute in self._minutes
            and moment.hour in self._hours
            and moment.month in self._months
            and (any(days) if self._either_day else all(days))
        )


class CronClock:
    """Is shown the wall clock, at least once a minute, and says when a job is due.

    A time that summer time skips is made up for, and one that it repeats counts once.
    """

    def __init__(self, cron: Cron, now: datetime) -> None:
        self._cron = cron
        self._seen = _minute_of(now)

    def is_due(self, now: datetime) -> bool:
        minute = _minute_of(now)
        shift = minute - self._seen
        went_back = shift < timedelta(0)
        if abs(shift) > _LARGEST_SHIFT or (went_back and self._cron.is_hourly):
            self._seen = minute
            return self._cron.matches(minute)
        passed = [self._seen + _MINUTE * count for count in range(1, shift // _MINUTE + 1)]
        self._seen = max(self._seen, minute)
        return any(map(self._cron.matches, passed))


def zone_named(name: str) -> ZoneInfo | None:
    """None stands for the machine's own."""
    try:
        return ZoneInfo(name) if name else None
    except ZoneInfoNotFoundError:
        raise ValueError(
            f"this machine knows no time zone {name!r}; check the name, or depend on tzdata"
        ) from None


async def at_cron_times(cron: Cron, zone: ZoneInfo | None) -> AsyncIterator[None]:
    clock = CronClock(cron, datetime.now(zone))
    while True:
        await asyncio.sleep(60 - time.time() % 60)
        if clock.is_due(datetime.now(zone)):
            yield


def _minute_of(moment: datetime) -> datetime:
    return moment.replace(second=0, microsecond=0, tzinfo=None)
