"""The groups in which the bot makes no small talk for now."""

from collections.abc import Callable
from typing import NamedTuple

from hmapdev.bot.messages import trace
from hmapdev.runtime import clock
from hmapdev.runtime.services.methods import method
from homeagent.wire import extensions as x


class _Mute(NamedTuple):
    # Plugins are told the first. The second is monotonic, so setting the clock prolongs nothing.
    until: float
    deadline: float


class Mutes:
    def __init__(self) -> None:
        self.watchers: list[Callable[[], None]] = []
        self._mutes: dict[str, _Mute] = {}

    def __contains__(self, group_id: x.Id | None) -> bool:
        mute = self._mutes.get(str(group_id))
        return mute is not None and mute.deadline > clock.monotonic()

    def silences(self, group_id: x.Id | None) -> bool:
        """For a step that would otherwise speak, so that the trace says why it did not."""
        if is_muted := group_id in self:
            trace.stopped("mute", "the group is muted")
        return is_muted

    def ends(self) -> dict[str, float]:
        return {group: mute.until for group, mute in self._mutes.items()}

    @method(x.MUTE.name)
    def mute(self, params: x.Mute) -> None:
        deadline = clock.monotonic() + params["until"] - clock.now()
        self._mutes[str(params["group_id"])] = _Mute(params["until"], deadline)
        self._mutes = {group: mute for group, mute in self._mutes.items() if group in self}
        for watcher in self.watchers:
            watcher()
