"""Version 1 has 1,000 rows in three places, and version 2 a migration that destroys them."""

import json
import os
import shutil
import socket
import stat
import subprocess
import textwrap
import time
import zipfile
from contextlib import nullcontext

import pytest

from hmapdev.base.errors import HmapError
from hmapdev.runtime.install import probation
from hmapdev.runtime.install.arrivals import Arrival
from hmapdev.runtime.settings.review import Change
from hmapdev.runtime.supervise import slot
from hmapdev.testing import Harness, StartError
from tests.plugins import Service
from tests.runtime.install.ledger import (
    CRASHES,
    FAILS,
    MIGRATES,
    NEEDS_KEY,
    WIDENS,
    counts,
    ledger,
)
from tests.support import HMAPDEV, eventually, hmapdev, write_tree

WHOLE = [1000] * 3


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    return ledger(tmp_path_factory.mktemp("ledger"), "1")


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


@pytest.fixture
def plugin(first, home, monkeypatch):
    monkeypatch.setattr(slot, "RESTART_DELAYS", (0.01,))
    with Harness(first, home=home) as harness:
        harness.call("ledger_add", first=0, count=1000)
        yield harness


def install(plugin, bundle, **terms):
    return plugin.run(plugin.runtime.installer.install(Arrival(bundle, **terms)))


def roll_back(plugin, **options):
    return plugin.run(plugin.runtime.installer.roll_back("ledger", **options))


def enable(plugin, enabled=True):
    plugin.run(plugin.runtime.supervisor.set_enabled("ledger", enabled))


def running(plugin):
    """The version that runs."""
    process = plugin.runtime.supervisor.slot("ledger").ready_now()
    return process and process.manifest.version


def assert_undone(plugin):
    eventually(lambda: running(plugin) == "1")
    assert counts(plugin.runtime.home.path) == WHOLE
    assert not plugin.runtime.settings.get("ledger", "note").value


def test_a_failed_start_is_undone_at_any_size_and_in_home_too(plugin, home, tmp_path):
    (home / "data/ledger/large").write_bytes(bytes(257 << 20))
    with pytest.raises(StartError, match="previous version is running"):
        install(plugin, ledger(tmp_path, "2", FAILS + "(Path.home() / 'new').touch()"))
    assert_undone(plugin)
    assert plugin.runtime.supervisor.describe("ledger")["rejected"] == "2"
    assert (home / "data/ledger/large").stat().st_size == 257 << 20
    assert not (home / "private/ledger/home/new").exists()
    assert (home / "snapshots/ledger/failed-start/private-copy/home/new").exists()


def test_a_version_that_waited_for_a_setting_is_undone_when_it_fails(plugin, home, tmp_path):
    install(plugin, ledger(tmp_path, "2", FAILS + NEEDS_KEY))
    assert plugin.runtime.supervisor.state("ledger").name == "waiting"
    assert counts(home) == WHOLE
    with pytest.raises(StartError, match="previous version is running"):
        plugin.run(plugin.runtime.configurer.change("ledger", Change({"key": "k"})))
    assert_undone(plugin)
    assert plugin.runtime.settings.get("ledger", "key").value == "k"
    assert plugin.runtime.supervisor.describe("ledger")["rejected"] == "2"


def test_so_is_one_whose_setting_comes_in_a_file(plugin, home, tmp_path):
    install(plugin, ledger(tmp_path, "2", FAILS + NEEDS_KEY))
    write_tree(home, {"secrets.json": json.dumps({"plugins": {"ledger": {"key": "k"}}})})

    async def reread():
        plugin.runtime.settings.reread()

    plugin.run(reread())
    assert_undone(plugin)
    assert plugin.runtime.settings.get("ledger", "key").value == "k"


@pytest.mark.parametrize("status", "10")
def test_a_version_that_goes_down_for_good_is_undone(plugin, home, tmp_path, status):
    for version in "23":
        install(plugin, ledger(tmp_path, version, CRASHES.replace("exit, 1", f"exit, {status}")))
        assert_undone(plugin)
    assert "version 2 failed, so what ran before is put back" in plugin.logs
    assert os.listdir(home / "snapshots/ledger") == ["undone"]
    for with_data in (False, True):
        with pytest.raises(HmapError, match=r"3 failed, and was undone.*install it again"):
            roll_back(plugin, with_data=with_data)
    assert_undone(plugin)


def test_after_its_probation_it_stays_down_and_the_data_can_be_had(plugin, tmp_path, monkeypatch):
    monkeypatch.setattr(probation, "PROBATION_SECONDS", 0)
    while_running = len(tasks := plugin.runtime.supervisor.tasks)
    install(plugin, ledger(tmp_path, "2", CRASHES))
    eventually(lambda: plugin.runtime.supervisor.state("ledger").name == "failed")
    # The task that watched it has ended, and none that would undo it is left.
    eventually(lambda: plugin.do(lambda: len(tasks)) < while_running)
    assert plugin.runtime.supervisor.slot("ledger").version() == "2"
    roll_back(plugin, with_data=True)
    assert_undone(plugin)


