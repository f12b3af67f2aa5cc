from http.server import BaseHTTPRequestHandler

import pytest

from tests.loopback import serving


@pytest.fixture
def server():
    """Answers every GET with its `content`, and keeps the paths in `asked`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            running.asked.append(self.path)
            self.send_response(200)
            self.send_header("Content-Type", "text/css")
            self.end_headers()
            self.wfile.write(running.content)

    with serving(Handler) as running:
        running.asked = []
        yield running
