import asyncio
import itertools
import json
from contextlib import ExitStack, asynccontextmanager
from socket import create_connection
from urllib.parse import urlsplit

import aiohttp
import pytest
from aiohttp import web

from homeagent.onebot import auth
from homeagent.onebot.messages import text
from tests.bot.declarations import ECHO
from tests.loopback import free_port
from tests.plugins import Service
from tests.support import eventually, hmapdev

BEARER = {"Authorization": "Bearer test-token"}
ids = itertools.count(1)


def event(message, **fields):
    base = {"post_type": "message", "message_type": "private", "self_id": 999, "user_id": 2}
    return base | {"message_id": next(ids), "message": message} | fields


def reply(words, user_id=2):
    return {"action": "send_private_msg", "params": {"user_id": user_id, "message": [text(words)]}}


@pytest.fixture
def serve(tmp_path, puppet):
    with ExitStack() as stack:

        def start(**config):
            (tmp_path / "config.json").write_text(
                json.dumps(config | {"plugins": {"p": {"puppet": ECHO}}})
            )
            (tmp_path / "secrets.json").write_text(
                '{"inbound_token": "test-token", "onebot_token": "out"}'
            )
            service = stack.enter_context(Service(tmp_path, puppet("p"), "--onebot", "127.0.0.1:0"))
            service.chat_url = service.address("OneBot endpoint")
            service.chat = stack.enter_context(service.client(service.chat_url, "inbound_token"))
            return service

        yield start


def test_half_an_emoji_does_not_lose_the_message(serve):
    body = json.dumps(event("/echo hi", sender={"nickname": "小明\ud83d"}))
    answer = serve().chat.post("/event", content=body, headers={"Content-Type": "application/json"})
    assert answer.json() == {"actions": [reply("echo:hi")]}


def test_a_client_that_asks_before_it_sends_its_body_is_told_to_go_on(serve):
    service, body = serve(), json.dumps(event("/echo hi")).encode()
    head = (
        "POST /event HTTP/1.1\r\nHost: bot\r\nAuthorization: Bearer test-token\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n"
        "Expect: 100-continue\r\nConnection: close\r\n\r\n"
    )
    address = "127.0.0.1", urlsplit(service.chat_url).port
    with create_connection(address, 60) as client, client.makefile("rb") as answer:
        client.sendall(head.encode())
        assert answer.readline() == b"HTTP/1.1 100 Continue\r\n"
        client.sendall(body)
        assert json.loads(answer.read().splitlines()[-1]) == {"actions": [reply("echo:hi")]}
    assert service.chat.head("/health").status_code == 200
    assert service.chat.get("/event").status_code == 404


def test_requests_are_checked(serve):
    chat = serve().chat
    problems = {
        "Payload must be a JSON object": [],
        "Missing or invalid post_type": {},
        "Missing or invalid message_type": event("x", message_type="guild"),
        "Missing or invalid user_id": event("x", user_id=True),
        "Missing or invalid group_id": event("x", message_type="group"),
        "Missing message or raw_message": event(None),
        "Invalid message payload": event([1]),
    }
    for error, body in problems.items():
        response = chat.post("/event", json=body)
        assert (response.status_code, response.json()) == (400, {"error": error})
    assert chat.post("/event", content=b"{}").status_code == 415
    assert chat.post("/event", json=event("x" * (1 << 20))).status_code == 413
    assert chat.post("/event", json={"post_type": "meta_event"}).json() == {"actions": []}
    for method, path in (("POST", "/event"), ("GET", "/health"), ("GET", "/ws")):
        headers = {"Authorization": "Bearer no", "X-Signature": "sha1=0"}
        assert chat.request(method, path, headers=headers).json() == {"status": "unauthorized"}
    assert chat.get("/health").json().items() >= {"status": "ok", "plugins_loaded": 1}.items()


def test_the_forms_of_a_message_and_duplicates(serve):
    chat, first = serve().chat, event("/echo [CQ:face,id=1]&amp;", user_id="2")
    assert chat.post("/event", json=first).json() == {
        "actions": [reply("echo:[CQ:face,id=1]&amp;")]
    }
    assert chat.post("/event", json=first).json() == {"actions": []}
    for body in (event(json.dumps([text("/echo a")])), event([], raw_message="/echo a")):
        assert chat.post("/event", json=body).json() == {"actions": [reply("echo:a")]}


def test_a_plain_socket_gets_bare_actions_and_closes_when_the_token_changes(serve):
    service = serve()

    async def talk():
        async with aiohttp.ClientSession(headers=BEARER) as session:
            socket = await session.ws_connect(f"{service.chat_url}/ws")
            await socket.send_str("{nope")
            await socket.send_json({})
            await socket.send_json(event("/echo hi"))
            received = [await socket.receive_json() for _ in range(3)]
            (service.home / "secrets.json").write_text('{"inbound_token": "other"}')
            return received, (await socket.receive()).data

    assert asyncio.run(talk()) == (
        [{"error": "Invalid JSON"}, {"error": "Missing or invalid post_type"}, reply("echo:hi")],
        1008,
    )


