"""The checksum files beside a bundle, which signing must agree with and then keep true."""

import json
import re
from pathlib import Path
from typing import NamedTuple

from hmapdev.base.files import write_atomic

SUMS = "SHA256SUMS"
_DIGEST = re.compile(r"\b[0-9a-fA-F]{64}\b")


class Checksum(NamedTuple):
    file: Path
    line: int
    digest: str


def checksums_of(bundle: Path) -> list[Checksum]:
    """From SHA256SUMS and NAME.sha256, in GNU's form or in BSD's."""
    names_it = re.compile(rf"[ *(](?:\./)?{re.escape(bundle.name)}(?:\) = |\s*$)").search
    own_file = bundle.with_name(f"{bundle.name}.sha256")
    found = []
    for file in (bundle.with_name(SUMS), own_file):
        lines = _read(file)[0] if file.is_file() else []
        for number, line in enumerate(lines, 1):
            digest = _DIGEST.search(line)
            if digest and (file == own_file or names_it(line)):
                found.append(Checksum(file, number, digest[0].lower()))
    return found


def renew(checksum: Checksum, digest: str) -> None:
    lines, encoding = _read(checksum.file)
    lines[checksum.line - 1] = _DIGEST.sub(digest, lines[checksum.line - 1], count=1)
    write_atomic(checksum.file, "".join(lines).encode(encoding, "surrogateescape"))


def _read(file: Path) -> tuple[list[str], str]:
    data = file.read_bytes()
    encoding = json.detect_encoding(data)
    return data.decode(encoding, "surrogateescape").splitlines(keepends=True), encoding
