"""Keep secrets from the page, even one that a plugin puts in a result or a reply."""

from collections.abc import Callable
from typing import Any

from hmapdev.runtime.logs.journal import HIDDEN
from homeagent.onebot import inline

# The keys under which an answer has free text. The rest holds names that the page must send back,
# which would stop working if a secret happened to be part of one.
_FREE_TEXT = frozenset(
    (
        *("result", "params", "event", "steps", "parameters", "description", "help"),
        *("error", "details", "fields", "warnings", "problem", "setting_problems"),
        *("last_error", "stderr", "trouble", "reason", "waiting"),
    )
)

Redact = Callable[[str], str]


def masked(answer: Any, redact: Redact) -> Any:
    if isinstance(answer, list):
        return [masked(item, redact) for item in answer]
    if isinstance(answer, dict):
        return {
            key: _masked_whole(item, redact) if key in _FREE_TEXT else masked(item, redact)
            for key, item in answer.items()
        }
    return answer


def _masked_whole(value: Any, redact: Redact) -> Any:
    if isinstance(value, list):
        return [_masked_whole(item, redact) for item in value]
    if isinstance(value, dict):
        return {redact(key): _masked_whole(item, redact) for key, item in value.items()}
    if isinstance(value, str):
        # A short secret turns up in a picture's base64 by chance.
        return value if value.startswith(inline.PREFIX) else redact(value)
    if isinstance(value, int | float) and redact(str(value)) == HIDDEN:
        return HIDDEN
    return value
