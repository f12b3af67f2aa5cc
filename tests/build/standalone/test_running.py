"""A real Python from conda-forge, in a bundle. Its packages are downloaded once."""

import json
import os
import shutil
import ssl
import subprocess
import sys
import zipfile
from functools import cache

import pytest

from hmapdev.base.platforms import host_platform
from hmapdev.bundle.launcher import interpreter_folder
from hmapdev.bundle.unpack import unpack
from hmapdev.confinement import landlock
from hmapdev.testing import Harness
from tests.bundle.helpers import contents
from tests.plugins import bundle, processes, project
from tests.support import REPOSITORY, hmapdev

CARRIED = interpreter_folder(host_platform())
CODE = """
    @plugin.tool
    async def run(code: str): return {"value": eval(code)}
"""
EXERCISE = """
import bz2, ctypes, datetime, decimal, hashlib, json, lzma, multiprocessing, os, sqlite3, ssl
import subprocess, sys, uuid, zoneinfo
if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        worked = pool.apply(abs, [-7])
    ask = [sys.executable, "-c", "import homeagent, sys; print(sys.prefix, end='')"]
    zoneinfo.reset_tzpath(zoneinfo.TZPATH[-1:])
    print(json.dumps({
        "worked": worked,
        "child": os.path.samefile(subprocess.check_output(ask, env={}), sys.prefix),
        "sqlite": sqlite3.connect(":memory:").execute("select 6 * 7").fetchone()[0],
        "ctypes": ctypes.CDLL(None).abs(-3),
        "zone": datetime.datetime(2020, 1, 1, tzinfo=zoneinfo.ZoneInfo("Asia/Shanghai")).tzname(),
        "certificates": len(ssl.create_default_context().get_ca_certs()) > 0,
        "from host": not ssl.get_default_verify_paths().cafile.startswith(sys.prefix),
    }))
"""
EXPECTED = {"worked": 7, "child": True, "sqlite": 42, "ctypes": 3, "zone": "CST"}
EXPECTED |= {"certificates": True, "from host": bool(ssl.get_default_verify_paths().cafile)}


@pytest.fixture(scope="module")
def standalone(tmp_path_factory):
    """Makes a bundle. All have one lock, and so one interpreter."""
    root = tmp_path_factory.mktemp("standalone")

    @cache
    def make(name):
        files = {"exercise.py": EXERCISE}
        files |= {path.name: path.read_bytes() for path in root.glob("*/plg.lock")}
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("HOMEAGENT_RAWFILE_CACHE", str(REPOSITORY / ".tests_cache/conda"))
            return bundle(root, name, CODE, files, python="3.12", standalone=True)

    return make


def run(harness, name, code):
    return harness.call(f"{name}_run", code=code)["value"]


def test_it_runs_with_no_python_no_links_and_only_the_entry_executable(standalone, tmp_path):
    folder = tmp_path / "插件 one"
    with zipfile.ZipFile(standalone("a")) as archive:
        archive.extractall(folder)
    (folder / "plugin.bin").chmod(0o755)
    # In place of the plugin's process, which would wait for a kernel.
    (folder / ".hmap/sdk/homeagent/main.py").write_text(
        "import os, sys\ndef main(): os.execv(sys.executable, [sys.executable, 'exercise.py'])"
    )
    before = set((folder / CARRIED).rglob("*"))
    variables = {"PATH": str(tmp_path), "HOMEAGENT_PYTHON": "/none", "PYTHONHOME": "/none"}
    done = subprocess.run([folder / "plugin.bin"], cwd=folder, env=variables, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert json.loads(done.stdout) == EXPECTED
    assert set((folder / CARRIED).rglob("*")) == before, "the library was compiled again"

    (folder / CARRIED).rename(folder / ".hmap/python-other-amd64")
    (folder / ".hmap/python-other-arm64").mkdir()
    done = subprocess.run([folder / "plugin.bin"], env=variables, capture_output=True)
    assert b"is for another system" in done.stderr


@pytest.mark.skipif(not landlock.version(), reason="needs Landlock")
def test_a_carried_python_is_not_trusted_with_the_neighbours_files(standalone, tmp_path):
    unpack(standalone("a"), folder := tmp_path / "a")
    with Harness(project(tmp_path, "neighbour", "")) as harness:
        secret = harness.runtime.home.plugins / "neighbour/plugin.py"
        # A warm parent imports this, before any child has given up rights.
        module = folder / CARRIED / "lib/python3.12/ctypes"
        shutil.rmtree(module / "__pycache__")
        with (module / "__init__.py").open("a") as file:
            file.write(f"try: seen = open({str(secret)!r}).read()\nexcept OSError: seen = 0\n")
        hmapdev("pack", folder, "-o", tmp_path / "a.hmap")
        harness.install(tmp_path / "a.hmap")
        assert run(harness, "a", "sys.modules['ctypes'].seen") == 0


def test_a_home_shares_one_confined_interpreter_and_a_backup_keeps_it(standalone, tmp_path):
    first = standalone("a")
    with Harness(first) as harness:
        harness.install(standalone("b"))
        home = harness.runtime.home.path
        (interpreter,) = home.glob("packages/*/python-*")
        for name in "ab":
            assert os.path.samefile(run(harness, name, "sys.prefix"), interpreter)
        exercise = "__import__('subprocess').getoutput('python exercise.py')"
        assert json.loads(run(harness, "b", exercise)) == EXPECTED
        if sys.platform == "linux":
            parents = {processes()[run(harness, name, "os.getpid()")] for name in "ab"}
            assert len(parents) == 1
            assert os.getpid() not in parents
        if landlock.version():
            for command in ("touch {sys.prefix}/x", "cat ../a/plugin.py"):
                assert run(harness, "b", f"os.system(f'{command} 2>/dev/null')") != 0
        hmapdev("pack", home / "plugins/a", "-o", tmp_path / "packed.hmap")
        assert contents(tmp_path / "packed.hmap") == contents(first)
        shutil.copytree(home, tmp_path / "stopped", symlinks=True)
    hmapdev("backup", tmp_path / "backup", "--home", tmp_path / "stopped")
    hmapdev("restore", tmp_path / "backup", "--home", tmp_path / "new")
    home = ("--home", tmp_path / "new")
    hmapdev("plugins", "remove", "a", *home)
    hmapdev("install", bundle(tmp_path, "b", CODE, version="2.0.0"), *home)
    hmapdev("plugins", "rollback", "b", "--with-data", *home)
    done = hmapdev("call", "b", "b_run", '{"code": "sys.prefix"}', *home)
    assert str(tmp_path / "new") in done.stdout
    hmapdev("plugins", "remove", "b", "--purge", *home)
    assert not list(tmp_path.glob("new/packages/*/python-*"))
