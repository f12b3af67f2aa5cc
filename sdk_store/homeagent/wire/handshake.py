"""The two wires that HomeAgent's kernels speak, and how a handshake tells them apart.

A kernel's version does not tell its wire: the main branch changed wires under one number.
"""

from typing import Literal, NamedTuple

from homeagent.wire import WireError
from homeagent.wire.frames import Json

_MAJOR_VERSION = "1"
_WHAT_TO_INSTALL = (
    "Install HomeAgent 1.2 or 1.3, or a build of its main branch from 2026-11-14 or later"
)


class Wire(NamedTuple):
    name: Literal["released", "main"]
    # What the kernel's handshake holds to name this wire, and what the plugin's reply holds.
    offer: Json
    agreement: Json
    # The numbers at offset 4 of the region and of the stage segment.
    region_version: int
    stage_version: int
    stage_fields: int

    def is_agreed(self, reply: object) -> bool:
        """Whether a kernel of this wire takes a plugin's reply to its handshake."""
        if not isinstance(reply, dict) or not _holds(reply, self.agreement):
            return False
        return self.name == "released" or _major(reply.get("sdk_version")) == _MAJOR_VERSION


RELEASED = Wire(
    name="released",
    offer={"protocol": 2, "shm_version": 1},
    agreement={"protocol": 2},
    region_version=1,
    stage_version=1,
    stage_fields=18,
)
MAIN = Wire(
    name="main",
    offer={"field_count": 19, "arena_version": 3},
    agreement={"arena_version": 3},
    region_version=0,
    stage_version=19,
    stage_fields=19,
)
WIRES = (RELEASED, MAIN)


def offered_wire(params: Json) -> Wire:
    """The wire that a kernel's handshake names. Any other is refused, with what to install."""
    if _holds(params, RELEASED.offer):
        return RELEASED
    version = params.get("core_version")
    if _holds(params, MAIN.offer) and _major(version) == _MAJOR_VERSION:
        return MAIN
    known = [key for wire in WIRES for key in wire.offer]
    offer = ", ".join(f"{key} {params[key]}" for key in known if key in params)
    raise WireError(
        f"this plugin cannot speak to kernel {version}, which offers {offer or 'no known wire'}. "
        f"{_WHAT_TO_INSTALL}. If the kernel is newer than that, rebuild with a newer hmapdev."
    )


def _holds(message: Json, wanted: Json) -> bool:
    return all(message.get(key) == value for key, value in wanted.items())


def _major(version: object) -> str:
    return str(version).strip().removeprefix("v").partition(".")[0]
