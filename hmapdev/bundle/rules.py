"""What a bundle must satisfy. Each function returns every violation that it finds."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from hmapdev.base.archives.members import MAX_DEPTH, MAX_ENTRIES, MAX_UNPACKED_SIZE
from hmapdev.base.documents import is_plain_utf8, parse_json
from hmapdev.base.errors import HmapError
from hmapdev.bundle.manifest import (
    BINARY,
    ENTRY_FILES,
    MANIFEST,
    MAX_MANIFEST_SIZE,
    Manifest,
    manifest_violations,
    to_manifest,
)
from hmapdev.bundle.violations import Violation

MAX_BUNDLE_SIZE = 512 << 20
RELEASED_KERNELS_LIMIT = 100 << 20

_RENAME = "Rename the file, or leave it out with .hmapignore."
_SHRINK = "Leave files out with .hmapignore, or have the plugin download them to its data folder."
_SHRINK_PACKAGES = (
    'Leave out an indirect or optional package with "exclude_dependencies" in plg.json, or any '
    "file or folder with a line of .hmapignore, such as `.hmap/lib/**/tests/`."
)
_ALLOW_LARGE = (
    f'\nOr allow {MAX_BUNDLE_SIZE >> 20} MiB with --large, or "large": true in plg.json. '
    "hmapdev's runtime and the kernel's main branch take that, and released kernels do not."
)
_PACKAGE_FOLDER = re.compile(r"\.hmap/(lib[\w-]*/[^/]+|python-[\w-]+)/")
_NAME_RULES = {
    "name-dot-dot": (r"\.\.", "the kernel refuses any name that contains '..'"),
    "name-malformed": (r"(?:^|/)\.?(?:/|$)|^[A-Za-z]:/", "is not a plain relative path"),
    "name-backslash": (r"\\", "contains a backslash"),
    "name-control": (r"[\x00-\x1f\x7f]", "contains a control character"),
}
_PATH = re.compile(r"^[./\\]|\.\.")
_LONGEST_VERSION = 64
_LONGEST_PART, _LONGEST_NAME = 255, 768  # macOS allows 1,024 bytes, the plugin's folder included.


def content_violations(names: Collection[str], manifest: bytes | None) -> list[Violation]:
    """The rules on names, on `plugin.json` (None if there is none) and on the entry file."""
    return [*name_violations(names), *_manifest_file_violations(names, manifest)]


def name_violations(names: Collection[str]) -> list[Violation]:
    found, is_suspect = [], _may_break_a_rule(names)
    for name in names:
        if is_suspect:
            found += [
                Violation(code, name, message, _RENAME)
                for code, (pattern, message) in _NAME_RULES.items()
                if re.search(pattern, name)
            ]
        if len(name) > MAX_DEPTH or not name.isascii():
            found += _encoding_violations(name)
    return found + _collisions(names)


def _may_break_a_rule(names: Collection[str]) -> bool:
    """One look at all the names together is far quicker than one at each."""
    text = f"/{'/'.join(names)}/"
    return not text.isprintable() or any(mark in text for mark in ("..", "//", "/./", ":/", "\\"))


def _encoding_violations(name: str) -> list[Violation]:
    try:
        data = name.encode()
    except UnicodeEncodeError:
        shown = name.encode(errors="backslashreplace").decode()
        return [Violation("name-not-utf8", shown, "the name is not UTF-8", _RENAME)]
    parts = data.split(b"/")
    if len(data) > _LONGEST_NAME or len(parts) > MAX_DEPTH or max(map(len, parts)) > _LONGEST_PART:
        return [Violation("name-too-long", name, "the name is too long to unpack", _RENAME)]
    return []


def _collisions(names: Iterable[str]) -> list[Violation]:
    """Paths that are one path on a disk that ignores case and accents' encoding, as Macs do."""
    found = []
    taken: dict[str, str] = {}
    folders = {""}

    def claim(path: str, shown: str) -> None:
        key = unicodedata.normalize("NFD", path).casefold()
        if (other := taken.get(key)) is None:
            taken[key] = shown
        elif other.rstrip("/") == path:
            found.append(Violation("name-duplicate", path, "is in the bundle twice", _RENAME))
        else:
            message = f"is the same as {other} on a disk that ignores case"
            found.append(Violation("name-collision", shown, message, _RENAME))

    for name in names:
        claim(name, name)
        while (name := name.rpartition("/")[0]) not in folders:
            folders.add(name)
            claim(name, f"{name}/")
    return found


