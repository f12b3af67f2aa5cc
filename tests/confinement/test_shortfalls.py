import json
import subprocess

import pytest

from hmapdev.confinement.spawning import is_guarded
from tests.plugins import Service, bundle
from tests.support import hmapdev, write_tree

pytestmark = pytest.mark.skipif(not is_guarded(), reason="needs Landlock and seccomp")

READER = """
    @plugin.tool
    def read(path: str): return open(path).read()
"""
NO_LANDLOCK = "landlock.version = lambda: 0"


def on_9p(host, folder):
    place = str(folder).replace(" ", r"\040")
    table = f"/dev/sda / ext4 rw 0 0\nC:\\134 {place} 9p rw,aname=drvfs 0 0\n"
    write_tree(host.folder, {"mounts": table})
    host.pretend(f"shortfalls.MOUNTS = shortfalls.Path('{host.folder}/mounts')")


def test_each_command_says_once_that_there_is_no_landlock(host):
    plugins = [bundle(host.folder, name, READER) for name in "ab"]
    assert "warning" not in hmapdev("inspect", "--start", plugins[0]).stderr
    host.pretend(NO_LANDLOCK)
    for command in (
        ["call", plugins[0], "a_read", '{"path": "plugin.py"}', "--with", plugins[1]],
        ["say", plugins[0], "hello"],
        ["inspect", "--start", plugins[0]],
    ):
        assert hmapdev(*command, status=None).stderr.count("no Landlock") == 1, command
    with Service(host.folder / "home", *plugins) as service:
        assert service.log.count("no Landlock") == 1
    command = [host.command, "dev", host.folder / "a"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as dev:
        assert any(b"no Landlock" in line for line in dev.stderr)
        dev.communicate(b"quit\n")


def test_a_home_or_a_grant_on_a_windows_drive(host):
    drive = write_tree(host.folder / "drive c", {"note": "mine"})
    on_9p(host, drive)
    call = [
        "call",
        bundle(host.folder, "a", READER),
        "a_read",
        json.dumps({"path": f"{drive}/note"}),
    ]
    assert "/mnt/c" not in hmapdev(*call, status=1).stderr
    assert (
        f"cannot grant {drive}, which is on a 9p drive" in hmapdev(*call, "--allow", drive).stderr
    )
    done = hmapdev(*call, "--home", drive / "home")
    assert "mine" in done.stdout
    assert "/mnt/c, where Landlock does not work, so plugins can open whatever" in done.stderr


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("spawning.ptrace_scope = lambda: 2", "ptrace_scope"),
        ("import resource; resource.setrlimit(10, (99, 99))", "ulimit -Hx"),
        (
            "from hmapdev.confinement import seccomp; spawning.libc.call('prctl', 38, 1, 0, 0, 0)\n"
            "seccomp.filter_thread(seccomp.compile_filter(()), listen=True)",
            "mirrored networking",
        ),
    ],
)
def test_without_a_guard_a_plugin_still_runs_and_the_cause_is_named(host, code, cause):
    host.pretend(code)
    plugin = bundle(host.folder, "a", f"{READER}    os.chmod('plugin.py', 0o600)")
    done = hmapdev("call", plugin, "a_read", json.dumps({"path": str(host.command)}), status=1)
    assert cause in done.stderr
    assert "can change the modes and times" in done.stderr
    assert "Permission denied" in done.stderr
