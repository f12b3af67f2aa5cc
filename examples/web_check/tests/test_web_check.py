import threading
from http.server import BaseHTTPRequestHandler, HTTPServer


class Empty(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.send_response(204)
        self.end_headers()


def test_status(plugin):
    with HTTPServer(("127.0.0.1", 0), Empty) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        assert plugin.call("web_check_status", url=url) == {"content": f"{url} answers 204"}
