"""A tool as a turn sees it, and what its result means."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple

from hmapdev.base.errors import HmapError
from hmapdev.runtime import codec
from hmapdev.runtime.process.link import shown
from hmapdev.runtime.process.registrations import Offer
from homeagent.wire.frames import Json
from homeagent.wire.records import is_failure

MAX_RESULT_LENGTH = 64 << 10


class Outcome(NamedTuple):
    success: bool
    result: Any
    # The pictures and sounds that came with it.
    blocks: Sequence[Json] = ()


class Tool(NamedTuple):
    offer: Offer
    plugin: str
    run: Callable[[Json], Awaitable[Any]]

    async def attempt(self, arguments: Any) -> Outcome:
        """For a model, to which an error is one more result."""
        if not isinstance(arguments, dict):
            return Outcome(False, "The arguments must be a JSON object.")
        try:
            return await outcome_of(self.run, arguments)
        except HmapError as error:
            return Outcome(False, f"Error: {error}")


async def outcome_of(run: Callable[[Json], Awaitable[Any]], arguments: Json) -> Outcome:
    blocks: list[Json] = []
    token = shown.set(blocks)
    try:
        result = await run(arguments)
    finally:
        shown.reset(token)
    return Outcome(not is_failure(result), result, blocks)


def result_text(result: Any) -> str:
    is_plain = isinstance(result, dict) and result.keys() == {"content"}
    text = codec.as_text(result["content"] if is_plain else result)
    return text if len(text) <= MAX_RESULT_LENGTH else f"{text[:MAX_RESULT_LENGTH]}… (cut)"


def taking_text(*names: str, required: int = 0) -> Json:
    """The schema of a tool whose arguments are all text. The first `required` must be given."""
    schema: Json = {"type": "object", "properties": {name: {"type": "string"} for name in names}}
    if required:
        schema["required"] = list(names[:required])
    return schema
