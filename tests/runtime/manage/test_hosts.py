"""Full disks, mounts, locales and service managers."""

import json
import shutil
import subprocess
from functools import partial

import pytest

from tests.mounts import bind, fill, is_rerun_with_mounts, small_disk
from tests.plugins import Service, bundle
from tests.support import PATIENCE, hmapdev, write_tree

CODE = """
word = plugin.setting("word", "default")

@plugin.tool
async def say():
    return await word.get()
"""
RUN = ("run", "--manage", "127.0.0.1:0")


def test_a_full_disk_is_named_and_what_ran_goes_on_running(request, tmp_path):
    if is_rerun_with_mounts(request):
        return
    disk, plugin = small_disk(tmp_path / "disk"), bundle(tmp_path, "p", CODE)
    user = partial(hmapdev, env={"HMAPDEV_HOME": str(home := disk / "home")})
    with Service(home, plugin, bundle(tmp_path, "hog", "")) as service:
        user("plugins", "config", "p", "word=kept")
        pid = service.api.get("/plugins/p").json()["pid"]
        fill(disk)
        for command in (["config", "p", "word=new"], ["disable", "p"], ["grant", "p", "gateway"]):
            assert "The disk is full" in user("plugins", *command, status=1).stderr
        assert "The disk is full" in user("install", plugin, status=1).stderr
        assert service.install(plugin, overwrite=True).status_code == 507
        assert service.api.get("/plugins/p").json()["pid"] == pid
        user("plugins", "restart", "p")
        assert service.call("p_say") == {"content": "kept"}

    fill(disk)
    with Service(home) as service:
        assert "is full" in service.log
        assert service.call("p_say") == {"content": "kept"}

    fill(disk)
    assert "The disk is full" in user(*RUN, status=1, timeout=PATIENCE).stderr
    (disk / "filler").unlink()
    user("plugins", "list")
    fill(disk)
    (disk / "filler").rename(home / "data/hog/filler")
    user("plugins", "remove", "hog", "--purge")
    user("plugins", "config", "p", "word=new")


def test_the_two_files_may_be_mounts_of_their_own(request, tmp_path):
    if is_rerun_with_mounts(request):
        return
    (home := tmp_path / "home").mkdir()
    outside = small_disk(tmp_path / "outside", "64k")
    write_tree(outside, {"config.json": "{}", "secrets.json": "{}"})
    for name in ("config.json", "secrets.json"):
        bind(outside / name, home / name)
    with Service(home, bundle(tmp_path, "p", "")) as service:
        assert json.loads((outside / "secrets.json").read_bytes())["manage_token"]
        for switch, disabled in {"disable": ["p"], "enable": []}.items():
            service.api.post(f"/plugins/p/{switch}").raise_for_status()
            assert (
                json.loads((outside / "config.json").read_bytes())["disabled_plugins"] == disabled
            )

    before = {"version": 1, "plugins": {"p": {"long": [0] * 1000}}}
    (outside / "config.json").write_text(json.dumps(before))
    fill(outside)
    assert "disk is full" in hmapdev("plugins", "disable", "p", "--home", home, status=1).stderr
    assert json.loads((outside / "config.json").read_bytes()) == before


def test_a_read_only_mount_works_or_names_the_cure(request, tmp_path):
    if is_rerun_with_mounts(request):
        return
    (home := tmp_path / "home").mkdir()
    write_tree(tmp_path, {"config.json": "{}", "secrets.json": "{}"})
    for name in ("config.json", "secrets.json"):
        bind(tmp_path / name, home / name, "ro")
    assert '"manage_token" in that file' in hmapdev(*RUN, "--home", home, status=1).stderr
    (tmp_path / "secrets.json").write_text('{"manage_token": "my own"}')
    with Service(home, bundle(tmp_path, "p", "")) as service:
        error = hmapdev("plugins", "disable", "p", "--home", home, status=1).stderr
        assert "config.json: Read-only" in error
        assert "Mount it for writing" in error
        assert service.api.get("/plugins/p").json()["alive"]


def test_a_home_that_cannot_be_used_names_the_cure(tmp_path):
    home = write_tree(tmp_path / "one", {"secrets.json/x": ""})
    assert "Put a file with {}" in hmapdev(*RUN, "--home", home, status=1, timeout=PATIENCE).stderr
    home = write_tree(tmp_path / "two", {"runtime.db": "x" * 999})
    done = hmapdev(*RUN, bundle(tmp_path, "p", CODE), "--home", home, status=1, timeout=PATIENCE)
    assert "restore a backup" in done.stderr


@pytest.mark.parametrize("locale", ["zh_CN.GBK", "C", "xx_YY.none"])
def test_a_home_with_a_chinese_name_runs_in_any_locale(tmp_path, monkeypatch, locale):
    if locale == "zh_CN.GBK":
        command = ["localedef", "-i", "zh_CN", "-f", "GBK", tmp_path / locale]
        if not shutil.which("localedef") or subprocess.run(command).returncode:
            pytest.skip("needs localedef and the locales' sources")
    plugin, home = bundle(tmp_path, "p", CODE, description="表情 😀"), tmp_path / "机器人 😀"
    monkeypatch.setenv("LOCPATH", str(tmp_path))
    monkeypatch.setenv("LC_ALL", locale)
    monkeypatch.setenv("PYTHONIOENCODING", "utf-8:backslashreplace")
    hmapdev("install", plugin, "--home", home)
    with Service(home) as service:
        assert service.call("p_say") == {"content": "default"}


def test_the_login_link_goes_only_to_a_terminal(tmp_path):
    with Service(tmp_path) as service:
        assert f"web console on {service.url}/ " in service.log
        assert "#login" not in service.log
    with Service(tmp_path, on_terminal=True) as service:
        assert "#login=" in service.address("web console")
