"""Commands that are stopped at a random moment leave whole files, and the next run works."""

import os
import random
import signal
import subprocess
import time

import pytest

from tests.bundle.helpers import verify
from tests.plugins import project
from tests.support import HMAPDEV, hmapdev, write_tree


def interrupt(command, folder, number, change):
    """Yield after each of several runs that got the signal somewhere in their second half."""
    chance, start = random.Random(3), time.monotonic()
    hmapdev(*command, cwd=folder)
    duration = time.monotonic() - start
    for attempt in range(5):
        change(attempt)
        with subprocess.Popen([HMAPDEV, *command], cwd=folder, stderr=subprocess.PIPE) as process:
            time.sleep(duration * chance.uniform(0.5, 1))
            process.send_signal(number)
            process.communicate()
        yield
    hmapdev(*command, cwd=folder)
    yield
    assert [draft for draft in folder.rglob("*.tmp") if draft.stat().st_size] == []


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.parametrize("command", ["build --target all", "pack build -o dist/p.hmap"])
def test_build_and_pack(tmp_path, number, command):
    assets = {f"assets/{n}": os.urandom(200_000).hex() for n in range(20)}
    folder = project(tmp_path, "p", "", assets)
    hmapdev("build", cwd=folder)
    source = folder / ("build" if "pack" in command else "")

    def change(attempt):
        write_tree(source, {name: f"{attempt}{text}" for name, text in assets.items()})

    for _ in interrupt(command.split(), folder, number, change):
        for bundle in folder.glob("dist/*.hmap"):
            verify(bundle)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT])
def test_sdk_install(tmp_path, number, monkeypatch):
    monkeypatch.setenv("HOMEAGENT_SDK_DIR", str(tmp_path / "store"))
    names = [f"sdk/{n}.go" for n in range(500)]

    def change(attempt):
        write_tree(tmp_path / "sdk", dict.fromkeys(["go.mod", *names], f"module m{attempt}"))

    change(-1)
    for _ in interrupt(["sdk", "install", "v1.3.0", "--from", "sdk"], tmp_path, number, change):
        installed = tmp_path / "store/v1.3.0"
        assert len({(installed / name).read_text() for name in names}) == 1
