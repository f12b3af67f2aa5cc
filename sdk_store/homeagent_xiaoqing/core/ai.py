"""What `context.capabilities.ai` gives and raises."""

from typing import NamedTuple

from homeagent.errors import KernelError
from homeagent.wire.frames import Json


class AIError(KernelError, RuntimeError):
    pass


class AIConfigError(AIError):
    pass


class AIRequestError(AIError):
    """Plugins show its text to users, so the provider's words are only in its cause."""

    def __init__(self, category: str, *, status: int | None = None) -> None:
        super().__init__(f"ai_{category}")
        self.category = category
        self.status = status


class AIModelInfo(NamedTuple):
    name: str
    provider: str
    model: str
    modalities: tuple[str, ...]


class AICompletionResult(NamedTuple):
    response: Json
    profile: str
    provider: str
    model: str
    finish_reason: str
    attempts: int
    content: str = ""
