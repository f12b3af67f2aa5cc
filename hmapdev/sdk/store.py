"""Find SDK versions, installed or built in, and the part of one that a language needs."""

import os
import re
from pathlib import Path
from typing import Any, Literal, NamedTuple

from hmapdev.base.documents import parse_versioned
from hmapdev.base.errors import HmapError
from hmapdev.base.locations import shipped
from hmapdev.base.versions import version_order

Language = Literal["python", "go", "lua"]
LANGUAGES: tuple[Language, ...] = ("python", "go", "lua")

CURRENT = "current"
# Our own files start with a dot, which hides them from upstream's tool.
BUILT_IN_CHOICE = ".built-in.json"
ORIGIN = ".origin.json"
FORMAT = 1

# In the order in which upstream's tool looks. Both the product and the tool have been renamed.
_PLACES = (
    ".hologram/hmapdev/sdk",
    ".hologram/plugindev/sdk",
    ".homeagent/hmapdev/sdk",
    ".homeagent/plugindev/sdk",
)
# The one that both its released tool and its main branch can find.
_NEW_PLACE = ".homeagent/hmapdev/sdk"

_FULL_VERSION = re.compile(r"[0-9]+\.[0-9]+\.[0-9]+")


class Sdk(NamedTuple):
    """One version. `name` is its folder's: `v1.2.0`, `1.2.0` or a branch."""

    name: str
    installed: Path | None
    built_in: Path | None

    @property
    def folder(self) -> Path:
        folder = self.installed or self.built_in
        assert folder
        return folder

    @property
    def is_release(self) -> bool:
        return bool(_FULL_VERSION.fullmatch(bare(self.name)))

    @property
    def version(self) -> str:
        return bare(self.name) if self.is_release else declared_version(self.folder) or "0.0.0"

    def part(self, language: Language) -> Path | None:
        if language == "lua":
            return self.folder
        own = self.installed and own_part(self.installed, language)
        return own or (self.built_in if language == "python" else None)

    def origin(self) -> dict[str, Any]:
        """Its `source`, and `sha256` or `commit`. Empty unless this tool installed it."""
        return read_note(self.installed / ORIGIN) if self.installed else {}


class Part(NamedTuple):
    """`version` has no `v`. For Go, `folder` is the module's root."""

    version: str
    folder: Path


def store_root() -> Path:
    """It may not exist yet."""
    if chosen := os.environ.get("HOLOGRAM_SDK_DIR") or os.environ.get("HOMEAGENT_SDK_DIR"):
        return Path(chosen).absolute()
    for place in _PLACES:
        if (Path.home() / place).is_dir():
            return Path.home() / place
    return Path.home() / _NEW_PLACE


def bare(name: str) -> str:
    """The spelling under which `v1.2.0` and `1.2.0` are equal."""
    return name[1:] if name[:1] == "v" and name[1:2].isdigit() else name


def own_part(root: Path, language: Literal["python", "go"]) -> Path | None:
    """A language's part of an SDK repository, if it has one."""
    folder, marks = {
        "go": (root, ("go.mod", "sdk/plugin.go")),
        "python": (root / "sdk/python", ("launch.py", "homeagent/__init__.py")),
    }[language]
    return folder if all((folder / mark).is_file() for mark in marks) else None


def declared_version(root: Path) -> str | None:
    """The version that an SDK repository gives itself."""
    meta = root / "meta/meta.go"
    text = meta.read_text("utf-8", "replace") if meta.is_file() else ""
    found = re.search(r'^\s*(?:var |const )?Version\s*=\s*"([^"]+)"', text, re.MULTILINE)
    return bare(found[1]) if found else None


def built_in_pins() -> list[str]:
    """The versions that the one tree in `sdk_store` serves."""
    return (shipped("sdk_store") / "pins.txt").read_text("utf-8").split()


def available() -> list[Sdk]:
    """Every version, the newest first and branches last."""
    tree = shipped("sdk_store")
    found = {pin: Sdk(f"v{pin}", None, tree) for pin in built_in_pins()}
    current = current_name()
    # Upstream's tool can install both spellings. The active one wins, and then the one with `v`.
    for path in sorted(_folders(store_root()), key=lambda path: (path.name == current, path.name)):
        twin = found.get(bare(path.name))
        found[bare(path.name)] = Sdk(path.name, path, twin.built_in if twin else None)
    return sorted(found.values(), key=lambda sdk: version_order(sdk.name), reverse=True)


