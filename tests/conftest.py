import threading
from http.server import ThreadingHTTPServer

import pytest


@pytest.fixture
def web_server():
    """Serves a request handler on loopback, and gives its URL."""
    servers = []

    def start(handler):
        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), handler))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        return f"http://127.0.0.1:{server.server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
