"""A reverse proxy that serves the console under a path, and holds each answer until it is whole."""

from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler

import httpx

from tests.loopback import serving
from tests.support import PATIENCE

PREFIX = "/bots/console/"
_OWN_HEADERS = ("connection", "content-length", "transfer-encoding")


class _Forwarding(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def forward(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if not self.path.startswith(PREFIX):
            self.server.strays.append(self.path)
            return self.send_error(404)
        path = self.path.removeprefix(PREFIX)
        try:
            answer = self.server.upstream.request(
                self.command, path, headers=self.headers.items(), content=body
            )
        except (httpx.TransportError, RuntimeError):
            return self.send_error(502)
        if path in self.server.losing:
            return self.send_error(504)
        self.send_response(answer.status_code)
        for name, value in answer.headers.items():
            if name not in _OWN_HEADERS:
                self.send_header(name, value)
        self.send_header("Content-Length", len(answer.content))
        self.end_headers()
        return self.wfile.write(answer.content)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = forward  # noqa: N815

    def log_message(self, *_):
        pass


@contextmanager
def proxying(url):
    """It has the console's `url`. The answer to a path in `losing` is lost on its way back."""
    with (
        httpx.Client(base_url=url, trust_env=False, timeout=PATIENCE) as upstream,
        serving(_Forwarding) as proxy,
    ):
        proxy.upstream, proxy.url = upstream, proxy.origin + PREFIX
        proxy.losing, proxy.strays = set(), []
        yield proxy
    assert set(proxy.strays) <= {"/favicon.ico"}
