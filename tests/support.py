"""What tests in every folder use."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parent.parent
EXAMPLES = REPOSITORY / "examples"
HMAPDEV = str(Path(sys.executable).with_name("hmapdev"))
# Seconds for every wait that only guards against a hang. No honest step comes near it.
PATIENCE = 120


def hmapdev(*args, cwd=None, env=None, status=0, **options):
    """Run the installed command and check its exit status (unless that is None)."""
    done = subprocess.run(
        [HMAPDEV, *map(str, args)],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        capture_output=True,
        encoding="utf-8",
        **options,
    )
    assert status in (None, done.returncode), f"exit {done.returncode}\n{done.stdout}{done.stderr}"
    return done


def output_of(*command, **options):
    """What a program prints. It must succeed."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def git(folder, *args):
    identity = ["-c", "user.name=Tests", "-c", "user.email=tests@example.org"]
    output_of("git", *identity, *args, cwd=folder)


def run_pytest(folder, *args):
    """Not as `python -m`, which would let the tests import the folder's modules anyway."""
    return output_of(Path(sys.executable).with_name("pytest"), "-q", *args, cwd=folder)


def write_tree(root, files):
    """Write `{relative path: text or bytes}` under `root`, and return `root`."""
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return root


def eventually(probe):
    """Return the first true value that `probe` gives."""
    deadline = time.monotonic() + PATIENCE
    while not (value := probe()):
        assert time.monotonic() < deadline, f"still {value!r} after {PATIENCE} s"
        time.sleep(0.01)
    return value


def without_network():
    """What to put before a command that runs a stranger's code."""
    prefix = ["unshare", "--map-root-user", "--net"]
    if not shutil.which("unshare") or subprocess.call([*prefix, "true"]):
        pytest.skip("needs a network namespace")
    return prefix
