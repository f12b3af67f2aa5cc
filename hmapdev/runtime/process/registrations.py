"""What one process has offered. It all goes when the process does."""

import re
from functools import cached_property

from msgspec import Struct, field

from homeagent.wire.extensions import Declaration
from homeagent.wire.frames import Json

MAX_TOOL_SECONDS = 600

_UNITS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_PART = rf"(\d+(?:\.\d*)?|\.\d+)({'|'.join(_UNITS)})"
_LONGEST_DURATION = 64


class Offer(Struct, frozen=True, dict=True):
    """A tool or a channel."""

    name: str
    description: str = ""
    parameters: Json = {}
    caps: int = 0
    no_memory: bool = False
    context_policy: str = ""
    has_cleaner: bool = False
    # A Go duration, such as "1m30s".
    timeout: str = ""

    @cached_property
    def timeout_seconds(self) -> float:
        """0 if the tool declares none that makes sense."""
        if not re.fullmatch(f"(?:{_PART})+", self.timeout[:_LONGEST_DURATION]):
            return 0
        parts = re.findall(_PART, self.timeout[:_LONGEST_DURATION])
        return min(sum(float(count) * _UNITS[unit] for count, unit in parts), MAX_TOOL_SECONDS)


class Registrations(Struct):
    tools: dict[str, Offer] = {}
    inputs: dict[str, Offer] = {}
    outputs: dict[str, Offer] = {}
    # Each stage's scope.
    stages: dict[str, str] = {}
    events: set[str] = set()
    has_settings: bool = False
    auto_restart: bool = True
    chat: Declaration = field(default_factory=Declaration)
