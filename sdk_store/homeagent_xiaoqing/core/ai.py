"""What `context.capabilities.ai` gives and raises."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from homeagent.errors import KernelError
from homeagent.wire.frames import Json

route_defaults: dict[str, Json] = {}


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


def declare_route_defaults(plugin_name: str, routes: Mapping[str, Json]) -> None:
    """Keys for each route, which the owner's own route for this plugin overrules."""
    route_defaults.clear()
    route_defaults.update(routes)


def first_json_object(text: str) -> Json | None:
    """In a model's answer, where one inside a code fence comes first."""
    for part in (*text.split("```")[1:-1:2], text):
        for brace in re.finditer("{", part):
            with suppress(ValueError, RecursionError):
                return dict(json.JSONDecoder().raw_decode(part, brace.start())[0])
    return None
