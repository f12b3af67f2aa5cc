import json
import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest

from hmapdev.base.files import locked
from hmapdev.base.locations import HOME_MARKER
from hmapdev.cli import remote
from hmapdev.index.publishing import publish
from hmapdev.runtime.home.turns import taking_turn
from tests.kernel_manager import plugin_manager
from tests.loopback import free_port
from tests.plugins import Service, bundle
from tests.support import HMAPDEV, eventually, hmapdev

# It leaves a trace as soon as any of its code runs.
CODE = """
open("ran", "w").close()
word = plugin.setting("word", "default")

@plugin.tool
async def say():
    return f"{await word.get()} VERSION"
"""


def release(root, version):
    return bundle(root / version, "p", CODE.replace("VERSION", version), version=version)


def test_it_takes_every_command_and_runs_nothing(tmp_path):
    home, site = tmp_path / "新 home", tmp_path / "site"
    user = partial(hmapdev, env={"HMAPDEV_HOME": str(home)})
    plugins = partial(user, "plugins")
    assert "not a runtime's home" in plugins("list", status=1).stderr
    publish([release(tmp_path, "1.0.0")], site)
    done = user("install", "p", "--index", site)
    assert done.stdout == "installed p 1.0.0\n"
    assert "p is stopped" in done.stderr
    publish([release(tmp_path, "2.0.0")], site)
    assert plugins("upgrade").stdout == "upgraded p 2.0.0\n"
    user("install", release(tmp_path, "3.0.0"))
    assert "p is stopped" in plugins("rollback", "p").stderr
    plugins("config", "p", "word=hello")
    assert "moderate" in plugins("grant", "p", "moderate").stdout
    plugins("disable", "p")
    assert "disabled" in plugins("list").stdout
    assert "hmapdev run" in plugins("enable", "p").stderr
    assert plugins("restart", "p").stdout == "did not restart p\n"
    assert "reloaded 0 plugins" in plugins("reload").stdout
    status = json.loads(plugins("status", "p", "--json").stdout)
    assert (status["state"], status["alive"], status["grants"]) == ("stopped", False, ["moderate"])
    assert not list(home.rglob("ran"))
    assert not (home / "secrets.json").exists()

    with Service(home) as service:
        # 2.0.0 never ran, so it did not become the way back.
        assert service.call("p_say") == {"content": "hello 1.0.0"}
    (home / "plugins/p/ran").unlink()
    plugins("remove", "p")
    assert not list(home.rglob("ran"))
    plugins("remove", "p", "--purge")
    assert plugins("list", "--json").stdout == "[]\n"


def test_a_command_for_a_copy_of_a_running_home_stays_in_the_copy(tmp_path):
    with Service(tmp_path / "home", bundle(tmp_path, "p", "")) as service:
        copy = shutil.copytree(service.home, tmp_path / "备份 1", symlinks=True)
        assert f"--home '{copy}'" in hmapdev("plugins", "enable", "p", "--home", copy).stderr
        hmapdev("plugins", "remove", "p", "--purge", "--home", copy)
        assert service.api.get("/plugins/p").json()["alive"]
    assert os.listdir(copy / "plugins") == []


@pytest.mark.parametrize("damaged", ["plugins/p/plugin.json", "versions/p/record.json"])
def test_a_damaged_plugin_stops_no_other_and_can_be_removed(tmp_path, damaged):
    home = tmp_path / "home"
    hmapdev("install", bundle(tmp_path, "p", ""), bundle(tmp_path, "q", ""), "--home", home)
    (home / damaged).write_bytes(b"\xff{")
    with Service(home) as service:
        assert service.api.get("/plugins/q").json()["alive"]
    if "record" in damaged:
        error = hmapdev("plugins", "disable", "p", "--home", home, status=1).stderr
        assert f"Delete {home / damaged}" in error
        (home / damaged).unlink()
    hmapdev("plugins", "disable", "p", "--home", home)
    hmapdev("plugins", "remove", "p", "--purge", "--home", home)
    assert os.listdir(home / "plugins") == ["q"]


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_leaves_no_file_in_another_users_home(tmp_path):
    hmapdev("install", bundle(tmp_path, "p", ""), "--home", home := tmp_path / "home")
    subprocess.run(["chown", "-R", "4242", home], check=True)
    assert "sudo -u '#4242'" in hmapdev("plugins", "disable", "p", "--home", home, status=1).stderr
    assert {path.lstat().st_uid for path in home.rglob("*")} == {4242}


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc/locks")
def test_commands_and_a_start_wait_for_each_other(tmp_path):
    hmapdev("install", bundle(tmp_path, "p", ""), "--home", home := tmp_path / "home")
    commands = [[HMAPDEV, "plugins", "config", "p", f"k{n}={n}", "--home", home] for n in range(3)]
    assert [run.wait() for run in list(map(subprocess.Popen, commands))] == [0] * 3
    with ThreadPoolExecutor() as pool:
        with taking_turn(home), locked(home):
            starting = pool.submit(Service, home)
            waiter = rf"-> FLOCK .*:{(home / HOME_MARKER).stat().st_ino} "
            eventually(
                lambda: starting.done() or re.search(waiter, Path("/proc/locks").read_text())
            )
            assert not starting.done()
        with starting.result() as service:
            assert len(service.api.get("/plugins/p/config").json()["settings"]) == 3


def test_a_local_kernel_is_tried_only_when_no_home_is_named(tmp_path, web_server, monkeypatch):
    port = int(web_server(plugin_manager({})).rpartition(":")[2])
    monkeypatch.setattr(remote, "KERNEL_ADDRESS", ("127.0.0.1", port))
    monkeypatch.setenv("HOME", str(tmp_path))
    connect = partial(remote.connect, None, makes_home=True)
    assert not connect(None).is_kernel
    monkeypatch.delenv("HMAPDEV_HOME")
    assert connect(None).is_kernel
    assert not connect(tmp_path).is_kernel
    monkeypatch.setattr(remote, "KERNEL_ADDRESS", ("127.0.0.1", free_port()))
    assert not connect(None).is_kernel
