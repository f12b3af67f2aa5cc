"""A loopback NapCat: it serves OneBot 11 actions, and posts events to a webhook."""

import hmac
import http.client
import itertools
import json
import socket
import threading
import time
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

BOT, ADMIN, USER, GROUP = 10000, 20001, 30001, 40001
GROUPS = [
    {"group_id": GROUP, "group_name": "Python 学习群", "member_count": 3},
    {"group_id": GROUP + 1, "group_name": "Family", "member_count": 2},
]
FRIENDS = [{"user_id": ADMIN, "nickname": "管理员"}, {"user_id": USER, "nickname": "小明"}]
MEMBERS = [
    {"user_id": ADMIN, "nickname": "管理员", "card": "", "role": "owner"},
    {"user_id": USER, "nickname": "小明", "card": "明明", "role": "member"},
    {"user_id": BOT, "nickname": "bot", "card": "", "role": "admin"},
]

# Each action's required params, and its data.
_ACTIONS = {
    "send_private_msg": ("user_id message", {"message_id": 7001}),
    "send_group_msg": ("group_id message", {"message_id": 7002}),
    "delete_msg": ("message_id", None),
    "get_login_info": ("", {"user_id": BOT, "nickname": "bot"}),
    "get_friend_list": ("", FRIENDS),
    "get_group_list": ("", GROUPS),
    "get_group_member_list": ("group_id", MEMBERS),
    "set_group_kick": ("group_id user_id", None),
    "set_group_ban": ("group_id user_id duration", None),
    "set_group_whole_ban": ("group_id enable", None),
    "set_group_admin": ("group_id user_id enable", None),
    "set_group_card": ("group_id user_id card", None),
    "set_group_name": ("group_id group_name", None),
    "set_group_leave": ("group_id", None),
    "upload_group_file": ("group_id file name", None),
    "upload_private_file": ("user_id file name", None),
}
_message_ids = itertools.count(1)


def free_address():
    """A loopback `host:port` that nothing listens on."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return f"127.0.0.1:{probe.getsockname()[1]}"


def message(text, *, user=USER, group=None, at=BOT, cq=False, sender=None, **fields):
    """A message event with a new id. In a group it starts by mentioning `at`, unless None."""
    mentioned = [at] if group and at else []
    segments = [{"type": "at", "data": {"qq": str(qq)}} for qq in mentioned]
    segments.append({"type": "text", "data": {"text": text}})
    escaped = text.replace("&", "&amp;").replace("[", "&#91;").replace("]", "&#93;")
    raw = "".join(f"[CQ:at,qq={qq}]" for qq in mentioned) + escaped
    return {
        "time": int(time.time()),
        "self_id": BOT,
        "post_type": "message",
        "message_type": "group" if group else "private",
        "sub_type": "normal" if group else "friend",
        "message_id": next(_message_ids),
        "user_id": user,
        "message": raw if cq else segments,
        "raw_message": raw,
        "sender": {"user_id": user, "nickname": "小明"} if sender is None else sender,
        **({"group_id": group} if group else {}),
        **fields,
    }


def post(address, event, *, secret="", headers=None, path="/", method="POST"):
    """Post an event (or bytes) to `host:port`, and give the HTTP status. None drops a header."""
    body = event if isinstance(event, bytes) else json.dumps(event).encode()
    sent = {"Content-Type": "application/json", "X-Self-ID": str(BOT)}
    if secret:
        sent["X-Signature"] = f"sha1={hmac.new(secret.encode(), body, 'sha1').hexdigest()}"
    sent = {name: value for name, value in (sent | (headers or {})).items() if value is not None}
    connection = http.client.HTTPConnection(address, timeout=60)
    try:
        connection.request(method, path, body, sent)
        return connection.getresponse().status
    finally:
        connection.close()


class NapCat:
    """Use it in a `with`. `actions` holds (name, params) of each request that had the token.

    `fail`, `queue`, `hang`, `drop` and `respond` each script the answer to one coming action.
    """

    def __init__(self, token=""):
        self.token = token
        self.actions = []
        self._script = deque()
        self._closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.napcat = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def fail(self, reason="it did not work"):
        self.respond(200, {"status": "failed", "retcode": 1200, "data": None, "message": reason})

    def queue(self):
        self.respond(200, {"status": "async", "retcode": 1, "data": None})

    def hang(self):
        """Take the action and never answer."""
        self._script.append(lambda: self._closing.wait() and None)

    def drop(self):
        """Take the action and close the connection."""
        self._script.append(lambda: None)

    def respond(self, status, body=None, headers=None):
        self._script.append(lambda: (status, body, headers or {}))

    def _answer(self, name, authorization, body):
        if self.token and authorization != f"Bearer {self.token}":
            return 403 if authorization else 401, None, {}
        try:
            params = json.loads(body or "{}")
        except ValueError:
            return 400, None, {}
        self.actions.append((name, params))
        if self._script:
            return self._script.popleft()()
        if name not in _ACTIONS:
            return 404, None, {}
        required, data = _ACTIONS[name]
        if missing := [key for key in required.split() if key not in params]:
            return 200, {"status": "failed", "retcode": 1400, "message": f"no {missing[0]}"}, {}
        return 200, {"status": "ok", "retcode": 0, "data": data}, {}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = self.server.napcat._answer(self.path[1:], self.headers["Authorization"], body)
        if answer is None:
            return
        status, document, headers = answer
        content = b"" if document is None else json.dumps(document).encode()
        self.send_response(status)
        headers = {"Content-Type": "application/json", "Content-Length": len(content)} | headers
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(content)

    def do_GET(self):
        self.do_POST()

    def log_message(self, *_):
        pass
