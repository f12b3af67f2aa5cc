"""A model that says what a test tells it to, behind a real OpenAI-style HTTP endpoint."""

import itertools
import json
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from homeagent.wire.frames import Json

PROFILE = "scripted"


class ScriptedModel:
    """Each request takes the next scripted answer. With none left, it gets HTTP 400."""

    def __init__(self) -> None:
        self.requests: list[Any] = []
        self.headers: list[dict[str, str]] = []
        self._script: deque[tuple[int, Json]] = deque()
        self._call_ids = itertools.count(1)
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _handler(self))
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def reply(self, text: str) -> None:
        self._choose({"role": "assistant", "content": text}, "stop")

    def call_tool(self, name: str, /, **arguments: Any) -> None:
        function = {"name": name, "arguments": json.dumps(arguments)}
        call = {"id": f"call_{next(self._call_ids)}", "type": "function", "function": function}
        self._choose({"role": "assistant", "content": None, "tool_calls": [call]}, "tool_calls")

    def respond(self, body: Json, status: int = 200) -> None:
        """Script any answer, such as an error or an embedding."""
        self._script.append((status, body))

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def _choose(self, message: Json, finish_reason: str) -> None:
        self.respond(
            {"choices": [{"index": 0, "message": message, "finish_reason": finish_reason}]}
        )

    def _answer(self, headers: dict[str, str], body: bytes) -> tuple[int, Json]:
        self.headers.append(headers)
        is_json = headers.get("content-type") == "application/json"
        self.requests.append(json.loads(body) if is_json else body)
        if not self._script:
            return 400, {"error": {"message": "the test scripted no more answers"}}
        return self._script.popleft()


def _handler(model: ScriptedModel) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            headers = {name.lower(): value for name, value in self.headers.items()}
            status, answer = model._answer(headers, self.rfile.read(int(headers["content-length"])))
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

        def log_message(self, format: str, *args: Any) -> None:
            pass

    return Handler
