"""Which versions are chosen, what is refused, and that each hint works when it is followed."""

import json
import os
import random
import re
import shlex
import socket
import subprocess
import threading
from http.server import SimpleHTTPRequestHandler

import pytest

from hmapdev.build import pipeline
from hmapdev.build.dependencies.environments import Environment, marker_for
from hmapdev.build.targets import ALL
from tests.build.dependencies.bundles import locked
from tests.build.dependencies.wheels import NATIVE, write_sdist, write_wheel
from tests.build.projects import build, build_one, problems
from tests.bundle.helpers import contents
from tests.support import HMAPDEV, PATIENCE, hmapdev, write_tree

pytestmark = pytest.mark.usefixtures("wheels")

LINUX, MAC = f"py3-none-{NATIVE['linux/amd64']}", f"py3-none-{NATIVE['darwin/arm64']}"


def follow_command(hint, root):
    hmapdev(*shlex.split(re.findall(r"`hmapdev ([^`]*)`", hint)[-1]), cwd=root)


def follow_setting(hint, root):
    setting = json.loads("{" + re.search(r'"exclude_dependencies": \[.*?\]', hint)[0] + "}")
    (root / "plg.json").write_text(
        json.dumps(json.loads((root / "plg.json").read_text()) | setting)
    )


def test_a_marker_holds_exactly_where_it_should():
    chance = random.Random(2)
    among = [Environment(platform, minor) for platform in ALL for minor in (10, 13)]
    for _ in range(30):
        chosen = chance.sample(among, chance.randint(1, len(among)))
        assert {e for e in among if e.matches(marker_for(chosen, among))} == set(chosen)


@pytest.mark.parametrize("has_source", [False, True])
def test_a_target_without_the_newest_wheel_gets_an_older_one(wheels, needing, has_source):
    for tag in (LINUX, MAC):
        write_wheel(wheels, "a", "1.0", tag=tag)
    newest = write_wheel(wheels, "a", "2.0", tag=LINUX)
    write_wheel(wheels, "a", "2.0", tag="py3-none-macosx_14_0_arm64")
    if has_source:
        write_sdist(wheels, newest)
    build(root := needing("a"), "linux/amd64")
    bundles = build(root, "linux/amd64", "darwin/arm64", frozen=True).values()
    versions = [contents(bundle)[".hmap/lib/a/__init__.py"][:15] for bundle in bundles]
    assert versions == [b"VERSION = '2.0'", b"VERSION = '1.0'"]
    write_wheel(wheels, "a", "1.5", tag=MAC)
    write_wheel(wheels, "b")
    assert hmapdev("add", "b", cwd=root).stdout == "+ b 1.0\n"


def test_a_conflict_on_another_system_blocks_only_that_one(wheels, needing):
    others = "Requires-Dist: absent; sys_platform != 'linux'"
    write_wheel(wheels, "a", headers=[others])
    build(root := needing("a"), "linux/arm64")
    assert (
        "no packages for darwin/arm64" in problems(root, "darwin/arm64", frozen=True)["lock-stale"]
    )
    assert "absent" in problems(root, "darwin/arm64")["dependency"]


@pytest.mark.parametrize("tag", ["cp320-cp320-manylinux_2_17_x86_64", MAC])
def test_an_extra_index_without_a_wheel_is_named(tmp_path, needing, index, monkeypatch, tag):
    write_wheel(tmp_path / "extra/a", "a", tag=tag)
    write_wheel(tmp_path / "main/a", "a", "9.0")
    monkeypatch.setenv("PIP_INDEX_URL", f"{index}/main")
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"{index}/extra")
    error = problems(root := needing("a"), "linux/amd64")["dependency"]
    assert "has no wheel for linux/amd64" in error
    follow_command(error, root)
    assert (problems(root, "linux/amd64"), locked(root)) == ({}, {"a": "9.0"})


def test_targets_that_an_extra_index_lacks_get_the_same_versions(
    tmp_path, needing, index, monkeypatch
):
    for name in "ab":
        write_wheel(tmp_path / "extra" / name, name, "2.0", tag=LINUX)
        for version in ("1.0", "2.0", "3.0"):
            write_wheel(tmp_path / "main" / name, name, version, tag=MAC)
    monkeypatch.setenv("PIP_INDEX_URL", f"{index}/main")
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"{index}/extra")
    assert (
        hmapdev("add", "a", "b", cwd=needing(targets="darwin/arm64")).stdout == "+ a 2.0\n+ b 2.0\n"
    )


