"""Put a home in order before any plugin starts."""

import shutil
from contextlib import suppress

from hmapdev.runtime.home import Home
from hmapdev.runtime.installation import local_files, trees
from hmapdev.runtime.installation.transaction import Transaction
from hmapdev.runtime.services.settings import Settings


async def recover(home: Home, settings: Settings) -> list[str]:
    """Undo the changes that a killed runtime left unfinished, and give their plugins' names."""
    _migrate_from_format_1(home)
    shutil.rmtree(home.scratch, ignore_errors=True)
    home.scratch.mkdir(exist_ok=True)
    names = [path.name for path in home.undo.iterdir()]
    for name in names:
        async with home.scratch_folder() as scratch:
            await Transaction(home, settings, name, scratch).undo()
    return names


def _migrate_from_format_1(home: Home) -> None:
    """It moved a plugin to `previous` during an upgrade, and could run one from `spare`."""
    for folder in home.work.glob("previous/*"):
        if not (home.plugins / folder.name).exists():
            folder.rename(home.plugins / folder.name)
    for spare in home.work.glob("spare/*"):
        with suppress(FileNotFoundError):
            copied = (spare / ".entry-hash").stat().st_mtime_ns
            live = (home.plugins / spare.name).resolve(strict=True)
            for name in trees.names(spare, leaving=".hmap"):
                if (spare / name).lstat().st_mtime_ns > copied:
                    local_files.rescue(spare, live, name)
    for name in ("previous", "spare"):
        shutil.rmtree(home.work / name, ignore_errors=True)
