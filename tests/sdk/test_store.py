import hashlib
import json
import os
import subprocess

import pytest

from hmapdev.base.errors import HmapError
from hmapdev.base.locations import shipped
from hmapdev.sdk import changes, store
from hmapdev.sdk.install import install_from
from tests.sdk.helpers import PYTHON_PART, go_sdk, snapshot, tarball
from tests.support import HMAPDEV, hmapdev, write_tree

BUILT_IN = shipped("sdk_store")


def failure(action, *args):
    with pytest.raises(HmapError) as caught:
        action(*args)
    return str(caught.value)


def test_python_and_lua_need_no_store(root):
    for pin, version in {
        "1.2.0": "1.2.0",
        "v1.2.0": "1.2.0",
        "1.3.0": "1.3.0",
        None: "1.3.0",
    }.items():
        assert store.resolve(pin, "python") == store.resolve(pin, "lua") == (version, BUILT_IN)
    assert store.default_pin("python") == "1.3.0"
    assert not root.exists()


@pytest.mark.parametrize(
    ("pin", "language", "advice"),
    [
        ("1.2", "python", '"1.2.0"'),
        ("1.2.1", "python", "hmapdev sdk install v1.2.0"),
        ("1.9.0", "lua", "hmapdev sdk install v1.9.0 (or `main`"),
        ("1.2.0", "go", "hmapdev sdk install v1.2.0"),
        (None, "go", "hmapdev sdk install latest"),
        ("../x", "go", "not a full version"),
    ],
)
def test_pins_that_cannot_be_met(pin, language, advice):
    assert advice in failure(store.resolve, pin, language)


def test_parts(root):
    write_tree(root / "1.2.0", go_sdk())
    write_tree(root / "v1.9.0", go_sdk("1.9.0"))
    assert store.resolve("v1.2.0", "go").folder == root / "1.2.0"
    assert store.resolve("1.2.0", "python").folder == BUILT_IN
    assert store.resolve("1.9.0", "lua").version == "1.9.0"
    assert "with a Python part: v1.3.0, 1.2.0" in failure(store.resolve, "1.9.0", "python")
    write_tree(root / "1.2.0", PYTHON_PART)
    assert store.resolve("1.2.0", "python").folder == root / "1.2.0/sdk/python"


def test_defaults_follow_the_active_version_if_it_has_the_part(root):
    for name in ("v1.9.0", "v1.10.0", "main"):
        write_tree(root / name, go_sdk("2.0.0"))
    names = [sdk.name for sdk in store.available()]
    assert names == ["v1.10.0", "v1.9.0", "v1.3.0", "v1.2.0", "main"]
    assert store.default_pin("go") == "1.10.0"
    (root / "current").write_text("v1.9.0\r\n", "utf-8-sig")
    assert (store.default_pin("go"), store.default_pin("python")) == ("1.9.0", "1.3.0")
    changes.use("main")
    assert store.resolve(None, "go") == ("2.0.0", root / "main")


def test_a_branch_serves_the_version_that_it_declares_until_that_is_released(root):
    write_tree(root / "main", go_sdk("2.0.0"))
    write_tree(root / "v1.9.0", go_sdk("1.9.0"))
    assert store.default_pin("go") == "1.9.0"
    changes.use("main")
    assert store.resolve(store.default_pin("go"), "go") == ("2.0.0", root / "main")
    write_tree(root / "v2.0.0", go_sdk("2.0.0"))
    assert store.resolve("2.0.0", "go").folder == root / "v2.0.0"


def test_where_the_store_is(root, tmp_path, monkeypatch):
    monkeypatch.setenv("HOLOGRAM_SDK_DIR", str(tmp_path / "newer"))
    assert store.store_root() == tmp_path / "newer"
    monkeypatch.delenv("HOLOGRAM_SDK_DIR")
    assert store.store_root() == root
    monkeypatch.delenv("HOMEAGENT_SDK_DIR")
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".hologram").mkdir()
    assert store.store_root() == tmp_path / ".homeagent/hmapdev/sdk"
    for product in (".homeagent", ".hologram"):
        for tool in ("plugindev", "hmapdev"):
            (tmp_path / product / tool / "sdk").mkdir(parents=True)
            assert store.store_root() == tmp_path / product / tool / "sdk"


def test_choosing_the_built_in_version_leaves_upstream_s_view_alone(root):
    for name in ("v1.3.0", "v1.4.0"):
        write_tree(root / name, go_sdk())
    changes.use("1.3.0")
    changes.use("1.2.0")
    assert store.active().name == "v1.2.0"
    assert store.resolve(None, "go").version == "1.3.0"
    assert (root / "current").read_text() == "v1.3.0"
    assert not (root / "v1.2.0").exists()
    (root / "current").write_text("v1.4.0")
    assert store.active().name == "v1.4.0"


