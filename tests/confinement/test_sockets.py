import json
import socket
import threading
from contextlib import ExitStack

import pytest

from hmapdev.confinement.connections import can_connect_for_others
from hmapdev.confinement.spawning import is_guarded
from tests.plugins import Service, project
from tests.support import eventually, write_tree

pytestmark = pytest.mark.skipif(
    not (is_guarded() and can_connect_for_others()), reason="needs Landlock and seccomp"
)

CALLER = """
    import errno, multiprocessing, socket
    @plugin.tool
    def dial(address, timeout=None):
        is_path = isinstance(address, str)
        with socket.socket(socket.AF_UNIX if is_path else socket.AF_INET) as client:
            client.settimeout(timeout)
            print("dialling", address)
            code = client.connect_ex(address if is_path else tuple(address))
            if not code:
                client.sendall(b"hello")
        return {"outcome": errno.errorcode.get(code, "connected")}
    @plugin.tool
    def link(target: str): os.symlink(target, "link")
    @plugin.tool
    def share():
        with multiprocessing.get_context("fork").Manager() as manager:
            return dict(manager.dict(shared=True))
"""


@pytest.fixture(params=[2, 8, 99], ids="Landlock {}".format)
def service(host, request):
    host.pretend(f"landlock.version = lambda real=landlock.version(): min(real, {request.param})")
    write_tree(host.folder, {"granted/.keep": "", "lent/.keep": ""})
    grant = {"write": [f"{host.folder}/granted"], "read": [f"{host.folder}/lent"]}
    home = write_tree(host.folder / "home", {"config.json": json.dumps({"sandbox": {"a": grant}})})
    with Service(home, *(project(host.folder, name, CALLER) for name in "ab")) as running:
        yield running


@pytest.fixture
def listen():
    with ExitStack() as stack:

        def at(path, backlog=8):
            server = socket.create_server(str(path), family=socket.AF_UNIX, backlog=backlog)
            if not isinstance(path, str):
                path.chmod(0o777)
            return stack.enter_context(server)

        yield at


def dial(service, address, name="a", **options):
    address = address if isinstance(address, tuple) else str(address)
    return service.call(f"{name}_dial", address=address, **options)["outcome"]


def heard(server):
    with server.accept()[0] as connection:
        return connection.recv(5)


def test_only_its_own_and_granted_sockets_and_the_network_are_reached(host, service, listen):
    owners, lent, granted = (host.folder / name for name in ("s", "lent/s", "granted/s"))
    neighbours, abstract = service.home / "data/b/s", f"\0{host.folder}"
    for place in (owners, lent, neighbours, abstract):
        listen(place)
    service.call("a_link", target=str(owners))
    for place in (owners, lent, neighbours, "link", "../../../s"):
        assert dial(service, place) == "EACCES", place
    assert dial(service, abstract) == "EPERM"
    assert dial(service, "missing") == "ENOENT"

    server = listen(granted)
    assert (dial(service, granted), heard(server)) == ("connected", b"hello")
    assert dial(service, granted, "b") == "EACCES"
    assert dial(service, neighbours, "b") == "connected"
    assert service.call("a_share") == {"shared": True}

    with socket.create_server(("127.0.0.1", 0)) as server, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for timeout in (None, 20):
            assert dial(service, server.getsockname(), timeout=timeout) == "connected"
            assert heard(server) == b"hello"
            assert dial(service, deaf.getsockname(), timeout=timeout) == "ECONNREFUSED"

    # With its queue full, a connection waits, and must hold up no other.
    busy = listen(place := host.folder / "granted/busy", backlog=0)
    assert dial(service, place) == "connected"
    waiting = threading.Thread(target=dial, args=[service, place])
    waiting.start()
    eventually(lambda: service.log.count(f"dialling {place}") == 2)
    assert (dial(service, neighbours, "b"), waiting.is_alive()) == ("connected", True)
    assert [heard(busy), heard(busy)] == [b"hello", b"hello"]
    waiting.join()