def test_a_local_build_for_another_python_does_not_hide_the_release(wheels, needing):
    write_wheel(wheels, "a", "1.0+cpu", tag=f"cp311-cp311-{NATIVE['linux/amd64']}")
    write_wheel(wheels, "a", "1.0")
    build(root := needing("a", python="3.12"), "linux/amd64")
    assert locked(root) == {"a": "1.0"}


def test_rival_packages_name_who_asks_for_the_indirect_one(wheels, needing):
    for name in ("cv", "cv_headless"):
        write_wheel(wheels, name, files={"cv2.py": name})
    write_wheel(wheels, "ocr", headers=["Requires-Dist: cv"])
    error = problems(root := needing("ocr", "cv-headless"))["dependency"]
    assert "cv is asked for by ocr" in error
    follow_setting(error, root)
    assert contents(build_one(root))[".hmap/lib/cv2.py"] == b"cv_headless"
    direct = problems(needing("cv", "cv-headless"))["dependency"]
    follow_command(direct, root)
    assert problems(root) == {}


def test_only_uvs_settings_for_indexes_apply(tmp_path, wheels, needing, monkeypatch):
    write_wheel(tmp_path / "near", "a", headers=["Requires-Dist: b"])
    for version in ("1.0", "2.0"):
        write_wheel(wheels, "b", version)
    settings = """find-links = ["near"]\noverride-dependencies = ["b; os_name == 'never'"]
        constraint-dependencies = ["b<2"]\n[pip]\nresolution = "lowest"\ncompile-bytecode = true"""
    write_tree(tmp_path, {"uv.toml": settings})
    monkeypatch.delenv("UV_NO_CONFIG")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("UV_COMPILE_BYTECODE", "1")
    monkeypatch.setenv("UV_NO_INSTALLER_METADATA", "1")
    root = needing("a")
    write_tree(root, {"pyproject.toml": '[project]\nname = "x"'})
    assert b"2.0" in contents(build_one(root))[".hmap/lib/b/__init__.py"]
    write_sdist(wheels, write_wheel(tmp_path, "native", tag=LINUX))
    assert "pure Python" in problems(needing("native"), "linux/amd64")["dependency"]


def test_a_lock_that_lacks_a_needed_package_is_refused(wheels, needing):
    write_wheel(wheels, "a", headers=["Requires-Dist: b"])
    write_wheel(wheels, "b")
    build(root := needing("a"))
    lock = json.loads((root / "plg.lock").read_text())
    (root / "plg.lock").write_text(json.dumps(lock | {"packages": lock["packages"][:1]}))
    error = problems(root, frozen=True)["dependency"]
    assert "lacks b, which a needs" in error
    follow_command(error, root)
    assert problems(root, frozen=True) == {}


@pytest.fixture
def huge_index(wheels, monkeypatch, web_server):
    """Has two wheels of 2 GiB and two of 60 MiB, whose downloads never get anywhere."""
    sizes = {"huge": 2 << 30, "pandas": 2 << 30, "numpy": 60 << 20, "scipy": 60 << 20}
    done = threading.Event()

    class Index(SimpleHTTPRequestHandler):
        lists_sizes = True

        def do_GET(self):
            name = re.match(r"/(\w+)", self.path)[1]
            file = {"filename": f"{name}-1.0-py3-none-any.whl", "core-metadata": True}
            file |= {"url": f"/{file['filename']}", "hashes": {"sha256": "0" * 64}}
            file |= {"size": sizes.get(name)} if self.lists_sizes else {}
            body = json.dumps({"files": [file] if name in sizes else []})
            if self.path.endswith(".metadata"):
                body = f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n"
            is_wheel = self.path.endswith(".whl")
            self.send_response(200)
            self.send_header("Content-Type", "application/vnd.pypi.simple.v1+json")
            self.send_header("Content-Length", sizes[name] if is_wheel else len(body))
            self.end_headers()
            done.wait() if is_wheel else self.wfile.write(body.encode())

    monkeypatch.delenv("PIP_NO_INDEX")
    monkeypatch.setenv("PIP_INDEX_URL", web_server(Index))
    yield Index
    done.set()


