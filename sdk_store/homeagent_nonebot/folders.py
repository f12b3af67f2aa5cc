"""Give plugins the working folder that they expect: the project's, with their data in `data/`."""

import os
import sys
from pathlib import Path

from homeagent import PluginError
from homeagent.seeding import seed
from homeagent.wire.frames import Json


def enter(root: Path, outline: Json, data: Path) -> None:
    folder = root / outline["folder"]
    link = folder / "data"
    folder.mkdir(parents=True, exist_ok=True)
    if link.is_symlink():  # The home may have moved.
        link.unlink()
    elif link.exists():
        raise PluginError(f"{link} is in the way of the data folder; move its files to {data}")
    link.symlink_to(os.path.relpath(data.resolve(), folder.resolve()))
    seed(root / "seed/data", data)
    os.chdir(folder)
    sys.path += [str(folder), str(folder / "src"), str(root / "plugins/site-packages")]
    # NoneBot has a loader of its own, whose bytecode would be stale after a quick edit.
    sys.dont_write_bytecode = True
