"""Match plugins' regular expressions without letting a slow one stall the runtime."""

import asyncio
from functools import lru_cache
from typing import TYPE_CHECKING

from hmapdev.bot.directory import Owned
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.journal import Journal
from homeagent.wire import extensions as x

if TYPE_CHECKING:
    import regex

# A search that outlasts the first moves to a thread, and one that outlasts the second is no match.
_ON_LOOP_SECONDS = 0.002
_IN_THREAD_SECONDS = 0.25

Groups = dict[str, str | None]


@lru_cache(maxsize=4096)
def compiled(pattern: str) -> "regex.Pattern[str]":
    """`regex` takes the syntax of `re`, and unlike it has a timeout and frees the GIL."""
    import regex

    try:
        return regex.compile(pattern)
    except regex.error as error:
        raise CallError(f"the pattern {pattern!r} is not valid: {error}") from None


async def first_match(
    commands: list[Owned[x.Command]], text: str, journal: Journal
) -> tuple[Owned[x.Command], Groups] | None:
    for command in commands:
        pattern = command.item["pattern"]
        try:
            if pattern and (match := await _search(compiled(pattern), text)):
                return command, dict(match.groupdict())
        except TimeoutError:
            problem = f"the pattern of {command.item['name']} was too slow, and was skipped"
            journal.record("error", command.slot.name, problem)
        if text.startswith(tuple(command.item.get("prefixes", ()))):
            return command, {}
    return None


async def _search(pattern: "regex.Pattern[str]", text: str) -> "regex.Match[str] | None":
    try:
        return pattern.search(text, timeout=_ON_LOOP_SECONDS)
    except TimeoutError:
        return await asyncio.to_thread(
            pattern.search, text, timeout=_IN_THREAD_SECONDS, concurrent=True
        )
