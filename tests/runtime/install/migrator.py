"""A plugin whose first start in each version writes to its folder, its data and its settings."""

import json
import sqlite3
from contextlib import closing, suppress

from tests.plugins import bundle

CODE = """
from pathlib import Path
marks = plugin.setting("marks", "")

@plugin.on_start
async def migrate():
    if (seen := await marks.get()).endswith(VERSION):
        return
    for folder in (Path(), await plugin.data_dir()):
        with open(folder / "marks", "w") as file:
            await asyncio.sleep(0.02)
            file.write(seen + VERSION)
    await marks.set(seen + VERSION)
    await asyncio.sleep(0.02)
    assert VERSION != "x", "this version is broken"

@plugin.tool
def version():
    return VERSION
"""


def release(root, version):
    return bundle(root / version, "m", f"VERSION = {version!r}{CODE}", version=version)


def four_places(home):
    """The version of the code, and the marks in the folder, the data and the settings."""

    def text(*paths):
        return "".join(path.read_text() for path in paths if path.exists())

    rows = []
    with closing(sqlite3.connect(home / "runtime.db")) as database, suppress(sqlite3.Error):
        rows = database.execute("SELECT value FROM settings WHERE key = 'marks'").fetchall()
    return (
        text(home / "plugins/m/plugin.py").partition("VERSION = '")[2][:1],
        text(home / "plugins/m/marks", home / "removed/m/marks"),
        text(home / "data/m/marks"),
        json.loads(rows[0][0]) if rows else "",
    )
