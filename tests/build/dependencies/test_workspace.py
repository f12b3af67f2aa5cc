"""An author's own tools: pytest, and the type checkers of editors."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.build.dependencies.wheels import NATIVE, write_wheel
from tests.build.projects import make_project
from tests.support import hmapdev, run_pytest, write_tree

pytestmark = pytest.mark.usefixtures("wheels")

FEEDS = """
import httpx
try:
    import aiohttp
except ImportError:
    aiohttp = None
"""
TEST_FEEDS = """
import aiohttp, feeds, pytest

def test_imports(version):
    import httpx
    assert feeds.httpx is httpx and httpx.VERSION == version
    assert feeds.aiohttp is None
"""
CONFTEST = """
import pytest, httpx

@pytest.fixture
def version():
    assert httpx.VERSION == "{}"
    return httpx.VERSION
"""


def test_pytest_imports_each_projects_modules_and_exactly_its_packages(tmp_path, wheels):
    for version in ("1.0", "2.0"):
        write_wheel(wheels, "httpx", version)
        files = {"feeds.py": FEEDS, "tests/test_feeds.py": TEST_FEEDS}
        files["tests/conftest.py"] = CONFTEST.format(version)
        make_project(tmp_path / "all" / f"v{version[0]}", files, dependencies=[f"httpx=={version}"])
    assert "2 passed" in run_pytest(tmp_path / "all", "--import-mode=importlib")
    running = "def test_it(plugin):\n    assert plugin.call('demo_ask') == {'content': 'hi'}"
    write_tree(tmp_path / "all/v1", {"tests/test_running.py": running})
    assert "2 passed" in run_pytest(tmp_path / "all/v1")


def test_pytest_on_another_python_gets_that_pythons_wheels(wheels, needing):
    here = f"cp3{sys.version_info.minor}"
    for python in ("cp310", here):
        for system in NATIVE.values():
            write_wheel(wheels, "a", tag=f"{python}-{python}-{system}")
    test = f"import a\ndef test_it():\n    assert a.TAG.startswith({here!r})"
    run_pytest(root := write_tree(needing("a", python="3.10"), {"test_a.py": test}))
    assert json.loads((root / "plg.lock").read_text())["wanted"]["python"] == ["3.10"]


def test_pytest_imports_a_chat_plugin_under_its_own_name(tmp_path):
    test = "from plugins.demo import main\ndef test_it():\n    assert main.parse and main.N == 1"
    files = {"main.py": "from core.args import parse\nfrom .time import N", "time.py": "N = 1"}
    files |= {"plugin.json": '{"name": "demo", "version": "1.0.0"}', "tests/test_main.py": test}
    run_pytest(write_tree(tmp_path / "demo", files))


@pytest.mark.parametrize("checker", ["mypy", "pyright"])
def test_after_sync_a_type_checker_knows_the_packages_and_the_sdk(wheels, needing, checker):
    if checker == "pyright" and not shutil.which("node"):
        pytest.skip("pyright needs node on PATH")
    program = Path(sys.executable).with_name(checker)
    for name in "ab":
        write_wheel(wheels, name, files={f"{name}/py.typed": ""})
    code = "import a, b, homeagent\nx: int = a.VERSION\ny: int = homeagent.Plugin()\n"
    root = write_tree(needing("a", "b"), {"plugin.py": code})
    assert "2 packages" in hmapdev("sync", cwd=root).stdout
    hmapdev("remove", "b", cwd=root)
    option = "--python-executable" if checker == "mypy" else "--pythonpath"
    command = [program, option, root / ".venv/bin/python", "plugin.py"]
    # Otherwise pyright asks an index whether it is the newest.
    env = os.environ | {"PYRIGHT_PYTHON_IGNORE_WARNINGS": "1"}
    shown = subprocess.run(command, cwd=root, env=env, capture_output=True, text=True).stdout
    errors = [line for line in shown.splitlines() if " error: " in line]
    assert len(errors) == 3, shown
    assert '"b"' in errors[0]
    assert "str" in errors[1] or "1.0" in errors[1]
    assert '"Plugin"' in errors[2]


def test_sync_keeps_what_the_author_installed(wheels, needing):
    write_wheel(wheels, "a", files={"a.pth": "import sys; sys.hooked = True"})
    root = needing("a")
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", root / ".venv"], check=True)
    write_tree(next(root.glob(".venv/lib/*/site-packages")), {"mine.py": ""})
    hmapdev("sync", "--project", root)
    code = "import a, mine, homeagent, sys; assert sys.hooked"
    subprocess.run([root / ".venv/bin/python", "-c", code], cwd="/", check=True)
