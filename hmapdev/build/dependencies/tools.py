"""Packages that only a developer needs inside a plugin's process, fetched on first use."""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from hmapdev import __version__
from hmapdev.base import cache
from hmapdev.build.dependencies.uv import Uv


def tool_folder(package: str, root: Path) -> Path:
    """A folder for `sys.path`. `root` is where the settings for indexes are looked for."""
    folder = cache.section("vendor") / f"{package}-{__version__}"
    if not folder.exists():
        folder.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".", dir=folder.parent) as scratch:
            command = ["install", "-r", "-", "--link-mode=copy", "--target", f"{scratch}/draft"]
            Uv(root, offline=False).run(command, [package], f"cannot get {package}")
            with suppress(OSError):  # Another process got there first.
                Path(scratch, "draft").rename(folder)
    cache.mark_used(folder)
    return folder
