"""A loopback NapCat: it serves OneBot 11 actions, and posts events to a webhook."""

import hmac
import http.client
import itertools
import json
import time
from collections import deque
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler
from urllib.parse import urlsplit

from tests.loopback import serving
from tests.qq_account import ADMIN as ADMIN
from tests.qq_account import BOT, USER, Account, failure
from tests.qq_account import GROUP as GROUP
from tests.support import PATIENCE

# What one packet carries. NapCat decodes each piece of a request by itself.
_PACKET = 1460
_message_ids = itertools.count(1)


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


def notice(kind, **fields):
    about = {"time": int(time.time()), "self_id": BOT, "user_id": USER, "group_id": GROUP}
    return {"post_type": "notice", "notice_type": kind} | about | fields


def heartbeat(online=True, **fields):
    """NapCat sends these only on a socket."""
    kind = {"post_type": "meta_event", "meta_event_type": "heartbeat"}
    status = {"online": online, "good": True}
    return kind | {"time": int(time.time()), "self_id": BOT, "status": status} | fields


def post(address, event, *, secret="", headers=None, path="/", method="POST"):
    """Post an event (or bytes) to `host:port`, and give the HTTP status. None drops a header.

    An event goes as NapCat sends it: in chunks, with no length, and only once.
    """
    is_raw = isinstance(event, bytes)
    body = event if is_raw else json.dumps(event).encode()
    sent = {"Content-Type": "application/json", "X-Self-ID": str(BOT)}
    if secret:
        sent["X-Signature"] = f"sha1={hmac.new(secret.encode(), body, 'sha1').hexdigest()}"
    sent = {name: value for name, value in (sent | (headers or {})).items() if value is not None}
    connection = http.client.HTTPConnection(address, timeout=PATIENCE)
    try:
        connection.request(method, path, body if is_raw else iter([body]), sent)
        return connection.getresponse().status
    finally:
        connection.close()


class NapCat:
    """Use it in a `with`. `actions` holds (name, params) of each request that had the token.

    `account` carries them out, and knows what reached each chat. Instead, `fail`, `queue`, `hang`,
    `drop` and `respond` each script the answer to one coming action.
    """

    def __init__(self, token=""):
        self.token = token
        self.actions = []
        self.account = Account()
        self._script = deque()
        self._running = ExitStack()
        server = self._running.enter_context(serving(_Handler))
        server.napcat, self.url = self, server.origin

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._running.close()

    def reset(self):
        self.actions, self.account = [], Account()
        self._script.clear()

    def fail(self, reason="it did not work"):
        self.respond(200, failure(reason, 200))

    def queue(self):
        """Answer as OneBot allows, and as other clients do."""
        self.respond(200, {"status": "async", "retcode": 1, "data": None})

    def drop(self):
        """Take the action and close the connection."""
        self._script.append(lambda: None)

    def respond(self, status, body=None, headers=None):
        self._script.append(lambda: (status, body, headers or {}))

    def _answer(self, target, authorization, body):
        pieces = (body[start : start + _PACKET] for start in range(0, len(body), _PACKET))
        try:
            params = json.loads("".join(piece.decode(errors="replace") for piece in pieces) or "{}")
        except ValueError:
            return 400, None, {}
        if self.token and authorization != f"Bearer {self.token}":
            return 403, {"message": "wrong token"}, {}
        name = urlsplit(target).path.split("/")[1]
        self.actions.append((name, params))
        if self._script:
            return self._script.popleft()()
        if not name:
            return 200, {"status": "ok", "retcode": 0, "data": {}, "message": "running"}, {}
        return 200, self.account.answer_request(name, params), {}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = self.server.napcat._answer(self.path, self.headers["Authorization"], body)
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
