"""What happens in a turn, for whoever observes the agent. `turn` numbers the turns of a run."""

from typing import Any

from msgspec import Struct

from homeagent.wire.extensions import ModelAnswer, ModelCall


class TurnBegan(Struct, frozen=True):
    turn: int
    text: str
    source: str
    channel: str


class ModelAsked(Struct, frozen=True):
    """One request as it was sent, with its answer or its error."""

    turn: int
    call: ModelCall
    answer: ModelAnswer | None
    error: str
    seconds: float


class ToolUsed(Struct, frozen=True):
    turn: int
    name: str
    plugin: str
    arguments: Any
    result: str
    success: bool
    seconds: float


class TurnEnded(Struct, frozen=True):
    turn: int
    source: str
    channel: str
    reply: str | None
    error: str
    seconds: float


Step = TurnBegan | ModelAsked | ToolUsed | TurnEnded