def test_a_later_format_is_refused(root):
    write_tree(root, {".built-in.json": '{"format": 2}'})
    assert "Upgrade hmapdev" in failure(store.active)


def test_from_the_command_line(root, tmp_path):
    source = write_tree(tmp_path / "checkout", go_sdk("1.3.0") | {".git/HEAD": "", "dist/a": ""})
    hmapdev("sdk", "install", "--from", source)
    assert sorted(os.listdir(root / "v1.3.0")) == [".origin.json", "go.mod", "meta", "sdk"]
    assert hmapdev("sdk", "current").stdout == "v1.3.0\n"
    assert hmapdev("sdk", "path").stdout == f"{root / 'v1.3.0'}\n"
    assert [line.split() for line in hmapdev("sdk", "list").stdout.splitlines()[1:]] == [
        ["*", "v1.3.0", "python,", "go,", "lua", str(source)],
        ["v1.2.0", "python,", "lua", "built", "in"],
    ]
    assert json.loads(hmapdev("sdk", "use", "1.3.0", "--json").stdout)["active"]
    hmapdev("sdk", "remove", "1.3.0")
    assert os.listdir(root) == []
    hmapdev("sdk", "install", status=2)


def test_what_cannot_be_used_or_removed():
    assert "hmapdev sdk install v1.9.0" in failure(changes.use, "1.9.0")
    assert "built in" in failure(changes.remove, "1.2.0")
    assert "not installed" in failure(changes.remove, "..")


def test_removing_a_linked_checkout_keeps_the_checkout(root, tmp_path):
    checkout = write_tree(tmp_path / "checkout", go_sdk())
    write_tree(root / "1.3.0", go_sdk())
    (root / "v1.3.0").symlink_to(checkout)
    changes.remove("1.3.0")
    assert os.listdir(root) == []
    assert (checkout / "go.mod").exists()


@pytest.mark.parametrize("top", ["", "./", "wrapped/"])
def test_from_an_archive_replaces_the_other_spelling(root, tmp_path, top):
    write_tree(root / "1.2.0", {"old": ""})
    archive = write_tree(tmp_path, {"sdk.tgz": tarball(go_sdk(), top)}) / "sdk.tgz"
    sdk = install_from(archive).sdk
    assert sdk.origin()["sha256"] == hashlib.sha256(archive.read_bytes()).hexdigest()
    assert sorted(os.listdir(root)) == ["1.2.0", "current"]
    assert sorted(os.listdir(root / "1.2.0")) == [".origin.json", "go.mod", "meta", "sdk"]


def test_a_failed_install_keeps_the_old_copy(root, tmp_path):
    source = write_tree(tmp_path / "checkout", go_sdk())
    install_from(source)
    before = snapshot(root)
    write_tree(tmp_path, {"bad.tgz": tarball(go_sdk() | {"../../x": ""}), "bare/go.mod": ""})
    assert "outside" in failure(install_from, tmp_path / "bad.tgz")
    assert "SHA-256" in failure(install_from, tmp_path / "bad.tgz", None, "0" * 64)
    assert "not an SDK" in failure(install_from, source / "meta")
    assert "does not give its version" in failure(install_from, tmp_path / "bare")
    for name in ("../up", "current", ".hidden"):
        assert "cannot be an SDK version" in failure(install_from, source, name)
    assert snapshot(root) == before


def test_links_in_a_folder(root, tmp_path):
    source = write_tree(tmp_path / "checkout", go_sdk())
    (source / "inside").symlink_to("go.mod")
    (source / "outside").symlink_to(write_tree(tmp_path, {"private": ""}) / "private")
    [warning] = install_from(source).warnings
    assert "outside" in warning
    assert (root / "v1.2.0/inside").read_text() == go_sdk()["go.mod"]
    assert not os.path.lexists(root / "v1.2.0/outside")


def test_the_next_change_clears_up_after_a_killed_one(root):
    write_tree(root / ".replaced-v1.3.0", go_sdk("1.3.0"))
    write_tree(root / ".draft-dead", {"half": ""})
    with changes.scratch_folder() as in_use:
        changes.use("1.3.0")
        assert sorted(os.listdir(root)) == [in_use.name, "current", "v1.3.0"]


def test_installs_at_once_never_mix(root, tmp_path):
    sources = [
        write_tree(tmp_path / mark, go_sdk() | {f"many/{n}": mark for n in range(300)})
        for mark in "abc"
    ]
    running = [subprocess.Popen([HMAPDEV, "sdk", "install", "--from", path]) for path in sources]
    assert [process.wait() for process in running] == [0, 0, 0]
    assert sorted(os.listdir(root)) == ["current", "v1.2.0"]
    marks = list(snapshot(root / "v1.2.0/many").values())
    assert marks == [marks[0]] * 300
