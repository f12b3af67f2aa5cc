"""The launcher, run as the kernel runs it: no variable of ours, and the host's `python3`."""

import json
import os
import subprocess
import sys

import pytest

from hmapdev.bundle.unpack import unpack
from tests.build.projects import build_one, make_project
from tests.pythons import python_3
from tests.support import hmapdev, write_tree

PROBE = """
import sys
def main():
    exec(sys.stdin.read(), {"sys": sys, "__name__": "probe"})
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return build_one(make_project(tmp_path_factory.mktemp("launch")))


@pytest.fixture
def folder(built, tmp_path):
    """An installed plugin with a package, whose process runs the code that it is given."""
    root = tmp_path / "插件 one"
    unpack(built, root)
    files = {".hmap/sdk/probe.py": PROBE, ".hmap/lib/tool.py": "import sys\nprint(sys.argv[1:])"}
    return write_tree(root, files)


def launch(folder, code, *, needs=(), **variables):
    record = folder / ".hmap/launch.json"
    record.write_text(json.dumps(json.loads(record.read_text()) | dict(needs)))
    command = [sys.executable, "-I", "-S", folder / ".hmap/sdk/launch.py", "probe"]
    environment = {"PATH": os.pathsep.join([os.path.dirname(sys.executable), os.defpath])}
    return subprocess.run(
        command, input=code, cwd=folder, env=environment | variables, capture_output=True, text=True
    )


def child(folder, *arguments, program="sys.executable", **options):
    call = f"subprocess.run([{program}, *{arguments!r}], **{options!r})"
    leak = str(write_tree(folder.parent / "host", {"leaked.py": ""}))
    return launch(folder, f"import subprocess\nexit({call}.returncode)", PYTHONPATH=leak)


@pytest.mark.parametrize(
    ("arguments", "printed"),
    [
        (["-m", "tool", "-u", "a b"], "['-u', 'a b']"),
        (["-umtool", "--x"], "['--x']"),
        (["-W", "error", "-I", "-c", "import tool", "-m"], "['-m']"),
        (["-O", "-c", "print(__debug__, __name__)"], "False __main__"),
        (["--", ".hmap/lib/tool.py", "1"], "['1']"),
        (["-V"], f"Python {sys.version.split()[0]}"),
    ],
)
def test_a_child_interpreter_takes_pythons_command_line(folder, arguments, printed):
    done = child(folder, *arguments)
    assert (done.stdout.strip(), done.returncode) == (printed, 0), done.stderr


@pytest.mark.parametrize(
    "how",
    [
        {},
        {"program": "'python3'"},
        {"env": {"PATH": f".hmap/bin:{os.path.dirname(sys.executable)}"}},
    ],
)
def test_a_child_has_the_bundles_packages_and_not_the_hosts(folder, how):
    code = "from importlib.util import find_spec as f\n"
    code += "print([bool(f(name)) for name in ('tool', 'pytest', 'leaked')])\nexit(7)"
    done = child(folder, "-", input=code.encode(), **how)
    assert (done.stdout, done.returncode) == ("[True, False, False]\n", 7), done.stderr


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_multiprocessing_finds_the_packages(folder, method):
    write_tree(folder, {".hmap/lib/work.py": "def double(n):\n    return 2 * n"})
    code = "import multiprocessing, work\n"
    code += f"with multiprocessing.get_context({method!r}).Pool(1) as pool:\n"
    code += "    print(pool.map(work.double, [21]))"
    assert launch(folder, code).stdout == "[42]\n"


def test_pth_files_run_once(folder):
    files = {"a.pth": "inner\nimport sys; print('ran')\n", "inner/deep.py": "print('deep')"}
    write_tree(folder / ".hmap/lib", files)
    assert launch(folder, "import deep").stdout == "ran\ndeep\n"


def test_damaged_bytecode_costs_only_time(folder):
    write_tree(folder, {".hmap/lib/answer.py": "print('one hundred')"})
    launch(folder, "import answer")
    cached = (folder / ".hmap/__pycache__").iterdir()
    (path,) = [path for path in cached if b"one hundred" in path.read_bytes()]
    path.write_bytes(path.read_bytes().replace(b"one hundred", b"nne hundred"))
    assert launch(folder, "import answer").stdout == "one hundred\n"
    assert b"one hundred" in path.read_bytes()


def test_a_python_that_only_fails_is_passed_over(folder, tmp_path):
    shim = write_tree(tmp_path / "shims", {"python3.10": "#!/bin/sh\nexit 127"}) / "python3.10"
    shim.chmod(0o755)
    needs, code = {"python": ["3.10"]}, "print(sys.version_info[1])"
    refused = launch(folder, code, needs=needs, PATH=str(shim.parent))
    assert (refused.returncode, "no working python3.10 on PATH" in refused.stderr) == (1, True)
    (tmp_path / "python3.10").symlink_to(python_3(10))
    assert launch(folder, code, needs=needs, PATH=f"{shim.parent}:{tmp_path}").stdout == "10\n"


def test_a_system_that_is_too_old_is_named(folder):
    done = launch(folder, "", needs={"glibc": "9.1", "macos": "99.0"})
    assert done.returncode == 1
    assert "or later, and this is" in done.stderr


def test_a_c_library_other_than_glibc_is_named(folder):
    # On musl, this name is unknown to `confstr`.
    code = "import os, launch\nos.confstr = lambda name: int(name)\nsys.platform = 'linux'\n"
    assert "musl" in launch(folder, code + "launch.require_system('2.17', '')").stderr


def test_a_spawned_worker_finds_a_chat_plugins_modules(tmp_path):
    code = """
import multiprocessing
from core.plugin_base import segments

def double(n):
    return 2 * n

async def handle(command, args, event, context):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return segments(str(pool.apply_async(double, [21]).get()))
"""
    commands = [{"name": "go", "triggers": ["go"], "help": "Go."}]
    manifest = json.dumps({"name": "demo", "version": "1.0.0", "commands": commands})
    root = write_tree(tmp_path / "demo", {"plugin.json": manifest, "main.py": code})
    assert hmapdev("say", root, "/go").stdout == "42\n"