def test_upgrades_while_disabled_are_undone_at_enable(plugin, home, tmp_path):
    enable(plugin, False)
    for version in "23":
        install(plugin, ledger(tmp_path, version, FAILS))
    write_tree(home, {"data/ledger/by the owner": "since the upgrade"})
    with pytest.raises(StartError, match="previous version is running"):
        enable(plugin)
    assert_undone(plugin)
    assert (home / "data/ledger/by the owner").exists()


def test_an_upgrade_is_undone_at_the_next_run(first, home, tmp_path):
    with Harness(first, home=home) as plugin:
        plugin.call("ledger_add", first=0, count=1000)
    hmapdev("install", ledger(tmp_path, "2", FAILS), "--home", home)
    with Service(home) as service:
        assert "the migration broke" in service.log
        assert counts(home) == WHOLE
        assert service.call("ledger_add", first=0) == {"content": "1"}


def test_a_late_first_start_that_is_killed_is_undone(first, home, tmp_path):
    with Harness(first, home=home) as plugin:
        plugin.call("ledger_add", first=0, count=1000)
    hangs = MIGRATES + "    Path('migrated').touch()\n    await asyncio.Event().wait()\n"
    hmapdev("install", ledger(tmp_path, "2", hangs), "--home", home)
    with subprocess.Popen([HMAPDEV, "run", "--home", home, "--manage", "127.0.0.1:0"]) as runtime:
        try:
            eventually((home / "plugins/ledger/migrated").exists)
        finally:
            runtime.kill()
    with Service(home) as service:
        assert "killed during its first start" in service.log
        assert counts(home) == WHOLE


def test_a_version_unpacked_by_hand_is_undone_too(plugin, home, tmp_path):
    with zipfile.ZipFile(ledger(tmp_path, "2", FAILS)) as bundle:
        bundle.extractall(home / "plugins/ledger", ["plugin.py", "plugin.json", ".hmap/files.json"])
    with pytest.raises(StartError, match="previous version is running"):
        plugin.restart("ledger")
    assert_undone(plugin)


def test_an_upgrade_that_0_2_0_was_killed_in_is_undone(first, home):
    with Harness(first, home=home) as plugin:
        plugin.call("ledger_add", first=0, count=1000)
    undo = home / ".work/undo/ledger"
    write_tree(undo, {"notes.json": json.dumps({"format": 1, "absent": [], "settings": {}})})
    (home / "plugins/ledger").rename(undo / "folder")
    (home / "data/ledger").rename(undo / "data-copy")
    write_tree(home, {"plugins/ledger/plugin.py": "1 / 0", "data/ledger/rows.db": ""})
    with Service(home) as service:
        assert "a change to it was cut short" in service.log
    assert counts(home) == WHOLE


def test_a_change_that_cannot_be_undone_stops_only_its_plugin(first, home):
    Harness(first, home=home).close()
    write_tree(home, {".work/undo/ledger/notes.json": "damaged"})
    with Service(home) as service:
        assert "could not be undone" in service.api.get("/plugins/ledger").json()["reason"]
        service.api.delete("/plugins/ledger", params={"purge": True}).raise_for_status()
    assert not list(home.glob("**/ledger"))


def test_what_a_removed_plugin_left_outlasts_failed_starts(plugin, home, tmp_path):
    plugin.run(plugin.runtime.installer.remove("ledger"))
    with pytest.raises(StartError, match="the migration broke"):
        install(plugin, ledger(tmp_path, "2", FAILS))
    assert counts(home) == WHOLE
    with pytest.raises(StartError, match="the migration broke"):
        plugin.restart("ledger")
    assert counts(home) == WHOLE
    assert plugin.runtime.supervisor.state("ledger").name == "failed"


def test_a_project_in_a_temporary_home_is_undone_too(first, tmp_path, monkeypatch):
    monkeypatch.setattr(slot, "RESTART_DELAYS", ())
    with Harness(first) as plugin:
        plugin.call("ledger_add", first=0, count=1000)
        ledger(tmp_path, "2", CRASHES)
        plugin.install(tmp_path / "2/ledger")
        assert_undone(plugin)


