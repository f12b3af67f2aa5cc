"""Give plugins the working folder that they expect: the project's, with their data in `data/`."""

import os
import sys
import tempfile
from pathlib import Path

from homeagent import PluginError
from homeagent.seeding import seed
from homeagent.wire.frames import Json

_LONGEST_FOR_SOCKETS = 60


def enter(root: Path, outline: Json, data: Path) -> None:
    folder = root / outline["folder"]
    link = folder / "data"
    folder.mkdir(parents=True, exist_ok=True)
    if link.is_symlink():  # The home may have moved.
        link.unlink()
    elif link.exists():
        raise PluginError(f"{link} is in the way of the data folder; move its files to {data}")
    link.symlink_to(os.path.relpath(data, folder.resolve()))
    seed(root / "seed/data", data)
    os.chdir(folder)
    sys.path += [str(folder), str(folder / "src"), str(root / "plugins/site-packages")]
    # NoneBot has a loader of its own, whose bytecode would be stale after a quick edit.
    sys.dont_write_bytecode = True
    _shorten_temporary_path()


def _shorten_temporary_path() -> None:
    """Chromium, which draws many plugins' pictures, makes a socket there. Python keeps the name."""
    folder = tempfile.gettempdir()
    if sys.platform == "linux" and len(os.fsencode(folder)) > _LONGEST_FOR_SOCKETS:
        os.environ["TMPDIR"] = f"/proc/{os.getpid()}/fd/{os.open(folder, os.O_PATH)}"
