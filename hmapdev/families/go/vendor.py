"""Build from `vendor/`, which Go's own `-mod=vendor` cannot do once the SDK is swapped.

Each vendored module becomes a replacement by its folder, with a go.mod that requires nothing.
"""

import re
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from hmapdev.base.errors import HmapError
from hmapdev.base.text import decode_text
from hmapdev.families.go.gomod import GoMod, quote
from hmapdev.families.go.upstream import MODULE_PATH

LISTING = "vendor/modules.txt"
_ENTRY = re.compile(r"^# (\S+) (v\S+).*(?:\n##.*\bgo (\S+))?", re.MULTILINE)
# What Go assumes of a module that names no version.
_DEFAULT_GO = "1.16"


class VendoredModule(NamedTuple):
    version: str
    go: str


def use_vendor(root: Path, gomod: GoMod, replaced: Collection[str]) -> dict[str, bytes]:
    """Point `gomod` at the vendored modules, but for the SDK and `replaced`. Gives new files."""
    if not (root / LISTING).is_file():
        return {}
    listing = decode_text((root / LISTING).read_bytes(), LISTING)
    vendored = {
        module: VendoredModule(version, go or _DEFAULT_GO)
        for module, version, go in _ENTRY.findall(listing)
    }
    required, files = gomod.requirements(), {}
    for module in sorted(required.keys() | vendored.keys()):
        if module in replaced or MODULE_PATH.fullmatch(module):
            continue
        copy = vendored.get(module)
        if copy is None or required.get(module, copy.version) != copy.version:
            raise HmapError(
                f"go.mod requires {module} {required[module]}, which is not in vendor/",
                hint="Run: go mod vendor",
            )
        gomod.replace(module, f"./vendor/{module}", copy.version)
        files[f"vendor/{module}/go.mod"] = f"module {quote(module)}\n\ngo {copy.go}\n".encode()
    return files