def test_with_data_is_the_cure_for_a_rollback_that_cannot_read_the_data(first, home, tmp_path):
    def rollback(*options):
        return hmapdev("plugins", "rollback", "ledger", *options, "--home", home)

    def add():
        return service.api.post("/tools/ledger_add", json={"first": 0})

    with Service(home, first) as service:
        service.call("ledger_add", first=0, count=1000)
        service.install(ledger(tmp_path, "2", MIGRATES + WIDENS), overwrite="true")
        assert "hmapdev plugins rollback ledger --with-data" in rollback().stderr
        assert "2 columns" in add().text
        assert rollback("--with-data").stdout == "rolled the data of ledger 1 back\n"
        assert counts(home) == WHOLE
        assert add().json()["result"] == {"content": "1"}
        assert rollback().stdout == "rolled ledger forward from 1 to 2\n"
        assert counts(home) == [0] * 3
        rollback("--with-data")
        assert counts(home) == [1001] * 3


def test_with_data_returns_to_the_settings_in_the_files_too(plugin, home, tmp_path):
    def write(value):
        for file, key in (("config.json", "city"), ("secrets.json", "token")):
            write_tree(home, {file: json.dumps({"plugins": {"ledger": {key: value}, "b": value}})})
        plugin.runtime.settings.reread()

    def read():
        settings = plugin.runtime.settings
        assert settings.config.plugins["b"] == settings.secrets.plugins["b"] == "new"
        return {settings.get("ledger", key).value for key in ("city", "token")}

    write("old")
    install(plugin, ledger(tmp_path, "2"))
    write("new")
    roll_back(plugin, with_data=True)
    assert read() == {"old"}
    roll_back(plugin, with_data=True)
    assert read() == {"new"}


def test_going_back_and_forth_keeps_the_snapshot(plugin, first, tmp_path):
    install(plugin, second := ledger(tmp_path, "2", MIGRATES))
    install(plugin, second)
    assert "--with-data" in install(plugin, first).warnings[0]
    roll_back(plugin)
    roll_back(plugin, with_data=True)
    assert_undone(plugin)


def test_what_was_set_aside_outlasts_later_upgrades_until_a_purge(plugin, home, tmp_path):
    install(plugin, ledger(tmp_path, "2"))
    write_tree(home, {"data/ledger/only in 2": ""})
    roll_back(plugin, with_data=True)
    (warning,) = install(plugin, ledger(tmp_path, "3")).warnings
    install(plugin, ledger(tmp_path, "4"))
    (kept,) = home.glob("snapshots/ledger/*/data-copy/only in 2")
    assert str(kept.parent.parent) in warning
    assert "the data that ledger 2 had on" in warning
    assert len(os.listdir(home / "snapshots/ledger")) == 3
    plugin.run(plugin.runtime.installer.remove("ledger", purge=True))
    assert not (home / "snapshots/ledger").exists()


def test_with_no_room_the_upgrade_is_refused_and_names_the_way(plugin, tmp_path, monkeypatch):
    usage = shutil.disk_usage(tmp_path)._replace(free=0)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    pid = plugin.runtime.supervisor.status("ledger")["pid"]
    with pytest.raises(HmapError, match=r"(?s)no room for a snapshot.*--no-snapshot"):
        install(plugin, second := ledger(tmp_path, "2"))
    assert plugin.runtime.supervisor.status("ledger")["pid"] == pid
    with pytest.raises(StartError, match="what it wrote to its files stays"):
        install(plugin, ledger(tmp_path, "x", FAILS), snapshot=False)
    install(plugin, second, snapshot=False)
    assert running(plugin) == "2"
    with pytest.raises(HmapError, match="no snapshot"):
        roll_back(plugin, with_data=True)


def test_links_pipes_sockets_and_holes_do_no_harm(plugin, home, tmp_path, monkeypatch):
    outside = write_tree(tmp_path / "outside", {"secret": "s"})
    folders = [home / "data/ledger", home / "plugins/ledger", home / "private/ledger/home"]
    for folder in folders:
        monkeypatch.chdir(folder)
        os.symlink(outside, "link")
        os.symlink("loop", "loop")
        os.mkfifo("pipe")
        with socket.socket(socket.AF_UNIX) as listener, open("holes", "wb") as file:
            listener.bind("socket")
            file.seek(1 << 40)
            file.write(b"end")
    monkeypatch.chdir(tmp_path)
    install(plugin, ledger(tmp_path, "2", MIGRATES))
    roll_back(plugin, with_data=True)
    assert_undone(plugin)
    for folder in folders:
        assert (folder / "link").readlink() == outside
        assert (status := (folder / "holes").stat()).st_size == (1 << 40) + 3
        assert stat.S_ISREG(status.st_mode)
        assert 0 < status.st_blocks < 1000
    assert os.listdir(outside) == ["secret"]


def test_rebuilds_of_one_number_keep_the_previous_version_and_its_snapshot(plugin, home, tmp_path):
    for build in "abc":
        install(plugin, ledger(tmp_path / build, "2", f"{MIGRATES}# {build}"))
    assert len(os.listdir(home / "snapshots/ledger")) == 2
    roll_back(plugin, with_data=True)
    assert_undone(plugin)


