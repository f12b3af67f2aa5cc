"""Keep secrets out of text, however the code that printed them has spelled them."""

import json
import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import unquote, unquote_plus

HIDDEN = "********"
# A plugin may go on using, and printing, a value for a while after it is replaced.
EARLIER_VALUES = 4

# Hiding anything shorter would garble ordinary words and numbers.
_SHORTEST_SECRET = 4
_WORD = re.compile(r"\S+")


class Masks:
    def __init__(self) -> None:
        self._spellings: dict[str, deque[frozenset[str]]] = {}
        self._longest_first: list[str] | None = []

    def replace(self, name: str, secrets: Iterable[Any]) -> None:
        """These JSON values are now the secrets under `name`."""
        spellings = frozenset(form for line in _lines(list(secrets)) for form in _spellings(line))
        history = self._spellings.setdefault(name, deque(maxlen=1 + EARLIER_VALUES))
        if spellings in history:
            history.remove(spellings)
        history.append(spellings)
        self._longest_first = None

    def apply(self, text: str) -> str:
        text = self._mask(text)
        # No two libraries escape the same characters in a URL, so it is decoded instead.
        if self._longest_first and ("%" in text or "+" in text):
            text = _WORD.sub(self._mask_decoded, text)
        return text

    def _mask(self, text: str) -> str:
        if self._longest_first is None:
            sets = (spellings for history in self._spellings.values() for spellings in history)
            self._longest_first = sorted(frozenset().union(*sets), key=len, reverse=True)
        for spelling in self._longest_first:
            if spelling in text:
                text = text.replace(spelling, HIDDEN)
        return text

    def _mask_decoded(self, match: re.Match[str]) -> str:
        word = match[0]
        for decoded in {unquote(word), unquote_plus(word)} - {word}:
            masked = self._mask(decoded)
            if masked != decoded:
                return masked
        return word


def _lines(value: Any) -> Iterator[str]:
    """Logs come a line at a time, so each line of a secret is hidden by itself."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _lines(item)
    elif value is not None and not isinstance(value, bool):
        for line in str(value).splitlines():
            if len(line.strip()) >= _SHORTEST_SECRET:
                yield line.strip()


def _spellings(secret: str) -> set[str]:
    import html

    as_json = json.dumps(secret)[1:-1]
    return {
        secret,
        repr(secret)[1:-1],
        ascii(secret)[1:-1],
        repr(secret + '"')[1:-2],  # Inside a longer string, where its own quotes are escaped.
        repr(secret.encode(errors="replace"))[2:-1],
        html.escape(secret),
        json.dumps(secret, ensure_ascii=False)[1:-1],
        as_json,
        as_json.replace("/", r"\/"),
        as_json.replace("&", r"\u0026").replace("<", r"\u003c").replace(">", r"\u003e"),
    }