def test_napcats_socket_confirms_by_echo_and_each_reply_goes_out_once(serve):
    service = serve()

    async def talk():
        async with aiohttp.ClientSession(headers=BEARER) as session:
            other, own = [
                await session.ws_connect(f"{service.chat_url}/ws", headers={"X-Self-ID": account})
                for account in ("111", "999")
            ]
            await own.send_json(event("[CQ:at,qq=999] echo send", message_type="group", group_id=5))
            sent = await own.receive_json()
            await own.send_json({"status": "failed", "retcode": 100, "echo": sent["echo"]})
            answer = await own.receive_json()
            await own.send_json({"status": "ok", "retcode": 0, "echo": answer["echo"]})
            body = json.dumps(event("/echo &#91;x&#93;")).encode()
            headers = {"X-Signature": auth.signature(body, "test-token"), "Authorization": ""}
            headers["Content-Type"] = "application/json"
            response = await session.post(f"{service.chat_url}/event", data=body, headers=headers)
            pushed = await own.receive_json()
            await own.send_json({"status": "ok", "retcode": 0, "echo": pushed.pop("echo")})
            await other.send_json(event("/echo its first", self_id=111))
            assert (await other.receive_json())["params"] == reply("echo:its first")["params"]
            return answer["params"], await response.json(), pushed

    failed = {"group_id": 5, "message": [text("echo:failed")]}
    assert asyncio.run(talk()) == (failed, {}, reply("echo:[x]"))


@asynccontextmanager
async def qq_client(port, route):
    app = web.Application()
    app.add_routes([route])
    runner = web.AppRunner(app, shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port).start()
    yield
    await runner.cleanup()


def test_without_a_socket_replies_go_to_the_http_base(serve):
    port = free_port()
    service = serve(onebot_http_base=f"http://127.0.0.1:{port}")

    async def talk():
        posted = asyncio.Queue()

        async def action(request):
            await posted.put((request.path, request.headers["Authorization"], await request.json()))
            return web.json_response({"status": "ok", "retcode": 0, "data": {"message_id": 1}})

        async with qq_client(port, web.post("/{action}", action)):
            service.chat.post("/event", json=event("/echo hi"), headers={"X-Self-ID": "999"})
            return await posted.get()

    assert asyncio.run(talk()) == ("/send_private_msg", "Bearer out", reply("echo:hi")["params"])


def test_connecting_out_to_a_qq_client(serve):
    port = free_port()

    async def talk():
        received = asyncio.Queue()

        async def accept(request):
            socket = web.WebSocketResponse()
            await socket.prepare(request)
            await socket.send_json(event("/echo hi"))
            await received.put((request.headers["Authorization"], await socket.receive_json()))
            return socket

        async with qq_client(port, web.get("/", accept)):
            await asyncio.to_thread(serve, onebot_ws_uri=f"ws://127.0.0.1:{port}/")
            return await received.get()

    assert asyncio.run(talk()) == ("Bearer out", reply("echo:hi") | {"echo": "1"})


def test_reloading_a_plugin_or_the_config_drops_no_message(serve):
    service = serve()

    async def talk():
        async with aiohttp.ClientSession(service.chat_url, headers=BEARER) as session:

            def disturb():
                for _ in range(3):
                    service.api.post("/plugins/p/restart").raise_for_status()
                    service.api.post("/reload").raise_for_status()

            async def user(user_id):
                for n in itertools.takewhile(lambda _: not reloads.done(), itertools.count()):
                    response = await session.post(
                        "/event", json=event(f"/echo {n}", user_id=user_id)
                    )
                    assert await response.json() == {"actions": [reply(f"echo:{n}", user_id)]}

            reloads = asyncio.ensure_future(asyncio.to_thread(disturb))
            await asyncio.gather(reloads, *map(user, range(2, 30)))

    asyncio.run(talk())
    (service.home / "config.json").write_text("{,}")
    eventually(lambda: "The last good settings stay" in service.log)
    assert service.chat.post("/event", json=event("/echo on")).json() == {
        "actions": [reply("echo:on")]
    }


def test_a_token_is_made_and_is_kept_off_the_network(tmp_path):
    with Service(tmp_path, "--onebot", "127.0.0.1:0") as service:
        assert len(service.secrets["inbound_token"]) > 32
    command = ("run", "--home", tmp_path, "--manage", "127.0.0.1:0", "--onebot", "0.0.0.0:0")
    assert "inbound_trusted_tls_proxy" in hmapdev(*command, status=1).stderr
