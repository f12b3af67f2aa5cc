"""Find plugins by words, in Chinese or English."""

import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress
from threading import Thread
from typing import Any, NamedTuple

from hmapdev.base.errors import HmapError
from hmapdev.index.fetching import Index
from hmapdev.index.listing import Listed, Release


class Found(NamedTuple):
    plugins: list[dict[str, Any]]
    failures: list[HmapError]
    """One for each index that could not be read."""


def search(addresses: Iterable[str], words: Sequence[str]) -> Found:
    """Those that have every word somewhere, the ones with more of them in a name first.

    A word matches inside another, since Chinese has no spaces between its words.
    """
    wanted = _folded(" ".join(words)).split()
    found, failures = [], []
    indexes = list(map(Index, addresses))
    # All at once, so that those which hang are waited for together.
    readers = [Thread(target=_read, args=[index], daemon=True) for index in indexes]
    for reader in readers:
        reader.start()
    for index, reader in zip(indexes, readers, strict=True):
        reader.join()
        try:
            plugins = index.plugins
        except HmapError as error:
            failures.append(error)
            continue
        for name, listed in plugins.items():
            names = _folded(f"{name}\n{listed.name_zh}\n{listed.name_en}")
            text = names + _folded("\n".join(["", listed.description, listed.author, *listed.tags]))
            if all(word in text for word in wanted) and (latest := listed.latest()):
                rank = wanted != [_folded(name)], sum(word not in names for word in wanted), name
                found.append((rank, _record(name, listed, latest, index)))
    return Found([record for _, record in sorted(found, key=lambda each: each[0])], failures)


def _read(index: Index) -> None:
    with suppress(HmapError):  # The index keeps it.
        _ = index.plugins


def _record(name: str, listed: Listed, latest: Release, index: Index) -> dict[str, Any]:
    offer = index.offers.get(name)
    return {
        "name": name,
        "version": latest.version,
        "name_zh": listed.name_zh,
        "name_en": listed.name_en,
        "description": listed.description,
        "author": listed.author,
        "signer": latest.signer,
        "deprecated": latest.deprecated,
        "index": index.address,
        "source": offer.origin if offer else "",
    }


def _folded(text: str) -> str:
    """Full-width letters, as a Chinese keyboard types them, become plain ones."""
    return unicodedata.normalize("NFKC", text).casefold()