@pytest.mark.parametrize("lists_sizes", [True, False])
def test_a_hopeless_set_is_refused_before_it_is_downloaded(
    wheels, needing, huge_index, lists_sizes
):
    huge_index.lists_sizes = lists_sizes
    write_wheel(wheels, "a", headers=["Requires-Dist: huge"])
    error = problems(needing("a"), action=pipeline.check)["dependency"]
    assert "huge: 2,048.0 MiB, needed by a" in error
    assert problems(needing("a", exclude_dependencies=["Huge"])) == {}


def test_a_direct_dependency_cannot_be_excluded(wheels, needing):
    write_wheel(wheels, "a")
    error = problems(root := needing("a", exclude_dependencies=["a"]))["dependency"]
    follow_command(error, root)
    assert problems(root) == {}


def chat_plugin(root, code, *optional):
    listed = [{"name": name, "required": False} for name in optional]
    manifest = {"name": "demo", "version": "1.0.0", "entry": "main.py", "dependencies": listed}
    return write_tree(root / "demo", {"plugin.json": json.dumps(manifest), "main.py": code})


def test_what_the_host_has_or_the_manifest_lists_is_vendored_though_guarded(tmp_path, wheels):
    for name in ("aiohttp", "jieba", "lxml"):
        write_wheel(wheels, name)
    write_sdist(wheels, write_wheel(tmp_path, "psutil", tag=LINUX))
    code = "try:\n    from . import inner\n    import lxml\nexcept ImportError:\n    pass"
    root = chat_plugin(tmp_path, code, "jieba", "pandas", "psutil", "unheard_of")
    write_tree(root, {"inner.py": "import aiohttp", "script.py": "import websockets"})
    for frozen in (False, True):
        said = hmapdev("build", root, *(["--frozen"] if frozen else [])).stderr
        left_out = re.findall(r"the optional \w+ (\w+) is left out", said)
        assert sorted(left_out) == ["pandas", "psutil", "unheard_of"]
    assert locked(root) == {"aiohttp": "1.0", "jieba": "1.0"}


def test_the_author_chooses_which_optional_package_gives_way(tmp_path, huge_index):
    root = chat_plugin(tmp_path, "", "numpy", "pandas", "scipy")
    error = problems(root, action=pipeline.check)["dependency"]
    assert "pandas: 2,048.0 MiB" in error
    assert '"exclude_dependencies"' in error
    write_tree(root, {"plg.json": '{"exclude_dependencies": ["pandas"]}'})
    assert hmapdev("update", cwd=root).stdout == "+ numpy 1.0\n+ scipy 1.0\n"


def test_an_optional_package_is_asked_for_again_once_an_index_answers(tmp_path, index, monkeypatch):
    write_wheel(tmp_path / "main/jieba", "jieba")
    monkeypatch.setenv("PIP_INDEX_URL", f"{index}/main")
    root = chat_plugin(tmp_path, "", "jieba")
    assert set(problems(root, offline=True)) == {"dependency-optional"}
    assert "lacks the optional" in problems(root, frozen=True)["lock-stale"]
    assert (problems(root), locked(root)) == ({}, {"jieba": "1.0"})


@pytest.mark.parametrize("is_locked", [False, True])
def test_uv_ends_with_a_build_that_is_stopped(needing, wheels, tmp_path, is_locked):
    wheel = write_wheel(wheels, "alpha")
    root = needing("alpha")
    if is_locked:
        hmapdev("build", root)
    wheel.unlink()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(PATIENCE)
        env = os.environ | {
            "PIP_NO_INDEX": "0",
            "PIP_INDEX_URL": f"http://127.0.0.1:{silent.getsockname()[1]}",
            "UV_CACHE_DIR": str(tmp_path / "empty"),
            "UV_HTTP_TIMEOUT": "600",
            "HMAPDEV_CACHE_DIR": str(tmp_path / "also empty"),
        }
        with subprocess.Popen([HMAPDEV, "build", root], env=env) as running:
            with silent.accept()[0] as request:
                request.settimeout(PATIENCE)
                running.terminate()
                while request.recv(4096):
                    pass
            assert running.wait(PATIENCE) == 130
