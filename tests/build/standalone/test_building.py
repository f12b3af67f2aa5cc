"""Locking, fetching and assembling an interpreter, from a channel on loopback."""

import json
import shutil
import subprocess
import sys

import pytest
import yaml

from hmapdev.base.platforms import host_platform
from hmapdev.build import pipeline
from hmapdev.build.targets import ALL
from hmapdev.bundle.needs import unmet_by_kernel
from hmapdev.bundle.reader import open_bundle
from tests.build.projects import build, build_one, make_project, plugin_code, problems
from tests.build.standalone.conftest import MACH_O, SUBDIRS
from tests.bundle.helpers import contents
from tests.loopback import free_address
from tests.support import hmapdev, output_of, write_tree

TARGETS = tuple(map(str, ALL))


@pytest.fixture
def root(tmp_path, channel):
    return make_project(tmp_path / "插件 one", python="3.12", standalone=True)


def carried(bundle, target="linux/amd64"):
    prefix = f".hmap/python-{target.replace('/', '-')}/"
    found = contents(bundle).items()
    return {name.removeprefix(prefix): data for name, data in found if name.startswith(prefix)}


def edit(root, **keys):
    manifest = json.loads((root / "plg.json").read_bytes())
    write_tree(root, {"plg.json": json.dumps(manifest | keys)})


def test_each_target_gets_its_own_python_with_only_what_that_loads(root):
    bundles = build(root, "all")
    for target, subdir in zip(TARGETS, SUBDIRS, strict=True):
        files, is_linux = carried(bundles[target], target), target.startswith("linux")
        assert files["bin/python3"] == MACH_O + f"{subdir} 3.12.1 h0_0_cpython".encode()
        assert {name for name in files if not name.startswith("licenses/")} == {
            *("bin/python3", "lib/python3.12/os.py", "lib/python3.12/lib-dynload/_ssl.so"),
            *("lib/libssl.so.3", "lib/libcrypto.so.3", "share/zoneinfo/Asia/Shanghai"),
            *(("lib/libgcc_s.so.1", "lib/libstdc++.so.6") if is_linux else ()),
        }
        assert files["licenses/openssl/LICENSE"] == files["licenses/python/LICENSE"] == b"Free."
        assert b"openssl 3.5.0 (0): MIT" in files["licenses/standalone.txt"]
        with open_bundle(bundles[target]) as bundle:
            floors = ("2.26", "") if is_linux else ("", "11.0")
            assert bundle.needs == ((target,), (), *floors)


def test_the_lock_settles_the_bytes_and_then_no_channel_is_needed(root, channel, tmp_path):
    build(root, "linux/amd64")
    lock = (root / "plg.lock").read_text()
    assert "127.0.0.1" not in lock
    assert "tk-8.6" not in lock
    first = {target: path.read_bytes() for target, path in build(root, "all", frozen=True).items()}
    channel.add_python("linux-64", "3.12.2")
    shutil.rmtree(tmp_path / "cache")
    elsewhere = shutil.copytree(root, tmp_path / "clone", ignore=lambda *_: ["build", "dist"])
    assert {target: path.read_bytes() for target, path in build(elsewhere, "all").items()} == first

    channel.asked.clear()
    for cached in tmp_path.glob("cache/interpreters/*/files/bin/python3"):
        cached.write_text("damaged")
    again = build(root, "all", offline=True)
    assert {target: path.read_bytes() for target, path in again.items()} == first
    assert not channel.asked
    assert (root / "plg.lock").read_text() == lock


def test_only_update_moves_the_lock(root, channel):
    build(root, "linux/amd64")
    for subdir in SUBDIRS:
        channel.add_openssl(subdir, "3.5.1")
        channel.add_python(subdir, "3.12.2")
    edit(root, exclude_dependencies=["scipy"])
    assert b"3.12.1" in carried(build_one(root, "linux/amd64"))["bin/python3"]
    done = hmapdev("update", "python", cwd=root)
    assert "~ python 3.12.1 -> 3.12.2" in done.stdout
    assert "~ python's openssl 3.5.0 -> 3.5.1" in done.stdout
    assert b"3.5.1" in carried(build_one(root, "linux/amd64", frozen=True))["lib/libssl.so.3"]


def test_the_newest_listed_python_is_carried_in_its_usual_and_smallest_build(root, channel):
    channel.add("linux-64", "icu", "78", {})
    channel.add("linux-64", "libsqlite", "3.51", {})
    channel.add("linux-64", "libsqlite", "3.52", {}, ["icu"])
    channel.add_python("linux-64", "3.13.1", "h0_100_cp313", ["libsqlite"])
    for unfit in ("h0_0_cp313t", "h0_0_debug_cp313", "0_73_pypy"):
        channel.add_python("linux-64", "3.13.2", unfit)
    build(root, "linux/amd64")
    edit(root, python=["3.13", "3.12"])
    assert carried(build_one(root, "linux/amd64"))["bin/python3"].endswith(b"h0_100_cp313")
    assert "icu" not in (root / "plg.lock").read_text()
    assert "has no Python 3.13 for darwin/arm64" in problems(root, "darwin/arm64")["dependency"]


def test_a_package_that_differs_from_the_lock_is_refused(root, channel):
    build(root, "linux/amd64")
    (channel.root / "osx-64/openssl-3.5.0-0.tar.bz2").write_bytes(b"other")
    assert "has the SHA-256" in problems(root, "darwin/amd64")["dependency"]
    assert not (root / "dist/demo_darwin_amd64.hmap").exists()


