import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hmapdev.base.errors import HmapError
from hmapdev.base.files import clear_drafts, locked, replacing
from hmapdev.base.locations import HOME_MARKER, default_home
from hmapdev.cli import output, remote

if TYPE_CHECKING:
    from hmapdev.runtime.home.folder import Home


def backup(
    file: Annotated[Path, typer.Argument(help="The .tar.gz to write, or to replace.")],
    home: remote.HomeOption = None,
    as_json: output.JsonOption = False,
) -> None:
    """Save a whole home in one file, without stopping it."""
    from hmapdev.runtime.backup import archive
    from hmapdev.runtime.backup.contents import Contents
    from hmapdev.runtime.home.folder import Home

    source = Home(home or default_home())
    source.require_restored()
    if not (source.path / HOME_MARKER).exists():
        raise HmapError(f"{source.path} is not a runtime's home", hint="Name one with --home.")
    target = file.resolve()
    if target.is_relative_to(source.path.resolve()):
        raise HmapError(f"{file} is inside the home", hint="Keep a backup somewhere else.")
    if target.exists() and not target.is_file():
        raise HmapError(f"{file} is not a file", hint="Name the file to write, as bot.tar.gz.")
    if target.exists() and target.stat().st_size and not archive.is_backup(target):
        raise HmapError(f"{file} exists, and is not a backup", hint="Choose another name.")
    clear_drafts(target.parent, re.escape(target.name))
    contents = Contents(source.path)
    with replacing(target, mode=0o600) as stream, _at_rest(source, contents.too_deep) as folder:
        archive.write(folder, stream, contents)
        stream.flush()
        os.fsync(stream.fileno())
    answer = {"file": str(target), "home": str(source.path), "too_deep": sorted(contents.too_deep)}
    output.report(answer, f"backed up {source.path} to {file}", as_json)
    if contents.too_deep:
        folders = ", ".join(sorted(contents.too_deep))
        raise HmapError(f"the backup lacks what is nested deepest in {folders}")


@contextmanager
def _at_rest(home: "Home", too_deep: set[str]) -> Iterator[Path]:
    """The home itself, with no runtime let in, or the copy that its runtime makes."""
    from hmapdev.runtime.home import trees
    from hmapdev.runtime.home.turns import is_occupied, is_running, taking_turn
    from hmapdev.runtime.manage.client import Client

    if not is_running(home.path):
        with taking_turn(home.path), home.locked():
            yield home.path
        return
    client = Client(None, home.path)
    client.require_snapshots()
    with locked(home.work):
        too_deep.update(client.request("POST", "/backup")["too_deep"])
        try:
            yield home.backup
        finally:
            # A runtime deletes it in the background.
            if not is_occupied(home.path):
                trees.remove(home.backup)


def restore(
    file: Annotated[Path, typer.Argument(help="What `hmapdev backup` wrote.")],
    home: Annotated[Path | None, typer.Option(help="A missing or empty folder.")] = None,
    as_json: output.JsonOption = False,
) -> None:
    """Make a home from a backup."""
    from hmapdev.runtime.backup import restoring
    from hmapdev.runtime.home.folder import Home

    target = Home(home or default_home())
    if not file.is_file():
        raise HmapError(f"{file} is not a file")
    restoring.restore(file, target)
    misfits = restoring.misfits(target)
    answer = {"home": str(target.path), "misfits": {n: e.message for n, e in misfits.items()}}
    output.report(answer, f"restored {target.path} from {file}", as_json)
    for misfit in misfits.values():
        output.warning(misfit.message, misfit.hint)
