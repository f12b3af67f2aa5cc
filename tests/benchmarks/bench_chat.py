"""`POST /event`, answered by a XiaoQing plugin in its own process, with rules and limits on."""

import itertools
import json
import re
import selectors
import socket
import subprocess
import sys
from contextlib import ExitStack
from urllib.parse import urlsplit

from tests.benchmarks.measure import Row, medians, timed
from tests.bot.replay import TOKEN, echo_service, endpoint

CONNECTIONS = 8
REQUESTS = 8000
USERS, GROUPS = range(10_000, 60_000), range(100, 300)
ACCESS = {
    "groups": list(GROUPS),
    "blocked_users": list(range(1, 101)),
    "private": "friends",
    "plugins": {"xiaoqing_echo": {"blocked_groups": [99]}},
}
BARE_SERVER = """
import socket
from aiohttp import web
from uvloop import new_event_loop

async def event(request):
    event = await request.json()
    message = [{"type": "text", "data": {"text": event["message"][0]["data"]["text"][6:]}}]
    params = {"group_id": event["group_id"], "message": message}
    return web.json_response({"actions": [{"action": "send_group_msg", "params": params}]})

app = web.Application()
app.router.add_post("/event", event)
server = socket.create_server(("127.0.0.1", 0))
print(server.getsockname()[1], flush=True)
web.run_app(app, sock=server, loop=new_event_loop(), access_log=None, print=None)
"""

message_ids, users, groups = itertools.count(10**9), itertools.cycle(USERS), itertools.cycle(GROUPS)


def rows(scratch):
    with (
        echo_service(scratch / "home", access=ACCESS) as service,
        subprocess.Popen([sys.executable, "-c", BARE_SERVER], stdout=subprocess.PIPE) as bare,
    ):
        try:
            ports = urlsplit(endpoint(service)).port, int(bare.stdout.readline())
            ours, theirs = medians(*(timed(lambda p=port: load(p)) for port in ports), rounds=7)
        finally:
            bare.terminate()
    baseline, ratio = f"a bare aiohttp handler: {REQUESTS / theirs:,.0f}/s", theirs / ours
    work, rate = f"`POST /event` echo, {len(USERS):,} users, rules on", f"{REQUESTS / ours:,.0f}/s"
    yield Row(work, rate, baseline, f"{ratio:.2f}×")


def request_template():
    """Its places are for ids of fixed lengths."""
    event = {
        "post_type": "message",
        "message_type": "group",
        "self_id": 999,
        "user_id": USERS[0],
        "group_id": GROUPS[-1],
        "message_id": 10**9,
        "time": 1_777_777_777,
        "sender": {"user_id": USERS[0], "nickname": "user"},
        "message": [{"type": "text", "data": {"text": "/echo hi"}}],
        "raw_message": "/echo hi",
    }
    body = json.dumps(event)
    head = (
        f"POST /event HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
    )
    return (head + re.sub(f"{10**9}|{USERS[0]}|{GROUPS[-1]}", "%d", body)).encode()


def next_request(template):
    user = next(users)
    return template % (user, next(groups), next(message_ids), user)


def load(port):
    """Keep one request in flight on each connection, on plain sockets that cost next to nothing."""
    with ExitStack() as opened, selectors.DefaultSelector() as selector:
        for _ in range(CONNECTIONS):
            connection = opened.enter_context(socket.create_connection(("127.0.0.1", port)))
            template = request_template()
            selector.register(connection, selectors.EVENT_READ, (template, bytearray()))
            connection.sendall(next_request(template))
        answered = 0
        while answered < REQUESTS:
            ready = selector.select(30)
            assert ready, "no answer"
            for key, _ in ready:
                template, answer = key.data
                answer += key.fileobj.recv(4096)
                assert answer.startswith(b"HTTP/1.1 200"), answer
                if answer.endswith(b"]}"):
                    assert b'"hi"' in answer, answer
                    answer.clear()
                    answered += 1
                    if answered + CONNECTIONS <= REQUESTS:
                        key.fileobj.sendall(next_request(template))
