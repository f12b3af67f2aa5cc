import sys

import pytest

from tests.loopback import free_port
from tests.plugins import Service, processes, project
from tests.support import eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux can mark a daemon")

# Its daemon has no parent, group, session or environment in common with it.
DAEMONISING = """
    import socket, subprocess
    port = socket.create_server(("127.0.0.1", %d))
    daemon = subprocess.check_output(
        ["sh", "-c", "env -i sleep 600 >/dev/null 2>&1 & echo $!"],
        pass_fds=[port.fileno()],
        start_new_session=True,
    )
    @plugin.tool
    def pid(): return {"pid": int(daemon)}
"""


def test_a_daemon_ends_with_its_plugin_and_with_a_killed_runtime(tmp_path):
    plugins = [project(tmp_path, name, DAEMONISING % free_port()) for name in "ab"]
    with Service(tmp_path / "home", *plugins) as service:
        first, neighbours = service.call("a_pid")["pid"], service.call("b_pid")["pid"]
        service.api.post("/plugins/a/restart").raise_for_status()
        second = service.call("a_pid")["pid"]
        assert {first, second, neighbours} & processes().keys() == {second, neighbours}
        service.kill()
        eventually(lambda: not {second, neighbours} & processes().keys())