def test_a_package_with_a_name_that_leads_outside_is_refused(root, channel):
    files = {"share/zoneinfo/../../../../outside": b"", "share/zoneinfo/UTC": "Zulu"}
    channel.add("noarch", "tzdata", "2026b", files)
    assert "cannot unpack noarch/tzdata-2026b" in problems(root, "linux/amd64")["dependency"]


def test_each_obstacle_is_named(root, channel, monkeypatch):
    assert "build --standalone" in problems(root, frozen=True)["lock-stale"]
    assert "without --offline" in problems(root, offline=True)["dependency"]
    assert set(problems(root, action=pipeline.check)) == {"lock-stale"}
    assert not (root / "plg.lock").exists()
    for address in (f"http://me:hunter2@{free_address()}/x", "mirror.example/conda-forge"):
        with monkeypatch.context() as patch:
            patch.setenv("HMAPDEV_CONDA_CHANNEL", address)
            error = problems(root)["dependency"]
        assert "HMAPDEV_CONDA_CHANNEL" in error
        assert "hunter2" not in error
    build(root, "linux/amd64")
    assert "is not in the cache" in problems(root, "darwin/arm64", offline=True)["dependency"]
    monkeypatch.setitem(sys.modules, "rattler", None)
    monkeypatch.delitem(sys.modules, "hmapdev.build.standalone.channel")
    assert "`standalone` extra" in problems(root, "darwin/arm64")["dependency"]
    assert problems(root, "linux/amd64") == {}


@pytest.mark.parametrize(
    ("module", "code"), [("tkinter", "standalone-module"), ("imghdr", "python-version")]
)
def test_code_that_the_carried_python_cannot_run_is_refused(root, channel, module, code):
    channel.add_python("linux-64", "3.13.1")
    edit(root, python="3.13")
    build(root, "linux/amd64")
    edit(root, python=None)
    write_tree(root, {"plugin.py": plugin_code(imports=module)})
    done = hmapdev("build", root, "--target", "linux/amd64", "--json", status=1)
    assert code in [each["code"] for each in json.loads(done.stdout)["problems"]]
    edit(root, ignore_checks=[f"{code}:{module}"])
    assert code not in problems(root, "linux/amd64")


def test_the_option_overrules_the_key_and_spares_lua(root, channel, tmp_path):
    assert not carried(build_one(root, "linux/amd64", standalone=False))
    lua = write_tree(tmp_path / "moon", {"main.lua": "return {}"})
    write_tree(lua, {"plg.json": '{"name": "moon", "version": "1", "entry": "main.lua"}'})
    assert build_one(lua).read_bytes() == build_one(lua, standalone=True).read_bytes()
    assert not channel.asked

    edit(root, standalone=False)
    done = hmapdev("build", root, "--standalone", "--bundle", "--target", "all")
    assert "needs glibc 2.26 or later; macOS 11.0 or later" in done.stdout
    assert all(carried(root / "dist/demo_bundle.hmap", target) for target in TARGETS)
    summary = hmapdev("inspect", root / "dist/demo_bundle.hmap").stdout
    assert "  Python 3.12\n" in summary


def test_the_workflow_installs_the_extra_once_the_lock_has_a_python(channel, tmp_path):
    hmapdev("init", "demo", cwd=tmp_path)
    workflow = yaml.safe_load((tmp_path / "demo/.github/workflows/build.yml").read_bytes())
    checkout, *steps = workflow["jobs"]["build"]["steps"]
    assert checkout["with"] == {"lfs": True, "submodules": "recursive"}
    (step,) = (step for step in steps if "standalone" in step.get("name", ""))
    command = ("bash", "-ec", f'python() {{ echo "$@"; }}\n{step["run"]}')
    assert output_of(*command, cwd=tmp_path / "demo") == ""
    build(tmp_path / "demo", standalone=True, pythons=["3.12"])
    assert output_of(*command, cwd=tmp_path / "demo") == "-m pip install hmapdev[standalone]\n"


def test_an_install_from_source_uses_the_mirror(channel, tmp_path):
    channel.add_python(SUBDIRS[ALL.index(host_platform())], f"3.{sys.version_info[1]}.0")
    root = make_project(tmp_path / "demo", standalone=True)
    hmapdev("install", root, "--home", tmp_path / "home")
    assert list(tmp_path.glob("home/packages/*/python-*/bin/python3"))


def test_every_refusal_for_the_lack_of_a_python_names_the_option(tmp_path):
    root, home = (
        make_project(tmp_path / "demo", {"a.py": "new syntax"}, python="3.20"),
        tmp_path / "home",
    )
    bundle = build_one(root)
    hmapdev("publish", bundle, "--to", tmp_path / "index")
    hmapdev("index", "add", tmp_path / "index", "--home", home)
    for plugin in (bundle, "demo"):
        assert "--standalone" in hmapdev("install", plugin, "--home", home, status=1).stderr
    with open_bundle(bundle) as opened:
        assert "--standalone" in unmet_by_kernel(opened.needs, "it", None, "3.11").hint
    for script in ("plugin.bin", ".hmap/bin/python"):
        for variables in ({}, {"HOMEAGENT_PYTHON": sys.executable}):
            variables["PATH"] = str(tmp_path)
            done = subprocess.run([root / "build" / script], env=variables, capture_output=True)
            assert done.returncode
            assert b"--standalone" in done.stderr
