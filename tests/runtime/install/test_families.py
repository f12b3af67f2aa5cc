"""What each framework's plugins write, where they write it, outlasts a version that fails."""

import pytest

from hmapdev.testing import Harness, StartError
from tests.families.maibot import helpers as maibot
from tests.families.nonebot import helpers as nonebot
from tests.families.xiaoqing import helpers as xiaoqing

XIAOQING = """
from pathlib import Path

def files(context):
    return [context.data_dir / "rows", Path(__file__).with_name("rows"), Path.home() / "rows"]

async def init(context):
    for file in files(context):
        file.write_text(VERSION)
    context.set_secret("token", f"token {VERSION}")
    assert VERSION != "3"

async def handle(command, args, event, context):
    return "".join(file.read_text() for file in files(context))
"""
MAIBOT = """
async def on_load(self):
    for file in FILES:
        file.write_text(VERSION)
    assert VERSION != "3"
"""
MAIBOT_FILES = """
from pathlib import Path
FILES = [Path(__file__).with_name("rows"), Path.home() / "rows"]
"""
NONEBOT = """
for file in (Path("data/rows"), Path("rows")):
    file.write_text(VERSION)
assert VERSION != "3"
"""


def release(family, root, number):
    root, top, version = root / str(number), f"VERSION = '{number}'\n", f"{number}.0.0"
    if family == "xiaoqing":
        return xiaoqing.folder(root, top + XIAOQING, name="test_demo", version=version)
    if family == "nonebot":
        return nonebot.folder(root, top + NONEBOT, name="test_demo", version=version)
    return maibot.folder(root, MAIBOT, top=top + MAIBOT_FILES, version=version)


@pytest.mark.parametrize("family", ["xiaoqing", "maibot", "nonebot"])
def test_files_and_secrets_come_back(tmp_path, family):
    def written():
        home, secrets = plugin.runtime.home, plugin.runtime.settings.secrets.plugins
        files = [p for top in (home.plugins, home.data, home.private) for p in top.rglob("rows")]
        assert len(files) == (3 if family == "xiaoqing" else 2)
        tokens = [secrets["test_demo"]["token"][-1]] if family == "xiaoqing" else []
        return {*(file.read_text() for file in files), *tokens}

    def roll_back():
        plugin.run(plugin.runtime.installer.roll_back("test_demo", with_data=True))

    with Harness(release(family, tmp_path, 1), home=tmp_path / "home") as plugin:
        plugin.install(release(family, tmp_path, 2))
        plugin.runtime.supervisor.starts_plugins = False  # A start would write them anew.
        roll_back()
        assert written() == {"1"}
        plugin.runtime.supervisor.starts_plugins = True
        with pytest.raises(StartError, match="previous version was kept"):
            plugin.install(release(family, tmp_path, 3))
        assert written() == {"1"}
