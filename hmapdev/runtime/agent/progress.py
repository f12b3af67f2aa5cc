"""What happens in a turn, for whoever observes the agent."""

from typing import Any

from msgspec import Struct

from homeagent.wire.extensions import ModelAnswer, ModelCall


class ModelAsked(Struct, frozen=True):
    """One request as it was sent, with its answer or its error."""

    call: ModelCall
    answer: ModelAnswer | None
    error: str
    seconds: float


class ToolUsed(Struct, frozen=True):
    name: str
    plugin: str
    arguments: Any
    result: str
    success: bool
    seconds: float


class TurnFailed(Struct, frozen=True):
    source: str
    channel: str
    error: str


Step = ModelAsked | ToolUsed | TurnFailed