def _manifest_file_violations(names: Collection[str], data: bytes | None) -> list[Violation]:
    if data is None:
        return [Violation("manifest-missing", "", f"there is no {MANIFEST} at the top level")]
    if len(data) > MAX_MANIFEST_SIZE:
        return [Violation("manifest-invalid", MANIFEST, "is over 1 MiB")]
    try:
        document = parse_json(data, MANIFEST)
    except HmapError as error:
        message = f"line {error.line}: {error.reason}" if error.line else error.reason
        return [Violation("manifest-invalid", MANIFEST, message, error.hint)]
    found = manifest_violations(document)
    if not found:
        manifest = to_manifest(document)
        found = [*_version_violations(manifest.version), *layout_violations(manifest, names)]
    if not is_plain_utf8(data):
        message = "the kernel reads only UTF-8 without a BOM"
        found.append(Violation("manifest-encoding", MANIFEST, message, "`hmapdev pack` fixes it."))
    return found


def _version_violations(version: str) -> list[Violation]:
    """Checked on the way in only, so that a plugin that is already installed still starts."""
    if len(version) <= _LONGEST_VERSION and version.isprintable() and not _PATH.search(version):
        return []
    message = f'"version" cannot be {version[:_LONGEST_VERSION]!r}'
    hint = f"Use up to {_LONGEST_VERSION} characters, as in 1.2.0."
    return [Violation("manifest-bad-version", MANIFEST, message, hint)]


def layout_violations(manifest: Manifest, names: Collection[str]) -> list[Violation]:
    """Whether the file that the kernel will start is there."""
    if manifest.platforms:
        prefixes = tuple(f"{BINARY}.{system}." for system in manifest.platforms)
        if any(name.startswith(prefixes) for name in names):
            return []
        message = f'"platforms" is set, but there is no {BINARY}.OS.ARCH for any of them'
        return [Violation("platforms-without-binary", MANIFEST, message)]
    if manifest.entry not in ENTRY_FILES:
        message = f'"entry" is {manifest.entry!r}, not one of {", ".join(ENTRY_FILES)}'
        return [Violation("entry-unknown", MANIFEST, message)]
    if manifest.entry not in names:
        return [Violation("entry-missing", manifest.entry, "the entry file is missing")]
    return []


def unpacked_violations(sizes: Mapping[str, int]) -> list[Violation]:
    """The limits of our own reader, given each file's size."""
    found = _over("unpacked-too-large", "the files take", sizes, MAX_UNPACKED_SIZE)
    if len(sizes) > MAX_ENTRIES:
        message = f"there are {len(sizes):,} files, and the limit is {MAX_ENTRIES:,}"
        found.append(Violation("too-many-files", "", message, _SHRINK))
    return found


def size_limit(is_large: bool) -> int:
    return MAX_BUNDLE_SIZE if is_large else RELEASED_KERNELS_LIMIT


def size_violations(
    sizes: Mapping[str, int], limit: int, total: int | None = None
) -> list[Violation]:
    """Given each file's compressed size and, if known, the archive's."""
    found = _over("bundle-too-large", "the bundle takes", sizes, limit, total)
    more = _ALLOW_LARGE if limit < MAX_BUNDLE_SIZE else ""
    return [each._replace(hint=each.hint + more) for each in found]


def size_cautions(total: int) -> list[Violation]:
    if not RELEASED_KERNELS_LIMIT < total <= MAX_BUNDLE_SIZE:
        return []
    message = f"released kernels refuse a bundle of over {RELEASED_KERNELS_LIMIT >> 20} MiB"
    hint = "hmapdev's runtime and the kernel's main branch take it."
    return [Violation("bundle-large", "", message, hint)]


def _over(
    code: str, subject: str, sizes: Mapping[str, int], limit: int, total: int | None = None
) -> list[Violation]:
    total = sum(sizes.values()) if total is None else total
    if total <= limit:
        return []
    parts: Counter[str] = Counter()
    for name, size in sizes.items():
        package = _PACKAGE_FOLDER.match(name)
        parts[package[0] if package else name] += size
    culprits = ", ".join(f"{name} ({human_size(size)})" for name, size in parts.most_common(5))
    hint = _SHRINK_PACKAGES if any(map(_PACKAGE_FOLDER.match, parts)) else _SHRINK
    message = f"{subject} {human_size(total)}, over the limit of {limit >> 20:,} MiB"
    return [Violation(code, "", f"{message}. Largest: {culprits}", hint)]


def human_size(size: int) -> str:
    if size < 1 << 10:
        return f"{size} B"
    return f"{size / (1 << 10):.1f} KiB" if size < 1 << 20 else f"{size / (1 << 20):,.1f} MiB"
