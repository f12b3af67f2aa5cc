"""Match plugins' regular expressions without letting a slow one stall the runtime."""

import asyncio
import re
import time
from functools import lru_cache
from typing import TYPE_CHECKING

from hmapdev.runtime.errors import CallError

if TYPE_CHECKING:
    import regex

# A search that outlasts the first moves to a thread, and one that outlasts the second is no match.
_ON_LOOP_SECONDS = 0.002
_IN_THREAD_SECONDS = 0.25

# Flags, the starts of groups, spaces, and the signs of a choice between prefixes.
_SYNTAX = r"(?:\(\?[a-z]+\)|\(\?P<\w+>|\(\?:|\\s[*+?]?|\\(?=/)|[\^()\[\]|?!#！／.])*"
_OPENING = re.compile(rf"{_SYNTAX}/{_SYNTAX}([\w|-]+)")


@lru_cache(maxsize=4096)
def compiled(pattern: str) -> "regex.Pattern[str]":
    """`regex` takes the syntax of `re`, and unlike it has a timeout and frees the GIL."""
    import regex

    try:
        return regex.compile(pattern)
    except regex.error as error:
        raise CallError(f"the pattern {pattern!r} is not valid: {error}") from None


@lru_cache(maxsize=4096)
def triggers_of(pattern: str) -> tuple[str, ...]:
    """The words after the slash that a pattern such as `^/(roll|掷骰) (\\d+)` opens with."""
    opening = _OPENING.match(pattern)
    return tuple(filter(None, opening[1].split("|"))) if opening else ()


async def search(pattern: str, text: str) -> "regex.Match[str] | None":
    """Raises `TimeoutError` if the pattern is too slow."""
    try:
        return compiled(pattern).search(text, timeout=_ON_LOOP_SECONDS, concurrent=False)
    except TimeoutError:
        return await asyncio.to_thread(_search_in_thread, pattern, text)


def _search_in_thread(pattern: str, text: str) -> "regex.Match[str] | None":
    """The timeout counts every thread's time, so it can pass while this one only waits."""
    began = time.thread_time()
    while True:
        try:
            return compiled(pattern).search(text, timeout=_IN_THREAD_SECONDS, concurrent=True)
        except TimeoutError:
            if time.thread_time() - began > _IN_THREAD_SECONDS / 2:
                raise
