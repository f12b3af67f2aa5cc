"""Servers and ports on this machine."""

import itertools
import os
import socket
import threading
from contextlib import contextmanager, suppress
from http.server import ThreadingHTTPServer

# These lie below the ports that a system gives out by itself, so no connection takes one before
# its test does. Processes that start together have blocks of their own.
_FIRST_PORT = 13_000 + os.getpid() % 180 * 100
_ports = itertools.cycle(range(_FIRST_PORT, _FIRST_PORT + 100))


def free_port():
    """A port that nothing listens on."""
    for port in itertools.islice(_ports, 100):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError(f"the hundred ports from {_FIRST_PORT} on are taken")


def free_address():
    return f"127.0.0.1:{free_port()}"


@contextmanager
def serving(handler):
    """A running HTTP server. It has its URL as `origin`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.origin = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def silent_server():
    """The URL of a port that answers nothing. A client may try it once, and not again."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"http://127.0.0.1:{server.getsockname()[1]}"
        server.setblocking(False)
        with suppress(BlockingIOError):
            server.accept()[0].close()
            server.accept()[0].close()
            raise AssertionError("the client tried again")
