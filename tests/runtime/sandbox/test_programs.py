"""Programs that are on the owner's PATH, in folders that the sandbox keeps from plugins."""

import json
import os
import re
from contextlib import suppress

import pytest

from hmapdev.confinement import landlock
from hmapdev.testing import CallError, Harness
from tests.plugins import project
from tests.support import write_tree

pytestmark = pytest.mark.skipif(not landlock.version(), reason="needs Landlock")

SEEKER = """
    import pickle, shutil, subprocess

    # As a process pool would pass it.
    find = pickle.loads(pickle.dumps(shutil.which))

    @plugin.tool
    def which(name: str): return {"found": bool(find(name))}

    @plugin.tool
    def run(command: str, shell: bool = False):
        done = subprocess.run(command, shell=shell, stdout=subprocess.PIPE, text=True)
        return {"printed": done.stdout}
"""
PROGRAM = '#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/../words"\n'
# Where each program is linked from, and what it was installed in.
LAYOUTS = {
    "by-npm": (".npm-global/bin", ".npm-global/lib/node_modules", "tool/"),
    "by-pipx": (".local/bin", ".local/share/pipx/venvs/tool", ""),
    "by-shell": (".npm-global/bin", ".npm-global/lib/node_modules", "other/"),
}


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    home = write_tree(tmp_path_factory.mktemp("user"), {f"{LAYOUTS['by-pipx'][1]}/pyvenv.cfg": ""})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))
        for name, (links, root, package) in LAYOUTS.items():
            write_tree(home / root, {f"{package}bin/main": PROGRAM, f"{package}words": name})
            program = home / root / package / "bin/main"
            program.chmod(0o755)
            (home / links).mkdir(exist_ok=True)
            (home / links / name).symlink_to(program)
            patch.setenv("PATH", str(home / links), prepend=os.pathsep)
        yield home


@pytest.fixture(scope="module")
def seeker(user, tmp_path_factory):
    with Harness(project(tmp_path_factory.mktemp("programs"), "seeker", SEEKER)) as harness:
        harness.strict = False
        yield harness


@pytest.mark.parametrize(
    ("name", "tool", "arguments"),
    [
        ("by-npm", "which", {"name": "by-npm"}),
        ("by-pipx", "run", {"command": "by-pipx"}),
        ("by-shell", "run", {"command": "by-shell", "shell": True}),
    ],
)
def test_the_log_names_a_grant_that_works(user, seeker, name, tool, arguments):
    seeker.configure({"sandbox": {"seeker": {"read": []}}})
    seeker.restart()
    seeker.journal.clear()
    assert seeker.call("seeker_which", name="no-such-program") == {"found": False}
    with suppress(CallError):
        assert not any(seeker.call(f"seeker_{tool}", arguments).values())
    seeker.wait_for(lambda: "To grant it" in seeker.logs)
    [grant] = map(json.loads, re.findall(r'"sandbox": (.*) in config', seeker.logs))
    assert grant == {"seeker": {"read": [str(user / place) for place in LAYOUTS[name][:2]]}}
    assert "no-such-program" not in seeker.logs

    seeker.configure({"sandbox": grant})
    seeker.restart()
    assert seeker.call("seeker_run", command=name) == {"printed": name}
