"""Let a kernel download one file from us, since it replaces no plugin with an upload."""

import secrets
import shutil
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingTCPServer
from urllib.parse import urlsplit


@contextmanager
def offering(file: Path, peer_url: str) -> Iterator[str]:
    """An unguessable URL that works once, on our address that faces `peer_url`."""
    path, is_taken = f"/{secrets.token_urlsafe()}.hmap", threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            if is_taken.is_set() or not secrets.compare_digest(self.path.encode(), path.encode()):
                self.send_error(404)
                return
            is_taken.set()
            self.send_response(200)
            self.send_header("Content-Length", str(file.stat().st_size))
            self.end_headers()
            # The kernel reports a download that broke off.
            with file.open("rb") as content, suppress(ConnectionError):
                shutil.copyfileobj(content, self.wfile)

        def log_message(self, *_: object) -> None:
            pass

    peer = urlsplit(peer_url)
    port = peer.port or (443 if peer.scheme == "https" else 80)
    with socket.create_connection((peer.hostname, port), timeout=10) as probe:
        family, host = probe.family, probe.getsockname()[0]

    class Server(ThreadingTCPServer):
        address_family, daemon_threads = family, True

    with Server((host, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            name = f"[{host}]" if family == socket.AF_INET6 else host
            yield f"http://{name}:{server.server_address[1]}{path}"
        finally:
            server.shutdown()
