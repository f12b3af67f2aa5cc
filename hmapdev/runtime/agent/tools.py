"""A tool as a turn sees it, and what its result means."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple

from hmapdev.base.errors import HmapError
from hmapdev.runtime import codec
from hmapdev.runtime.process.registrations import Offer
from homeagent.wire.frames import Json

MAX_RESULT_LENGTH = 64 << 10


class Tool(NamedTuple):
    offer: Offer
    plugin: str
    run: Callable[[Json], Awaitable[Any]]

    async def attempt(self, arguments: Any) -> tuple[bool, Any]:
        """Whether it succeeded, and the result or the reason."""
        if not isinstance(arguments, dict):
            return False, "The arguments must be a JSON object."
        try:
            result = await self.run(arguments)
        except HmapError as error:
            return False, f"Error: {error}"
        return not is_failure(result), result


def is_failure(result: Any) -> bool:
    """The kernel's rule: an object with `isError`, or with an `error` that is not blank."""
    if not isinstance(result, dict):
        return False
    error = result.get("error")
    has_error = bool(error.strip()) if isinstance(error, str) else error is not None
    return has_error or result.get("isError") is True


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
