"""Keep secrets out of text, however the code that printed them has spelled them."""

import json
import re
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import unquote, unquote_plus

from homeagent.onebot import inline

HIDDEN = "********"
# A plugin may go on using, and printing, a value for a while after it is replaced.
EARLIER_VALUES = 4

# Hiding anything shorter would garble ordinary words and numbers.
_SHORTEST_SECRET = 4
# So much of a longer secret, or half of a shorter one, gives it away.
_TELLING_PART = 8
# In this much base64, a shorter secret turns up by chance.
_SHORTEST_FILE = 1000
_WORD = re.compile(r"\S+")
_BASE64 = re.compile(r"[A-Za-z0-9+/]*=*")
_ELLIPSIS = re.compile(r"(…|\.\.\.)")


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
        if not self._all() or self._is_harmless_file(text):
            return text
        text = self._mask(text)
        # No two libraries escape the same characters in a URL, so it is decoded instead.
        if "%" in text or "+" in text:
            text = _WORD.sub(self._mask_decoded, text)
        return self._mask_cut(text) if "…" in text or "..." in text else text

    def _all(self) -> list[str]:
        if self._longest_first is None:
            sets = (spellings for history in self._spellings.values() for spellings in history)
            self._longest_first = sorted(frozenset().union(*sets), key=len, reverse=True)
        return self._longest_first

    def _mask(self, text: str) -> str:
        for spelling in self._all():
            if spelling in text:
                text = text.replace(spelling, HIDDEN)
        return text

    def _is_harmless_file(self, text: str) -> bool:
        prefix = len(text) >= _SHORTEST_FILE and inline.ANY_PREFIX.match(text)
        if not prefix or "%" in text or "." in text[prefix.end() :] or "…" in text:
            return False
        found = [spelling for spelling in self._all() if spelling in text]
        is_chance = all(len(each) < _TELLING_PART and each not in prefix[0] for each in found)
        return not found or (is_chance and bool(_BASE64.fullmatch(text, prefix.end())))

    def _mask_cut(self, text: str) -> str:
        """What is left of a secret on either side of an ellipsis, as an error quotes a value."""
        parts = _ELLIPSIS.split(text)
        for spelling in self._all():
            least = max(_SHORTEST_SECRET, min(_TELLING_PART, len(spelling) // 2))
            if spelling[:least] in text:
                for n in range(0, len(parts) - 1, 2):
                    parts[n] = _mask_ending(parts[n], spelling, least)
            if spelling[-least:] in text:
                for n in range(2, len(parts), 2):
                    parts[n] = _mask_ending(parts[n][::-1], spelling[::-1], least)[::-1]
        return "".join(parts)

    def _mask_decoded(self, match: re.Match[str]) -> str:
        word = match[0]
        for decoded in {unquote(word), unquote_plus(word)} - {word}:
            masked = self._mask(decoded)
            if masked != decoded:
                return masked
        return word


def _mask_ending(text: str, secret: str, least: int) -> str:
    """Mask the start of `secret`, if the text ends with at least so much of it."""
    start = text.find(secret[:least], max(0, len(text) - len(secret)))
    while start >= 0 and not secret.startswith(text[start:]):
        start = text.find(secret[:least], start + 1)
    return text if start < 0 else text[:start] + HIDDEN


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
