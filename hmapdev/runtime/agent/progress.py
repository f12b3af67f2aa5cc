"""What happens in a turn, for whoever observes the agent. `turn` numbers the turns of a run."""

from dataclasses import dataclass
from typing import Any

from homeagent.wire.extensions import ModelAnswer, ModelCall


@dataclass(frozen=True)
class TurnBegan:
    turn: int
    text: str
    source: str
    channel: str


@dataclass(frozen=True)
class ModelAsked:
    """One request as it was sent, with its answer or its error."""

    turn: int
    call: ModelCall
    answer: ModelAnswer | None
    error: str
    seconds: float


@dataclass(frozen=True)
class ToolUsed:
    turn: int
    name: str
    plugin: str
    arguments: Any
    result: str
    success: bool
    seconds: float


@dataclass(frozen=True)
class TurnEnded:
    turn: int
    source: str
    channel: str
    reply: str | None
    error: str
    seconds: float


Step = TurnBegan | ModelAsked | ToolUsed | TurnEnded
