"""Find the wire that a plugin speaks. A Go plugin speaks one, and refuses the other's offer."""

from hmapdev.runtime.errors import CallError, UnavailableError, refuse_version
from hmapdev.runtime.process.health import Health
from hmapdev.runtime.process.link import Cancelling, ControlLink
from hmapdev.runtime.process.memory import LAYOUT, SharedMemory
from homeagent.wire import EXTENSION_VERSION
from homeagent.wire.frames import Json
from homeagent.wire.handshake import MAIN, RELEASED, Wire

# A plugin that speaks both gets the first, which every released kernel has.
OFFERED_WIRES = (RELEASED, MAIN)

_CORE_VERSIONS = {"released": "1.3.0", "main": "1.4.0"}
_HANDSHAKE = {
    "shm_size": LAYOUT.size,
    "evt_ring_size": LAYOUT.ring_size,
    "x_versions": [EXTENSION_VERSION],
}
_WHAT_TO_INSTALL = (
    "Rebuild it with SDK 1.2 or 1.3 (`hmapdev sdk install 1.3.0`), or with upstream's main branch "
    "from 2026-11-14 or later. If its SDK is newer than that, upgrade hmapdev."
)


async def shake_hands(name: str, link: ControlLink, memory: SharedMemory, timeout: float) -> Wire:
    """Give the wire, and leave `link` and `memory` set up for it."""
    refusals = []
    for wire in OFFERED_WIRES:
        memory.lay_out(wire)
        offer: Json = {"plugin_name": name, "core_version": _CORE_VERSIONS[wire.name]}
        offer |= _HANDSHAKE | Health.offer() | wire.offer
        try:
            reply = await link.request("handshake", offer, timeout)
        except UnavailableError:
            raise
        except CallError as error:
            refusals.append(error.message)
            continue
        if wire.is_agreed(reply):
            spoken = reply.get("x_version")
            if spoken not in (None, EXTENSION_VERSION):
                # Otherwise the plugin would start, and its commands would just be missing.
                raise refuse_version("it", spoken)
            if spoken in offer["x_versions"]:
                memory.add_extra_field()
            link.cancelling = _cancelling(wire, reply)
            return wire
        # It has taken up this layout, so it cannot be offered another.
        refusals.append(f"it answered {str(reply)[:200]}")
        break
    reasons = "; ".join(dict.fromkeys(refusals))
    raise CallError(f"it speaks neither of HomeAgent's wires ({reasons})", hint=_WHAT_TO_INSTALL)


def _cancelling(wire: Wire, reply: Json) -> Cancelling | None:
    if reply.get("x_cancel") is True:
        return Cancelling("x.cancel", "id")
    if wire is MAIN:
        # Some of upstream's wrappers stop without answering, and its kernel forgives that once.
        return Cancelling("call.cancel", "call_id", strikes=2)
    return None
