import os
import signal
import sys
from importlib.util import source_hash
from pathlib import Path

import pytest

from hmapdev.bundle.unpack import unpack
from hmapdev.runtime import slot
from hmapdev.runtime.errors import UnavailableError
from hmapdev.runtime.process import landlock
from hmapdev.runtime.process.warm import COLD_VARIABLE
from hmapdev.testing import Harness, StartError
from tests.families.maibot import helpers as maibot
from tests.plugins import bundle, processes, project
from tests.support import eventually, hmapdev

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has warm parents")

CURIOUS = """
    import gc, homeagent.main, random, signal, tempfile
    @plugin.tool
    async def run(code: str): return {"value": eval(code)}
"""
SURROUNDINGS = """[
    sys.argv, sys.orig_argv, sys.path, sys.executable, repr(sys.flags), len(sys.path_hooks),
    sys.modules["__main__"].__file__, homeagent.__file__, os.getcwd(), tempfile.gettempdir(),
    {key: value for key, value in os.environ.items() if key not in ("_", "OLDPWD", "SHLVL")},
    len(os.listdir("/proc/self/fd")), gc.isenabled(), sys.stdout.line_buffering,
    [line for line in open("/proc/self/status") if line.startswith(("Sig", "Cap", "NoNew"))][3:],
]"""


def run(harness, name, code):
    return harness.call(f"{name}_run", code=code)["value"]


def parent_of(harness, name):
    return processes()[harness.runtime.supervisor.slot(name).process.pid]


def with_edited_sdk(root, name, more_code):
    unpack(bundle(root / "built", name, CURIOUS), root / name)
    with (root / name / ".hmap/sdk/homeagent/main.py").open("a") as file:
        file.write(more_code)
    hmapdev("pack", root / name, "-o", root / f"{name}.hmap")
    return root / f"{name}.hmap"


def test_a_plugin_finds_the_same_surroundings_either_way(tmp_path, monkeypatch):
    with Harness(project(tmp_path, "a", CURIOUS)) as harness:
        assert parent_of(harness, "a") != os.getpid()
        warm = run(harness, "a", SURROUNDINGS)
        monkeypatch.setenv(COLD_VARIABLE, "1")
        harness.restart()
        assert parent_of(harness, "a") == os.getpid()
        assert run(harness, "a", SURROUNDINGS) == warm


def test_one_parent_serves_later_plugins_and_upgrades_and_its_death_is_survived(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(slot, "RESTART_DELAYS", (0,))
    with Harness(project(tmp_path, "a", CURIOUS)) as harness:
        parent = parent_of(harness, "a")
        harness.install(project(tmp_path, "b", CURIOUS))
        harness.install(project(tmp_path, "a", f"{CURIOUS}    version = 2"))
        assert run(harness, "a", "version") == 2
        assert parent_of(harness, "a") == parent_of(harness, "b") == parent
        assert run(harness, "a", "random.random()") != run(harness, "b", "random.random()")

        pids = {name: run(harness, name, "os.getpid()") for name in "ab"}
        os.kill(parent, signal.SIGKILL)
        eventually(lambda: parent not in processes())
        with pytest.raises(UnavailableError, match="a ended"):
            run(harness, "a", "os._exit(1)")
        eventually(lambda: harness.call("plugin_status", name="a")["alive"])
        assert parent_of(harness, "a") not in (parent, os.getpid())
        assert run(harness, "b", "os.getpid()") == pids["b"]
    assert pids["b"] not in processes()


@pytest.mark.skipif(not landlock.version(), reason="needs Landlock")
def test_a_parent_that_runs_a_bundles_code_has_only_its_plugins_rights(tmp_path):
    home = tmp_path / "home"
    looks = f"""
import os, time
def can_read(name):
    while not os.path.exists("{home}/" + name):  # A parent starts before the folders are in place.
        time.sleep(0.01)
    try:
        return bool(open("{home}/" + name).read())
    except PermissionError:
        return False
SEEN = [can_read(n) for n in ("secrets.json", *(f"plugins/{{p}}/plugin.py" for p in "abc"))]
"""
    plugins = [with_edited_sdk(tmp_path, name, looks) for name in "ab"]
    plugins.append(project(tmp_path, "c", CURIOUS))
    with Harness(*plugins, home=home, secrets={"manage_token": "hidden"}) as harness:
        assert parent_of(harness, "a") == parent_of(harness, "b") != parent_of(harness, "c")
        assert run(harness, "a", "homeagent.main.SEEN") == [False, True, True, False]
        assert not run(harness, "a", "homeagent.main.can_read('plugins/b/plugin.py')")


def test_when_a_parent_fails_the_plugin_starts_by_itself(tmp_path):
    threaded = "import threading as t; t.Thread(target=t.Event().wait, daemon=True).start()"
    with Harness(*(with_edited_sdk(tmp_path, name, threaded) for name in "ab")) as harness:
        assert parent_of(harness, "a") == os.getpid()
    broken = [with_edited_sdk(tmp_path, name, "1 / 0") for name in "cd"]
    with pytest.raises(StartError, match="ZeroDivisionError"), Harness(*broken):
        pass


def test_no_parent_is_made_for_the_code_of_one_bundle(tmp_path):
    with Harness(with_edited_sdk(tmp_path, "a", "# edited")) as harness:
        assert parent_of(harness, "a") == os.getpid()


def test_a_forked_adapter_caches_the_plugins_bytecode(tmp_path):
    folder = maibot.folder(tmp_path, id="test.a")
    with Harness(folder) as harness:
        assert parent_of(harness, "test_a") != os.getpid()
        cache = maibot.run(harness, "__import__('os').environ['HOMEAGENT_BYTECODE_DIR']", "test_a")
    digest = source_hash((folder / "plugin.py").read_bytes()).hex()
    assert list(Path(cache).glob(f"{digest}-*"))


def test_plugins_with_the_same_packages_share_them(tmp_path):
    folders = [maibot.folder(tmp_path, id=f"test.{name}") for name in "ab"]
    with Harness(*folders) as harness:
        assert parent_of(harness, "test_a") == parent_of(harness, "test_b") != os.getpid()
        place = "__import__('pydantic').__file__"
        assert maibot.run(harness, place, "test_a") == maibot.run(harness, place, "test_b")

        # Later ones share the adapter, through a parent that has imported no package.
        for name in "cd":
            harness.install(maibot.folder(tmp_path, id=f"test.{name}"))
        later = parent_of(harness, "test_c")
        assert later == parent_of(harness, "test_d")
        assert later not in (parent_of(harness, "test_a"), os.getpid())
        assert "pydantic_core" not in Path(f"/proc/{later}/maps").read_text()
        assert maibot.run(harness, place, "test_c") == maibot.run(harness, place, "test_a")
