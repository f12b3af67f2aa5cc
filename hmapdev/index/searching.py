"""Find plugins by words, in Chinese or English."""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

from hmapdev.index.fetching import Index
from hmapdev.index.listing import Listed


def search(addresses: Iterable[str], words: Sequence[str]) -> list[dict[str, Any]]:
    """Those that have every word somewhere, the ones with more of them in a name first.

    A word matches inside another, since Chinese has no spaces between its words.
    """
    wanted = _folded(" ".join(words)).split()
    found = []
    for address in addresses:
        for name, listed in Index(address).plugins.items():
            names = _folded(f"{name}\n{listed.name_zh}\n{listed.name_en}")
            text = names + _folded("\n".join(["", listed.description, listed.author, *listed.tags]))
            if all(word in text for word in wanted):
                rank = wanted != [_folded(name)], sum(word not in names for word in wanted), name
                found.append((rank, _record(name, listed, address)))
    return [record for _, record in sorted(found, key=lambda each: each[0])]


def _record(name: str, listed: Listed, address: str) -> dict[str, Any]:
    return {
        "name": name,
        "version": listed.releases[0].version,
        "name_zh": listed.name_zh,
        "name_en": listed.name_en,
        "description": listed.description,
        "author": listed.author,
        "signer": listed.releases[0].signer,
        "index": address,
    }


def _folded(text: str) -> str:
    """Full-width letters, as a Chinese keyboard types them, become plain ones."""
    return unicodedata.normalize("NFKC", text).casefold()