def _folders(root: Path) -> list[Path]:
    paths = root.iterdir() if root.is_dir() else ()
    return [path for path in paths if path.is_dir() and not path.name.startswith((".", "_"))]


def find(name: str) -> Sdk | None:
    return next((sdk for sdk in available() if bare(sdk.name) == bare(name)), None)


def current_name() -> str:
    path = store_root() / CURRENT
    return path.read_text("utf-8-sig", "replace").strip() if path.is_file() else ""


def read_note(path: Path) -> dict[str, Any]:
    """One of our own files in the store; empty if it is absent."""
    return parse_versioned(path.read_bytes(), path, FORMAT) if path.is_file() else {}


def chosen() -> list[Sdk]:
    """What the user has made active: a built-in version first, then the one in `current`.

    `current` cannot name a built-in version, since that has no folder. Such a choice is kept
    beside it, and lapses when either tool changes `current`.
    """
    current = current_name()
    choice = read_note(store_root() / BUILT_IN_CHOICE)
    names = [str(choice.get("name")), current] if choice.get("over") == current else [current]
    return [sdk for name in names if name and (sdk := find(name))]


def active() -> Sdk:
    """The chosen version, or else the newest built-in one."""
    return (chosen() or [sdk for sdk in available() if sdk.built_in])[0]


def check_pin(pin: str) -> str:
    """Return a pin without its `v`, unless it is not a full version."""
    version = bare(pin)
    if _FULL_VERSION.fullmatch(version):
        return version
    short = re.fullmatch(r"[0-9]+\.[0-9]+", version)
    hint = f'Write "{version}.0".' if short else "`hmapdev sdk list` shows the versions."
    raise HmapError(f"the SDK version {pin!r} is not a full version such as 1.2.0", hint=hint)


def resolve(pin: str | None, language: Language) -> Part:
    """The pinned version's part, and never another's. With no pin, the active or the newest."""
    if not pin:
        return _first_with(language, [*chosen(), *available()])
    version = check_pin(pin)
    sdk = _pinned(version)
    if sdk and (folder := sdk.part(language)):
        return Part(version, folder)
    having = [other.name for other in available() if other.is_release and other.part(language)]
    hints = (
        [f"Versions here with a {language.title()} part: {', '.join(having)}."] if having else []
    )
    if sdk and sdk.installed:
        message = f"SDK v{version} has no {language.title()} part"
    else:
        what = f"the {language.title()} part of SDK" if sdk else "SDK"
        message = f"{what} v{version} is not installed"
        hints.insert(0, install_hint(version))
    raise HmapError(message, hint="\n".join(hints))


def _pinned(version: str) -> Sdk | None:
    """The release or, until that is installed, a branch that gives itself the version."""
    if release := find(version):
        return release
    return next((sdk for sdk in (*chosen(), *available()) if sdk.version == version), None)


def release_of(name: str) -> str | None:
    """The SDK release for a version: SDKs follow the kernel's minor version and end in `.0`."""
    found = re.fullmatch(r"([0-9]+\.[0-9]+)\.[0-9]+", bare(name))
    return f"{found[1]}.0" if found else None


def install_hint(name: str) -> str:
    if not (release := release_of(name)):
        return f"Run: hmapdev sdk install {name}"
    advice = "" if bare(name) == release else f"SDK versions end in .0, so use {release}. "
    unreleased = " (or `main`, until it is released)" if _is_after_built_in(release) else ""
    return f"{advice}Run: hmapdev sdk install v{release}{unreleased}"


def _is_after_built_in(version: str) -> bool:
    return all(version_order(version) > version_order(pin) for pin in built_in_pins())


def default_pin(language: Language) -> str:
    """What a new project pins: the active version if it has the part, else the newest that has."""
    releases = [sdk for sdk in available() if sdk.is_release]
    candidates = [sdk for sdk in (*chosen(), *releases, *available()) if _can_be_pinned(sdk)]
    return _first_with(language, candidates).version


def _can_be_pinned(sdk: Sdk) -> bool:
    if sdk.is_release:
        return True
    version = declared_version(sdk.folder) or ""
    return bool(_FULL_VERSION.fullmatch(version)) and _pinned(version) == sdk


def _first_with(language: Language, candidates: list[Sdk]) -> Part:
    for sdk in candidates:
        if folder := sdk.part(language):
            return Part(sdk.version, folder)
    raise HmapError(
        f"no installed SDK has a {language.title()} part",
        hint="Run: hmapdev sdk install latest",
    )
