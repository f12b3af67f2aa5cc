import os
import random
import threading
import time
from contextlib import suppress

import httpx
import pytest

from hmapdev.runtime.installation import switcher
from hmapdev.testing import Harness, StartError
from tests.plugins import Service
from tests.released.stored import unpacked
from tests.runtime.installation.migrator import four_places, release
from tests.support import hmapdev


@pytest.fixture(scope="module")
def releases(tmp_path_factory):
    root = tmp_path_factory.mktemp("releases")
    return {version: release(root, version) for version in "12x"}


def test_a_failed_start_leaves_all_four_places_as_they_were(tmp_path, releases):
    with Harness(releases["1"], home=tmp_path) as plugin:
        with pytest.raises(StartError, match="previous version is running"):
            plugin.install(releases["x"])
        assert plugin.call("m_version") == {"content": "1"}
        assert four_places(tmp_path) == ("1", "1", "1", "1")
        assert len(os.listdir(tmp_path / "versions/m")) == 2  # The record, and version 1.


def test_data_behind_a_link_is_restored_where_it_is(tmp_path, releases):
    (disk := tmp_path / "big disk").mkdir()
    (home := tmp_path / "home").joinpath("data").mkdir(parents=True)
    (home / "data/m").symlink_to(disk)
    with Harness(releases["1"], home=home) as plugin, pytest.raises(StartError):
        plugin.install(releases["x"])
    assert (home / "data/m").is_symlink()
    assert (disk / "marks").read_text() == "1"


def test_large_data_is_not_copied_and_that_is_said(tmp_path, releases):
    with Harness(releases["1"], home=tmp_path) as plugin:
        with open(tmp_path / "data/m/large", "wb") as file:
            file.truncate(switcher.MAX_DATA_COPY + 1)
        plugin.install(releases["2"])
        assert "over 256 MiB and was not copied" in plugin.logs
        with pytest.raises(StartError, match="over 256 MiB and was not copied"):
            plugin.install(releases["x"])
        assert (tmp_path / "data/m/large").exists()


def test_run_goes_on_with_the_old_version_if_the_new_one_fails(tmp_path, releases):
    Harness(releases["1"], home=tmp_path).close()
    with Service(tmp_path, releases["x"]) as service:
        assert "this version is broken" in service.log
        assert service.call("m_version") == {"content": "1"}
    assert four_places(tmp_path) == ("1", "1", "1", "1")


def test_a_rollback_returns_to_the_code_and_keeps_the_data(tmp_path, releases):
    def plugins(*args, **options):
        return hmapdev("plugins", *args, "--home", tmp_path, **options)

    with Service(tmp_path, releases["1"]) as service:
        assert "no earlier version" in plugins("rollback", "m", status=1).stderr
        for _ in range(2):  # The same bundle again does not push version 1 out.
            service.install(releases["2"], overwrite="true").raise_for_status()
        assert plugins("rollback", "m").stdout == "rolled m back from 2 to 1\n"
        assert four_places(tmp_path) == ("1", "121", "121", "121")
        assert plugins("rollback", "m").stdout == "rolled m back from 1 to 2\n"


def test_a_kill_at_any_moment_leaves_the_old_state_or_the_new(tmp_path, releases):
    chance, seconds, outcomes, previous = random.Random(3), {}, set(), ""
    for action in ["upgrade", "rollback", "broken", "remove", "upgrade", "purge"] * 6:
        with Service(tmp_path) as service:
            service.call("plugin_list")
            old = four_places(tmp_path)
            code, marks = old[:2]
            other = "2" if marks.endswith("1") else "1"
            if not code or (action == "rollback" and previous != other):
                action = "upgrade"
            new = {"broken": old, "remove": ("", *old[1:]), "purge": ("",) * 4}.get(
                action, (other, *[marks + other] * 3)
            )
            # The first of each kind runs to its end, which tells how long one takes.
            killer = threading.Timer(chance.random() * 1.3 * seconds.get(action, 1e3), service.kill)
            killer.start()
            start = time.monotonic()
            with suppress(httpx.TransportError):
                if action in ("upgrade", "broken"):
                    bundle = releases["x" if action == "broken" else other]
                    service.install(bundle, overwrite="true")
                elif action == "rollback":
                    service.api.post("/plugins/m/rollback")
                else:
                    service.api.delete("/plugins/m", params={"purge": action == "purge"})
                seconds[action], old = time.monotonic() - start, new
            killer.cancel()
            killer.join()
            outcomes.add("cut short" if os.listdir(tmp_path / ".work/undo") else "whole")
        Harness(home=tmp_path).close()
        found = four_places(tmp_path)
        assert found in (old, new), action
        previous = previous if found[0] == code else code
    assert outcomes == {"cut short", "whole"}


def test_a_home_that_0_1_0_left_in_the_middle_of_an_upgrade_is_whole(tmp_path):
    home = unpacked("home", tmp_path)
    (home / "plugins/keeper").rename(home / ".work/previous/keeper")
    (home / ".work/spare/keeper/local.txt").unlink()
    (home / ".work/spare/keeper/local.txt").write_text("written by the fallback")
    with Service(home) as service:
        assert service.call("keeper_kept")["folder"] == "in folder"
    assert [path.read_text() for path in home.rglob("*.old")] == ["written by the fallback"]
    assert sorted(os.listdir(home / ".work")) == ["scratch", "undo"]


def test_a_home_made_by_hand_becomes_private(tmp_path):
    (tmp_path / "data").mkdir()
    for folder in (tmp_path, tmp_path / "data"):
        folder.chmod(0o755)
    Harness(home=tmp_path).close()
    assert {path.stat().st_mode & 0o777 for path in (tmp_path, tmp_path / "data")} == {0o700}
