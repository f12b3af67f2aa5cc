"""Run plugins' cron jobs in the configured time zone."""

import asyncio
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from hmapdev.bot.directory import Owned
from hmapdev.bot.requests import Request
from hmapdev.runtime import codec
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.services.methods import serving
from homeagent.wire import extensions as x

if TYPE_CHECKING:
    from hmapdev.bot.hub import Chat

# The wall clock may jump, and the machine may sleep.
_LONGEST_SLEEP = 30


def cron_trigger(schedule: x.Schedule, zone: str) -> Any:
    from apscheduler.triggers.cron import CronTrigger

    try:
        return CronTrigger(**{"timezone": ZoneInfo(zone), **schedule.get("cron", {})})
    except (TypeError, ValueError, LookupError) as error:
        raise CallError(f"the schedule {schedule['name']} is not valid: {error}") from None


class Scheduler:
    def __init__(self, chat: "Chat") -> None:
        self._chat = chat
        self._running = False
        self._timers: dict[bytes, asyncio.Task[None]] = {}

    def start(self) -> None:
        """Only a service runs jobs by the clock. Trying a plugin must not set them off."""
        self._running = True
        self.refresh()

    def stop(self) -> None:
        self._running = False
        self.refresh()

    def refresh(self) -> None:
        """Follow the declarations. A job that is unchanged keeps its timer, and misses nothing."""
        zone = self._chat.settings.config.timezone
        jobs = self._chat.directory.schedules if self._running else []
        wanted = {codec.dumps([job.slot.name, id(job.slot), job.item, zone]): job for job in jobs}
        for key in self._timers.keys() - wanted.keys():
            self._timers.pop(key).cancel()
        for key in wanted.keys() - self._timers.keys():
            self._timers[key] = asyncio.create_task(self._keep(wanted[key], zone))

    async def _keep(self, job: Owned[x.Schedule], zone: str) -> None:
        serving.set(None)
        trigger, after = cron_trigger(job.item, zone), datetime.now(UTC)
        while due := trigger.get_next_fire_time(None, after):
            while (wait := due.timestamp() - datetime.now(UTC).timestamp()) > 0:
                await asyncio.sleep(min(wait, _LONGEST_SLEEP))
            await asyncio.shield(self._chat.tasks.start(self._attempt(job)))
            after = max(datetime.now(UTC), due.astimezone(UTC) + timedelta(milliseconds=1))

    async def _attempt(self, job: Owned[x.Schedule]) -> None:
        try:
            await self.run(job)
        except CallError as error:
            problem = f"the schedule {job.item['name']} failed: {error}"
            self._chat.journal.record("error", job.slot.name, problem)

    async def run(self, job: Owned[x.Schedule]) -> None:
        chat, groups = self._chat, job.item.get("group_ids")
        targets = chat.settings.config.default_group_ids if groups is None else groups
        request = Request({"kind": "schedule", "targets": targets})
        outcome = await chat.invoker.in_turn(job.slot, job.item["handler"], request.context, {})
        if reply := outcome.get("reply"):
            for group_id in targets:
                await chat.outbox.send(x.message_to(None, group_id, reply), request)
