import json
import os
import signal
import socket
import sys

import pytest

from hmapdev.confinement.spawning import is_guarded
from tests.loopback import free_port
from tests.plugins import Service, processes, project
from tests.support import eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux can mark a daemon")

# Its daemon has no parent, group, session or environment in common with it, and resets its limits.
DAEMON = """
import os, resource, time
for reset in (resource.setrlimit, lambda *limit: resource.prlimit(os.getpid(), *limit)):
    try:
        reset(10, (-1, -1))
    except (OSError, ValueError):
        pass
end = time.time() + 600
while time.time() < end:
    if os.fork():
        os._exit(0)
    os.setsid()
    time.sleep(%s)
"""
DAEMONISING = """
    import socket, subprocess
    with socket.create_server(("127.0.0.1", %d)) as port:
        command = [os.environ["HOMEAGENT_PYTHON"], "-c", %r]
        subprocess.check_call(command, env={}, pass_fds=[port.fileno()], start_new_session=True)
"""


def is_held(port):
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return True
    return False


@pytest.mark.parametrize(("cold", "rest"), [("", 600), ("1", 600), ("", 0.001)])
def test_a_daemon_ends_with_its_plugin_and_with_a_killed_runtime(host, monkeypatch, cold, rest):
    """With little `rest`, it keeps moving to a new process."""
    monkeypatch.setenv("HMAPDEV_COLD_START", cold)
    ports = {name: free_port() for name in "ab"}
    plugins = [project(host.folder, n, DAEMONISING % (ports[n], DAEMON % rest)) for n in ports]
    with Service(host.folder / "home", *plugins) as service:
        assert list(map(is_held, ports.values())) == [True, True]
        service.api.post("/plugins/a/disable").raise_for_status()
        assert list(map(is_held, ports.values())) == [False, True]
        service.kill()
        eventually(lambda: not is_held(ports["b"]))


@pytest.mark.skipif(not is_guarded(), reason="needs Landlock and seccomp")
def test_where_only_a_descendant_can_be_guarded_orphans_are_adopted_and_reaped(host):
    host.pretend("tree.ptrace_scope = lambda: 1; tree.REAPING_SECONDS = 0.01")
    code = """
        import subprocess
        @plugin.tool
        def orphan(): return subprocess.getoutput("sleep 600 >/dev/null 2>&1 & echo [$!]")
    """
    with Service(host.folder / "home", project(host.folder, "a", code)) as service:
        (pid,) = json.loads(service.call("a_orphan")["content"])
        assert processes()[pid] == service.process.pid
        os.kill(pid, signal.SIGKILL)
        eventually(lambda: not os.path.exists(f"/proc/{pid}"))
