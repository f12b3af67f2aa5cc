"""`index.json`: every plugin of an index, with its releases."""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from hmapdev.base.documents import require_format
from hmapdev.base.errors import HmapError
from hmapdev.bundle.needs import HostNeeds

LISTING = "index.json"
FORMAT = 1
MAX_LISTING_SIZE = 64 << 20


class Release(Struct, omit_defaults=True, gc=False):
    """One file. A version has several if it is built for each platform apart."""

    version: str
    file: str
    """Relative to the index."""
    size: Annotated[int, Meta(ge=0)]
    sha256: str
    signer: str = ""
    """The key's fingerprint."""
    platforms: tuple[str, ...] = ()
    python: tuple[str, ...] = ()
    glibc: str = ""
    macos: str = ""
    requires: dict[str, str] = {}

    def needs(self) -> HostNeeds:
        return HostNeeds.parse(msgspec.to_builtins(self), f"the index's entry for {self.file}")


class Listed(Struct, omit_defaults=True, gc=False):
    """A plugin, as its newest version describes it."""

    releases: Annotated[list[Release], Meta(min_length=1)]
    """The newest first."""
    name_zh: str = ""
    name_en: str = ""
    description: str = ""
    author: str = ""
    tags: tuple[str, ...] = ()


class Listing(Struct):
    format: int
    plugins: dict[str, Listed]


class _AnyFormat(Struct):
    format: int


def parse_listing(data: bytes, source: object) -> Listing:
    try:
        require_format(msgspec.json.decode(data, type=_AnyFormat).format, FORMAT, source)
        return msgspec.json.decode(data, type=Listing)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise HmapError(
            f"{source} is damaged, cut short or not an index: {error}",
            hint="An index is the folder that `hmapdev publish` writes, or its address.",
        ) from None
