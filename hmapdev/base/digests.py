"""Apart from `files`, which every command imports, since hashlib is slow to load."""

import hashlib
import re
from pathlib import Path

from hmapdev.base.errors import HmapError


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def split_checksum(url: str) -> tuple[str, str | None]:
    """A URL without its `#sha256=HEX`, and that digest. No other ending is passed over."""
    address, _, fragment = url.partition("#")
    found = re.fullmatch("sha256=([0-9a-f]{64})", fragment.lower())
    if fragment and not found:
        raise HmapError(f"#{fragment} is not a checksum", hint="Write #sha256= and 64 hex digits.")
    return address, found[1] if found else None


def require_digest(path: Path, expected: str | None, source: object) -> str:
    found = sha256_of(path)
    if expected is not None and found != expected.lower():
        raise HmapError(
            f"{source} has the SHA-256 {found}, not {expected}",
            hint="It was damaged, cut short or replaced. Nothing was installed.",
        )
    return found
