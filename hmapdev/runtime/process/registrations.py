"""What one process has offered. It all goes when the process does."""

from dataclasses import dataclass, field

from homeagent.wire.extensions import Declaration
from homeagent.wire.frames import Json


@dataclass(frozen=True, slots=True)
class Offer:
    """A tool or a channel."""

    name: str
    description: str = ""
    parameters: Json = field(default_factory=dict)
    caps: int = 0
    no_memory: bool = False
    context_policy: str = ""
    has_cleaner: bool = False


@dataclass(slots=True)
class Registrations:
    tools: dict[str, Offer] = field(default_factory=dict)
    inputs: dict[str, Offer] = field(default_factory=dict)
    outputs: dict[str, Offer] = field(default_factory=dict)
    # Each stage's scope.
    stages: dict[str, str] = field(default_factory=dict)
    events: set[str] = field(default_factory=set)
    apis: set[str] = field(default_factory=set)
    auto_restart: bool = True
    chat: Declaration = field(default_factory=Declaration)
