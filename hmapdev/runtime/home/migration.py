"""Give a Python bundle that speaks an earlier version of the `x.` methods today's SDK and launcher.

Only the SDK and the launcher's files in `.hmap` change. The file list and the signature stay, so
the plugin keeps its signer and its place among the home's versions. The SDK goes in last, and it
alone tells the version, so a migration that is cut short is simply made again.
"""

import hashlib
import os
import re
from pathlib import Path

from hmapdev.base.files import draft_of, write_atomic
from hmapdev.base.locations import shipped
from hmapdev.bundle import launcher
from hmapdev.bundle.entries import Entry
from hmapdev.bundle.filelist import FILE_LIST, FileList, Record
from hmapdev.bundle.launcher import SDK_FOLDER, Launch
from hmapdev.runtime.errors import refuse_version
from hmapdev.runtime.home import trees
from hmapdev.runtime.home.folder import Home
from hmapdev.runtime.home.shared_code import SharedCode
from hmapdev.runtime.tasks import finished_in_thread
from homeagent.wire import EXTENSION_VERSION

_VERSION = re.compile(rb"^EXTENSION_VERSION = (\d{1,9})$", re.MULTILINE)


class Migration:
    def __init__(self, home: Home, shared_code: SharedCode) -> None:
        self._home = home
        self._shared_code = shared_code

    async def apply(self, name: str, folder: Path) -> None:
        """The plugin must be stopped. One that speaks a later version is refused."""
        launch = launcher.read_launch(folder)
        if not launch or (version := _version_spoken(folder / SDK_FOLDER)) is None:
            return
        if version > EXTENSION_VERSION:
            raise refuse_version(name, version)
        if version < EXTENSION_VERSION:
            async with self._shared_code.changing(), self._home.scratch_folder() as scratch:
                await finished_in_thread(self._renew, folder, launch, scratch / "new")

    def _renew(self, folder: Path, launch: Launch, new: Path) -> None:
        store = shipped("sdk_store")
        packages = {"homeagent", launch.module.partition(".")[0]}.intersection(os.listdir(store))
        entries = [launch.record(), *launcher.launcher_entries()]
        entries += [entry for name in packages for entry in launcher.package_entries(store, name)]
        digests = {}
        for entry in entries:
            is_sdk = entry.name.startswith(f"{SDK_FOLDER}/")
            _write(new if is_sdk else folder, entry)
            digests[entry.name] = hashlib.sha256(entry.read()).hexdigest()
        if not folder.is_symlink():  # The links to shared code are relative to the home.
            _write(new, Entry(FILE_LIST, FileList(Record(), digests, frozenset()).encode()))
            self._shared_code.share(new)
        _replace(trees.room_for(folder, SDK_FOLDER), new / SDK_FOLDER)


def _version_spoken(sdk: Path) -> int | None:
    """None for an SDK that is not one of hmapdev's, or that the home has lost."""
    if not os.path.lexists(sdk):
        return 0  # A migration was cut short.
    source = sdk / "homeagent/wire/__init__.py"
    if not source.is_file():
        return None
    with source.open("rb") as file:
        found = _VERSION.search(file.read(launcher.MAX_SIZE))
    return int(found[1]) if found else 1  # The first version did not name itself.


def _write(folder: Path, entry: Entry) -> None:
    mode = 0o777 if entry.executable else 0o666
    write_atomic(trees.room_for(folder, entry.name), entry.read(), mode=mode)


def _replace(sdk: Path, new: Path) -> None:
    """Whole or not at all, though the two may be on different disks."""
    work = sdk.with_name("migrating")
    trees.remove(work)
    trees.copy_all(new.parent, work, trees.names(new.parent))
    if os.path.lexists(sdk):
        sdk.rename(draft_of(work / sdk.name))
    (work / sdk.name).rename(sdk)
    trees.remove(work)