def test_a_rebuild_that_fails_later_returns_to_the_build_before(plugin, home, tmp_path):
    install(plugin, ledger(tmp_path, "2"))
    plugin.call("ledger_add", first=0)
    enable(plugin, False)
    install(plugin, ledger(tmp_path / "again", "2", FAILS))
    with pytest.raises(StartError, match="previous version is running"):
        enable(plugin)
    assert (running(plugin), counts(home)) == ("2", [1001] * 3)
    roll_back(plugin, with_data=True)
    assert_undone(plugin)


@pytest.mark.parametrize("step", ["remove", "roll back", "back and forth", "no snapshot"])
def test_what_may_be_the_only_good_data_is_kept_and_can_be_put_back(plugin, home, tmp_path, step):
    install(plugin, ledger(tmp_path, "2", MIGRATES))
    if step == "remove":
        plugin.run(plugin.runtime.installer.remove("ledger"))
    elif step == "no snapshot":
        install(plugin, ledger(tmp_path, "2.1"), snapshot=False)
    else:
        for _ in range(1 if step == "roll back" else 2):
            roll_back(plugin)
    (warning,) = install(plugin, ledger(tmp_path, "3")).warnings
    for version in "45":
        install(plugin, ledger(tmp_path, version))
    (kept,) = home.glob("snapshots/ledger/set-aside-*")
    assert warning.startswith("the data that ledger 1 had on 2")
    assert warning.endswith(f"is kept in {kept}")
    kept.rename(kept.with_name(str(time.time_ns())))
    roll_back(plugin, with_data=True)
    assert_undone(plugin)


def test_a_snapshot_goes_only_once_the_next_upgrade_is_good(plugin, home, tmp_path, monkeypatch):
    install(plugin, ledger(tmp_path, "2", MIGRATES))
    install(plugin, ledger(tmp_path, "3", CRASHES))
    eventually(lambda: running(plugin) == "2")
    roll_back(plugin, with_data=True)
    assert_undone(plugin)
    for version in "456":
        install(plugin, ledger(tmp_path, version))
    assert len(list(home.glob("snapshots/ledger/[0-9]*"))) == 2
    monkeypatch.setattr(probation, "PROBATION_SECONDS", 0)
    plugin.restart("ledger")
    assert len(list(home.glob("snapshots/ledger/[0-9]*"))) == 1


@pytest.mark.parametrize("with_data", [False, True])
@pytest.mark.parametrize("fault", [FAILS, CRASHES], ids=["at once", "later"])
def test_a_rollback_that_fails_is_undone(plugin, home, tmp_path, fault, with_data):
    # Something that no rollback changes makes it fail.
    when = "    if (await plugin.kernel.call('plugin.isDisabled', name='x'))['disabled']:\n"
    install(plugin, ledger(tmp_path, "2", when + textwrap.indent(fault, "    ")))
    install(plugin, ledger(tmp_path, "3"))
    plugin.call("ledger_add", first=0)
    write_tree(home, {"config.json": json.dumps({"disabled_plugins": ["x"]})})
    plugin.do(plugin.runtime.settings.reread)
    with pytest.raises(StartError, match="is running") if fault == FAILS else nullcontext():
        roll_back(plugin, with_data=with_data)
    eventually(lambda: running(plugin) == "3")
    assert counts(home) == [1001] * 3


def test_a_stopped_home_takes_a_new_setting_and_says_what_does_not_run(first, home, tmp_path):
    Harness(first, home=home).close()
    hmapdev("install", ledger(tmp_path, "2", FAILS + NEEDS_KEY), "--home", home)
    hmapdev("plugins", "config", "ledger", "key=k", "--home", home)
    said = hmapdev("call", "ledger", "ledger_add", "--home", home, status=1).stderr
    assert "The previous version was kept" in said


def test_install_goes_on_after_a_bundle_that_fails(first, home, tmp_path):
    (damaged := tmp_path / "damaged.hmap").write_text("no zip")
    said = hmapdev("install", damaged, first, "--home", home, status=1)
    assert (said.stdout, "damaged.hmap" in said.stderr) == ("installed ledger 1\n", True)


def test_two_versions_of_one_plugin_are_not_installed_in_the_order_given(first, home, tmp_path):
    said = hmapdev("install", ledger(tmp_path, "2", ""), first, "--home", home, status=1)
    assert "versions 2 and 1 of ledger" in said.stderr
    assert not (home / "plugins/ledger").exists()


def test_a_purge_says_that_data_behind_a_link_stays(first, home, tmp_path):
    disk = write_tree(tmp_path / "disk", {"file": "kept"})
    hmapdev("install", first, "--home", home)
    (home / "data/ledger").symlink_to(disk)
    said = hmapdev("plugins", "remove", "ledger", "--purge", "--home", home).stderr
    assert f"what is in {disk} stays" in said
    assert (disk / "file").exists()
