"""A plugin's state, and the reason for it. Everything that tells of either asks here."""

from typing import Literal, NamedTuple

from hmapdev.runtime.supervise.slot import Slot
from homeagent.wire.frames import Json


class State(NamedTuple):
    name: Literal[
        "running", "unhealthy", "starting", "waiting", "parked", "failed", "stopped", "disabled"
    ]
    reason: str = ""
    """A sentence that names the plugin. Only `running` has none."""
    hint: str = ""

    @property
    def works(self) -> bool:
        """Whether the plugin's own code is loaded, and takes calls."""
        return self.name in ("running", "unhealthy")

    @property
    def is_off(self) -> bool:
        """Whether nobody wants it to run."""
        return self.name in ("stopped", "disabled")

    def record(self) -> Json:
        return {"state": self.name, "reason": self.reason, "hint": self.hint}


def state_of(slot: Slot, *, is_disabled: bool) -> State:
    name, process = slot.name, slot.live_process
    enable = f"To start it: hmapdev plugins enable {name}"
    if process:
        if slot.load_error:
            return State("failed", slot.load_error)
        if parked := process.offers.chat.get("parked"):
            return State("parked", f"{name} is not loaded: {parked}")
        if trouble := process.health.trouble:
            return State("unhealthy", f"{name} is unhealthy: {trouble}")
        return State("running")
    if is_disabled:
        return State("disabled", f"{name} is disabled", enable)
    if slot.starting or slot.is_recovering:
        return State("starting", slot.failure or f"{name} is starting")
    if slot.waiting_for:
        return State("waiting", slot.failure, f"See: hmapdev plugins config {name}")
    if slot.lacks_plugin:
        return State("waiting", slot.failure)
    if slot.failure:
        return State("failed", slot.failure)
    return State("stopped", f"{name} is stopped", enable)
