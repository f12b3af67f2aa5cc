"""Keep secrets from the page, even one that a plugin puts in a result or a reply."""

from typing import Any

from hmapdev.runtime.logs.journal import Journal

# The keys under which an answer has free text. The rest holds names that the page must send back,
# which would stop working if a secret happened to be part of one.
_FREE_TEXT = frozenset(
    (
        *("result", "blocks", "params", "event", "steps", "parameters", "description", "help"),
        *("error", "details", "fields", "warnings", "problem", "setting_problems"),
        *("last_error", "stderr", "trouble", "reason", "waiting"),
    )
)


def masked(answer: Any, journal: Journal) -> Any:
    if isinstance(answer, list):
        return [masked(item, journal) for item in answer]
    if isinstance(answer, dict):
        return {
            key: journal.redact_json(item) if key in _FREE_TEXT else masked(item, journal)
            for key, item in answer.items()
        }
    return answer
