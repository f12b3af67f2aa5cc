"""The checksum files beside a bundle, which signing must agree with and then keep true."""

import re
from pathlib import Path
from typing import NamedTuple

from hmapdev.base.files import write_atomic
from hmapdev.base.text import decode_as_saved, encode_like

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
        lines = _lines(file) if file.is_file() else []
        for number, line in enumerate(lines, 1):
            digest = _DIGEST.search(line)
            if digest and (file == own_file or names_it(line)):
                found.append(Checksum(file, number, digest[0].lower()))
    return found


def renew(checksum: Checksum, digest: str) -> None:
    file = checksum.file
    lines = _lines(file)
    lines[checksum.line - 1] = _DIGEST.sub(digest, lines[checksum.line - 1], count=1)
    write_atomic(file, encode_like("".join(lines), file.read_bytes()))


def _lines(file: Path) -> list[str]:
    return decode_as_saved(file.read_bytes(), file).splitlines(keepends=True)
