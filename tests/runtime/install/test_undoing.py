"""Changes that meet secrets, odd folders, a failing disk and a damaged home."""

import errno
import json
import os
import shutil
import subprocess
import sys

import pytest

from hmapdev.base.errors import HmapError
from hmapdev.runtime.home import trees
from hmapdev.runtime.home.config import Secrets
from hmapdev.runtime.install.arrivals import Arrival
from hmapdev.testing import Harness, StartError
from tests.plugins import bundle, requiring
from tests.runtime.install.migrator import four_places
from tests.support import write_tree

ROTATES = """
    from homeagent.chat import Chat
    from homeagent.wire import extensions as x
    chat = Chat(plugin)
    @plugin.on_start
    async def rotate():
        await chat.call(x.WRITE_SECRET, {"path": ["token"], "value": "rotated", "delete": False})
        raise ValueError("broken")
"""


def no_room(*_):
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def test_secrets_are_put_back_after_a_failed_start_and_go_with_a_purge(tmp_path, releases):
    secrets = {"m": {"token": "the old one"}, "other": {"token": "its own"}}
    home = write_tree(tmp_path / "home", {"secrets.json": json.dumps({"plugins": secrets})})
    with Harness(releases["1"], home=home) as plugin:
        with pytest.raises(StartError, match="broken"):
            plugin.install(bundle(tmp_path, "m", ROTATES))
        assert plugin.runtime.settings.secrets.plugins == secrets
        plugin.run(plugin.runtime.installer.remove("m", purge=True))
        assert plugin.runtime.home.read(Secrets).plugins == {"other": {"token": "its own"}}


def test_private_folders_stay_private(tmp_path, releases):
    folders = [tmp_path / place / "m/keys" for place in ("data", "plugins")]
    with Harness(releases["1"], home=tmp_path) as plugin:
        for folder in folders:
            write_tree(folder, {"deep/key": "k"}).chmod(0o700)
        plugin.install(releases["2"])
        with pytest.raises(StartError):
            plugin.install(releases["x"])
    assert [folder.stat().st_mode & 0o777 for folder in folders] == [0o700, 0o700]


def test_read_only_folders_can_be_removed(tmp_path):
    write_tree(tmp_path, {"top/locked/deep/file": "", "outside/file": ""})
    (tmp_path / "top/locked/link").symlink_to(tmp_path / "outside")
    for name in ("top/locked/deep", "top/locked", "outside"):
        (tmp_path / name).chmod(0o555)
    code = f"import pathlib, {trees.__name__} as trees; trees.remove(pathlib.Path('top'))"
    as_a_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    subprocess.run([*as_a_user, sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert os.listdir(tmp_path) == ["outside"]
    assert (tmp_path / "outside").stat().st_mode & 0o777 == 0o555


def test_a_plugin_stays_down_until_its_data_is_back(tmp_path, releases, monkeypatch):
    with Harness(releases["1"], home=tmp_path) as plugin, monkeypatch.context() as patch:
        patch.setattr(trees, "move", no_room)
        for version in "x2":
            with pytest.raises(HmapError, match="restart the runtime"):
                plugin.install(releases[version])
            assert not plugin.runtime.supervisor.slot("m").live_process
    Harness(home=tmp_path).close()
    assert four_places(tmp_path) == ("1", "1", "1", "1")


def test_a_damaged_record_says_how_to_go_on(tmp_path, releases):
    with Harness(releases["1"], home=tmp_path) as plugin:
        (record := tmp_path / "versions/m/record.json").write_bytes(b"")
        with pytest.raises(HmapError, match=f"Delete {record}"):
            plugin.install(releases["2"])
        record.unlink()
        plugin.install(releases["2"])
        assert plugin.run(plugin.runtime.installer.roll_back("m")).manifest.version == "1"


def test_a_home_that_was_moved_rolls_back(tmp_path, releases):
    with Harness(releases["1"], home=tmp_path / "home") as plugin:
        plugin.install(releases["2"])
    with Harness(home=shutil.move(tmp_path / "home", tmp_path / "新 家")) as plugin:
        plugin.run(plugin.runtime.supervisor.take_up())
        plugin.run(plugin.runtime.installer.roll_back("m"))
        assert plugin.call("m_version") == {"content": "1"}


def test_a_change_that_leaves_another_plugin_wanting_says_so(tmp_path):
    with Harness(requiring(tmp_path, "base"), home=tmp_path / "home") as plugin:
        installer = plugin.runtime.installer
        plugin.install(requiring(tmp_path, "top", base="<2"))
        upgraded = plugin.run(installer.install(Arrival(requiring(tmp_path, "base", "2.0.0"))))
        warnings = ["top requires base<2, and cannot start without it"]
        assert upgraded.warnings == warnings
        assert plugin.run(installer.roll_back("base")).warnings[1:] == []
        assert plugin.run(installer.remove("base")) == warnings
