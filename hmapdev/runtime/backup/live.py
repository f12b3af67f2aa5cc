"""Copy a running home as it is at one moment."""

import asyncio
import sqlite3
from contextlib import AsyncExitStack, closing, suppress
from pathlib import Path

from hmapdev.base.errors import HmapError
from hmapdev.base.files import locked
from hmapdev.runtime.backup.contents import Contents
from hmapdev.runtime.core import Runtime
from hmapdev.runtime.home import trees
from hmapdev.runtime.home.folder import Home
from hmapdev.runtime.home.mirror import Mirror
from hmapdev.runtime.tasks import finished_in_thread

_CHECK_SECONDS = 0.1


async def copy_home(runtime: Runtime) -> set[str]:
    """Into `home.backup`. Gives the folders that are too deep to be copied whole."""
    home, contents = runtime.home, Contents(runtime.home.path)
    # Opening the database as a file would drop this process's locks on it.
    database = {home.database.name + side for side in ("", "-wal", "-shm", "-journal")}

    def skip(name: str) -> bool:
        return name in database or contents.skip(name)

    await finished_in_thread(trees.remove, home.backup)
    try:
        mirror = Mirror(home.path, home.backup, durable=False, skip=skip, follow=contents.follow)
        await finished_in_thread(mirror.prepare)
        with closing(sqlite3.connect(home.database, check_same_thread=False)) as reader:
            async with AsyncExitStack() as stack:
                await _pause(runtime, stack)
                await runtime.database.read(lambda: _begin_reading(reader))
                await finished_in_thread(mirror.finish)
            await finished_in_thread(_copy_database, reader, home.backup / home.database.name)
    except BaseException:
        await finished_in_thread(trees.remove, home.backup)
        raise
    return contents.too_deep


async def discard_copy(home: Home) -> None:
    """In the background, since on some disks deleting takes longer than the whole backup."""
    try:
        async with home.scratch_folder() as scratch:
            home.backup.rename(scratch / "backup")
    except OSError:  # A full disk has no room for that folder.
        await finished_in_thread(trees.remove, home.backup)


async def clear_when_packed(home: Home, copying: asyncio.Lock) -> None:
    """The command holds `.work` while it packs the copy."""
    while home.backup.exists():
        try:
            await asyncio.sleep(_CHECK_SECONDS)
        finally:  # Also if the runtime stops.
            async with copying:
                with suppress(BlockingIOError), locked(home.work, wait=False):
                    await discard_copy(home)


async def _pause(runtime: Runtime, stack: AsyncExitStack) -> None:
    """Changes in progress end first, while the other plugins still answer."""
    await stack.enter_async_context(runtime.installer.turnstile)
    slots = list(runtime.supervisor.slots.values())
    for slot in slots:
        # Each release has the bot look at all plugins again, so others are served in between.
        stack.push_async_callback(asyncio.sleep, 0)
        await stack.enter_async_context(slot.held())
    stack.enter_context(runtime.launcher.timeouts.suspended())
    async with asyncio.TaskGroup() as pausing:
        for slot in slots:
            pausing.create_task(stack.enter_async_context(slot.paused()))


def _begin_reading(reader: sqlite3.Connection) -> None:
    """From now on it sees no later write."""
    reader.execute("BEGIN")
    reader.execute("SELECT count(*) FROM sqlite_master").fetchall()


def _copy_database(reader: sqlite3.Connection, target: Path) -> None:
    target.touch(mode=0o600)
    try:
        with closing(sqlite3.connect(target)) as copy:
            copy.execute("PRAGMA synchronous = OFF")
            reader.backup(copy)
    except sqlite3.Error as error:
        raise HmapError(f"cannot copy the database to {target}: {error}") from None
