"""Terms for SQLite's full-text search, which cannot find words in text that has no spaces."""

import re
import unicodedata
from itertools import pairwise

MAX_QUERY_TERMS = 64

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003134f"
# Compiled on first use, since its wide ranges take several milliseconds.
_RUN = f"([{_UNSPACED}]+)|([^\\W_{_UNSPACED}]+)"


def _runs(text: str) -> list[tuple[str, str]]:
    return re.findall(_RUN, unicodedata.normalize("NFKC", text).casefold())


def _pairs(run: str) -> list[str]:
    return [first + second for first, second in pairwise(run)]


def indexed(text: str) -> str:
    """Words as they are. Chinese as overlapping pairs, so that each character starts a term."""
    return " ".join(word or " ".join([*_pairs(run), run[-1]]) for run, word in _runs(text))


def wanted(text: str) -> list[str]:
    """The terms to look for, each quoted so that none is read as syntax."""
    terms: list[str] = []
    for run, word in _runs(text[: MAX_QUERY_TERMS * 64]):
        if len(run) == 1:
            terms.append(f'"{run}"*')
        else:
            terms += [f'"{term}"' for term in ([word] if word else _pairs(run))]
    return list(dict.fromkeys(terms))[:MAX_QUERY_TERMS]
