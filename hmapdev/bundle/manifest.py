"""`plugin.json`, as the kernel reads it."""

from pathlib import Path
from typing import Any, NamedTuple

from hmapdev.base.documents import parse_json
from hmapdev.base.errors import HmapError
from hmapdev.bundle.violations import Violation, enforce

MANIFEST = "plugin.json"
BINARY = "plugin.bin"
ENTRY_FILES = (BINARY, "main.lua", "SKILL.md")
MAX_MANIFEST_SIZE = 1 << 20

_USUAL_HANDSHAKE_TIMEOUT = 10
_LONGEST_HANDSHAKE_TIMEOUT = 300


class Manifest(NamedTuple):
    name: str
    version: str
    entry: str
    name_zh: str = ""
    name_en: str = ""
    description: str = ""
    author: str = ""
    license: str = ""
    homepage: str = ""
    repository: str = ""
    min_version: str = ""
    sdk: str = ""
    deprecated: bool = False
    tags: tuple[str, ...] = ()
    capabilities: tuple[str, ...] = ()
    platforms: tuple[str, ...] = ()
    auto_start: bool = True
    handshake_timeout_sec: int = 0

    @property
    def handshake_timeout(self) -> int:
        """The seconds that the kernel waits. It mends a value out of range, and refuses none."""
        if self.handshake_timeout_sec <= 0:
            return _USUAL_HANDSHAKE_TIMEOUT
        return min(self.handshake_timeout_sec, _LONGEST_HANDSHAKE_TIMEOUT)


def read_manifest(folder: Path) -> Manifest:
    """The manifest of an unpacked plugin."""
    path = folder / MANIFEST
    if not path.is_file():
        raise HmapError(f"{folder} has no {MANIFEST}, so it is not a built plugin")
    return parse_manifest(path.read_bytes(), path)


def parse_manifest(data: bytes, source: object = MANIFEST) -> Manifest:
    document = parse_json(data, source)
    enforce(manifest_violations(document, str(source)))
    return to_manifest(document)


def to_manifest(document: dict[str, Any]) -> Manifest:
    """Convert a document that has no violations."""
    known = _known(document).items()
    fields: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in known}
    return Manifest(**fields)


def manifest_violations(document: Any, file: str = MANIFEST) -> list[Violation]:
    if not isinstance(document, dict):
        return [Violation("manifest-invalid", file, "must be a JSON object")]
    fields = _known(document)
    found = []
    for key, kind in Manifest.__annotations__.items():
        if key not in Manifest._field_defaults and fields.get(key, "") == "":
            found.append(Violation("manifest-missing-field", file, f'"{key}" is missing or empty'))
        elif key in fields and (wanted := _type_wanted(fields[key], kind)):
            found.append(Violation("manifest-wrong-type", file, f'"{key}" must be {wanted}'))
    name = fields.get("name")
    if name and isinstance(name, str) and not is_plugin_name(name):
        message = f'"name" becomes a folder, so it cannot be {name!r}'
        hint = "Use up to 64 letters, digits, '_', '-' and single dots, starting with a letter."
        found.append(Violation("manifest-bad-name", file, message, hint))
    return found


def is_plugin_name(name: str) -> bool:
    """Whether `name` is safe as a folder. The kernel keeps `NAME.bak` during an upgrade."""
    return (
        0 < len(name) <= 64
        and all(letter.isalnum() or letter in "_-. " for letter in name)
        and name[0] not in "-. "
        and not name.endswith((".", " ", ".bak"))
        and ".." not in name
    )


def _known(document: dict[str, Any]) -> dict[str, Any]:
    """Go matches keys in any case, and takes null as absent."""
    folded = {key.casefold(): value for key, value in document.items() if value is not None}
    return {key: folded[key] for key in Manifest._fields if key in folded}


def _type_wanted(value: object, kind: object) -> str:
    if kind is str:
        return "" if isinstance(value, str) else "a string"
    if kind is int:
        return "" if type(value) is int else "a whole number"
    if kind is bool:
        return "" if isinstance(value, bool) else "true or false"
    fits = isinstance(value, list) and all(isinstance(item, str) for item in value)
    return "" if fits else "a list of strings"
