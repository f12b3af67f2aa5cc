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
# With no ellipsis beside it, a part must be longer to be told from ordinary text.
_TELLING_UNMARKED_PART = 12
# In this much base64, a shorter secret turns up by chance.
_SHORTEST_FILE = 1000
_WORD = re.compile(r"\S+")
_BASE64 = re.compile(r"[A-Za-z0-9+/]*=*")
_ELLIPSIS = re.compile(r"(…|\.\.\.)")
_MORE_OF_A_WORD = re.compile(r"[A-Za-z0-9]")
# A secret URL shares this with public ones.
_ORIGIN = re.compile(r"^\w+://[\w.-]+(:\d+)?(/|$)")


class Masks:
    def __init__(self) -> None:
        self._spellings: dict[str, deque[frozenset[str]]] = {}
        self._longest_first: list[str] | None = []
        # The start and the end by which each long spelling is known when it is cut, and itself.
        self._ends: list[tuple[str, str, str]] = []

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
        # No two libraries escape the same characters in a URL, so it is decoded instead.
        if "%" in text or "+" in text:
            text = _WORD.sub(self._mask_decoded, text)
        text = self._mask(text)
        return self._mask_cut(text) if "…" in text or "..." in text else text

    def _all(self) -> list[str]:
        if self._longest_first is None:
            sets = (spellings for history in self._spellings.values() for spellings in history)
            self._longest_first = sorted(frozenset().union(*sets), key=len, reverse=True)
            least = _TELLING_UNMARKED_PART
            telling = (_ORIGIN.sub("", spelling) for spelling in self._longest_first)
            self._ends = [(s[:least], s[-least:], s) for s in telling if len(s) >= least]
        return self._longest_first

    def _mask(self, text: str) -> str:
        # One secret may begin like another or contain it, so all are found before any is hidden.
        spans: list[tuple[int, int]] = []
        for spelling in self._all():
            if spelling in text:
                spans += _places_of(spelling, text)
        for head, tail, spelling in self._ends:
            if head in text:
                spans += _starts_of(spelling, text)
            if tail in text:
                backwards = _starts_of(spelling[::-1], text[::-1])
                spans += [(len(text) - end, len(text) - start) for start, end in backwards]
        return _hidden(text, spans) if spans else text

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
        if ("%" not in word and "+" not in word) or unquote_plus(word) == word:
            return word
        # The reading that hides the most is the right one, since another may match only a part.
        forms = dict.fromkeys([word, unquote(word), unquote_plus(word)])
        masked = {form: self._mask(form) for form in forms}
        best = max(masked, key=lambda form: len(form) - len(masked[form].replace(HIDDEN, "")))
        return word if best == word else masked[best]


def _places_of(secret: str, text: str) -> Iterator[tuple[int, int]]:
    """Not by `re`, whose cache would keep every secret that there has been."""
    end = 0
    while (start := text.find(secret, end)) >= 0:
        yield start, (end := start + len(secret))


def _starts_of(secret: str, text: str) -> Iterator[tuple[int, int]]:
    """Where the text has a long start of it. A word that goes on differently is another key."""
    end = 0
    while (start := text.find(secret[:_TELLING_UNMARKED_PART], end)) >= 0:
        end = start
        while end - start < len(secret) and text.startswith(secret[end - start], end):
            end += 1
        if not _MORE_OF_A_WORD.match(text, end):
            yield start, end


def _hidden(text: str, spans: list[tuple[int, int]]) -> str:
    shown, done = [], 0
    for start, end in sorted(spans):
        if start >= done:
            shown.append(text[done:start])
        done = max(done, end)
    return HIDDEN.join([*shown, text[done:]])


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
