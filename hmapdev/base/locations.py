"""Where hmapdev keeps its own files."""

import os
import sys
from pathlib import Path
from tempfile import gettempdir
from typing import Literal

# Marks a runtime's home, which holds secrets and so must never be packed with a project.
HOME_MARKER = ".hmapdev-home"
# Where a home's running runtime takes management requests, and the file with their token.
ADDRESS_FILE, SECRETS_FILE = ".address", "secrets.json"

_PACKAGE = Path(__file__).parent.parent


def shipped(folder: Literal["templates", "sdk_store"]) -> Path:
    """A folder that is inside the package in a wheel, and beside it in a checkout."""
    in_wheel = _PACKAGE / "data" / folder
    return in_wheel if in_wheel.is_dir() else _PACKAGE.parent / folder


def default_home() -> Path:
    return Path(os.environ.get("HMAPDEV_HOME") or Path.home() / ".homeagent/hmapdev/home")


def is_shared_code(plugin: Path, path: Path) -> bool:
    """Whether `path` is among the packages of the home that `plugin` is installed in."""
    home = plugin.parent.parent
    return path.is_relative_to(home / "packages") and (home / HOME_MARKER).exists()


def cache_dir() -> Path:
    """The root of everything that can be deleted at any time. It may not exist yet."""
    if chosen := os.environ.get("HMAPDEV_CACHE_DIR"):
        return Path(chosen).absolute()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "hmapdev")


def is_noexec(folder: Path | str) -> bool:
    return sys.platform == "linux" and bool(os.statvfs(folder).f_flag & os.ST_NOEXEC)


def scratch_for_programs() -> Path | None:
    """Where to make a temporary folder whose files must run. None if TMPDIR will do."""
    if not is_noexec(gettempdir()):
        return None
    # Not one of the cache's sections, so that a long run's files are never pruned.
    (folder := cache_dir() / "tmp").mkdir(parents=True, exist_ok=True)
    return folder
