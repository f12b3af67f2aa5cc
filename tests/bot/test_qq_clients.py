"""Against a stand-in that is as strict as NapCat."""

import asyncio
import base64
import socket
from contextlib import ExitStack
from urllib.parse import urlsplit

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from hmapdev.bot.links import dialer, routing
from hmapdev.bot.messages.requests import Request
from hmapdev.bot.outbound import outbox
from hmapdev.bot.web import endpoint
from hmapdev.runtime.net import serving
from hmapdev.testing import CallError
from homeagent.onebot.messages import segment, text
from homeagent.onebot.rate import HOME_LIMIT
from tests.bot.declarations import ECHO, NO_BRAKES, handled, send
from tests.napcat import NapCat, message
from tests.qq_account import BOT, GROUP, MEMBERS, TOKEN_REFUSED, USER
from tests.support import PATIENCE

PICTURE = "base64://" + base64.b64encode(b"picture").decode()


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(outbox, "CHUNK_PAUSE_SECONDS", 0)


def node(*content, **author):
    return segment("node", content=list(content), **author)


def test_messages_take_the_forms_that_napcat_accepts(live):
    bot = live(NO_BRAKES, p={})
    qq = bot.connect()

    def delivered(action="send_group_msg", **params):
        qq.account.delivered.clear()
        sent = send(bot.harness, action, **({"group_id": GROUP} | params))
        assert sent["status"] == "sent", sent
        return qq.account.delivered

    (forward,) = delivered("send_private_msg", user_id=USER, message=[node(text("a"))], source="s")
    assert (forward.chat, forward.id) == ("private", USER)
    assert qq.actions[-1]["action"] == "send_private_forward_msg"
    assert qq.actions[-1]["params"]["source"] == "s"
    (forward,) = delivered("send_msg", message_type="private", user_id=USER, message=node(text("")))
    assert forward.chat == "private"

    sticker, as_image = segment("emoji", file=PICTURE), segment("image", file=PICTURE, sub_type=1)
    assert delivered(message=sticker)[0].segments == [as_image]
    before, forward, after = delivered(
        message=[text("before"), node(sticker, user_id=7, name="n"), text("after")]
    )
    assert (before.text, after.text) == ("before", "after")
    assert forward.segments == [node(as_image, user_id=7, uin=7, nickname="n", name="n")]

    mixed = [text("a"), segment("node", content="[CQ:at,qq=all]"), node(text("b"), node(text("c")))]
    (forward,) = delivered("send_group_forward_msg", messages=mixed)
    assert forward.segments == [
        node(text("a")),
        node(text("[CQ:at,qq=all]")),
        node(node(text("b")), node(text("c"))),
    ]


def test_a_timeout_is_unconfirmed_and_the_other_parts_follow(live):
    bot = live(p={})
    qq = bot.connect()
    qq.account.time_out()
    sent = send(bot.harness, "send_group_msg", group_id=GROUP, message="x" * 7000)
    assert sent["status"] == "unconfirmed"
    assert [len(part.text) for part in qq.account.delivered] == [3000, 3000, 1000]


def test_large_frames_pass_and_too_large_ones_keep_the_socket(live):
    bot = live(p=ECHO)
    qq = bot.connect()
    qq.post(message("/echo big", padding="x" * (18 << 20)) | {"post_type": "meta_event"})
    huge = {"action": "send_group_msg", "params": {"message": "x" * (50 << 20)}}
    sent = bot.harness.run(bot.harness.bot.links.carry(huge, "", None))
    assert (sent["status"], "50 MiB" in sent["error"]) == ("failed", True)
    qq.post(message("/echo alive"))
    assert qq.delivered()[0].text == "echo:alive"


def test_files_go_by_content_and_only_if_the_plugin_may_read_them(live):
    bot = live(NO_BRAKES, p={})
    qq, home = bot.connect(), bot.harness.runtime.home
    own = home.plugins / "p" / "图 1.png"
    own.write_bytes(b"picture")
    (own.parent / "link").symlink_to(home.secrets_file)
    for source in (str(own), own.as_uri(), own.name, f"./{own.name}"):
        send(bot.harness, "send_group_msg", group_id=GROUP, message=segment("image", file=source))
        assert qq.account.delivered.pop().segments == [segment("image", file=PICTURE)]
    send(bot.harness, "send_group_msg", group_id=GROUP, message=segment("file", file=str(own)))
    send(bot.harness, "upload_group_file", group_id=GROUP, file=own.as_uri(), name=own.name)
    for upload in qq.account.delivered:
        assert upload.segments == [segment("file", file=PICTURE, name=own.name)]

    qq.actions.clear()
    secrets = str(home.secrets_file)
    sources = [secrets, f"file://{secrets}", "../../secrets.json", "link", f"file:xx{secrets}"]
    attempts = [("send_msg", {"message": segment("image", file=source)}) for source in sources]
    attempts += [
        ("send_msg", {"message": segment("image", file=f"http://x/../..{secrets}")}),
        ("send_msg", {"message": segment("video", file=PICTURE, thumb=secrets)}),
        ("send_msg", {"message": segment("image", url=secrets, type="flash", data=1)}),
        ("send_msg_async", {"message": node(segment("file", path=secrets))}),
        ("upload_group_file", {"file": secrets, "name": "a"}),
        ("send_flash_msg", {"file_path": secrets}),
    ]
    for action, params in attempts:
        with pytest.raises(CallError, match=r"may not read|cannot read|has \.\. in it"):
            send(bot.harness, action, group_id=GROUP, **params)
    assert qq.actions == []


def test_neither_a_reply_nor_a_hook_can_name_another_s_file(bot):
    stolen = [segment("image", file="../../secrets.json")]
    hooked = {"hooks": [handled("send_service.before_send", "swap", blocking=True)]}
    chat = bot(p=ECHO | {"script": {"echo": {"reply": stolen}}})
    assert "操作失败" in chat.say("/echo")[0]
    assert "may not read" in chat.logs
    swap = {"swap": {"arguments": {"message": {"message": stolen}}}}
    with pytest.raises(CallError, match="a hook can add a file"):
        send(bot(p=hooked | {"script": swap}), "send_msg", user_id=2, message="hi")


def test_a_reply_waits_for_the_socket_to_come_back_but_not_for_ever(live, monkeypatch):
    bot = live(p=ECHO)
    first = bot.connect()
    first.post(message("/echo hold"))
    first.close()
    bot.harness.wait_for(lambda: bot.harness.call("p_seen")["calls"])
    bot.harness.call("p_release")
    bot.harness.wait_for(lambda: bot.harness.bot.links.held)
    second = bot.connect()
    assert second.delivered()[0].text == "echo:hold"
    monkeypatch.setattr(routing, "RECONNECT_WAIT_SECONDS", 0.05)
    bot.harness.bot.links.expect("")
    second.close()
    assert "is connected" in send(bot.harness, "send_msg", user_id=USER, message="late")["error"]


def test_an_account_that_connects_again_is_served_by_its_new_socket(live):
    bot = live(p=ECHO)
    old, new = bot.connect(), bot.connect()
    old.post(message("/echo reply"))
    new.delivered()
    send(bot.harness, "send_msg", user_id=USER, message="push")
    assert ([each.text for each in new.delivered()], old.actions) == (["echo:reply", "push"], [])
    assert f"the QQ client of {BOT} connected from 127.0.0.1" in bot.statuses


def test_a_query_reaches_qq_even_while_replies_are_collected(live):
    bot = live(p=ECHO)
    bot.connect()
    request = Request({"kind": "user"}, collected=[])
    query = {"action": "get_group_member_list", "params": {"group_id": GROUP}}
    assert bot.harness.run(bot.harness.bot.outbox.send(query, request, "p"))["data"] == MEMBERS


def test_chinese_text_survives_napcats_http_server(live):
    with NapCat() as napcat:
        bot = live({"onebot_http_base": napcat.url}, p={})
        send(bot.harness, "send_msg", user_id=USER, message="你好" * 1000)
        assert napcat.account.delivered[0].text == "你好" * 1000


def test_a_wrong_token_or_path_is_logged_once(live):
    bot = live(p={})
    for mistake in [{"token": "wrong"}, {"path": "/onebot/v11/ws"}] * 3:
        with pytest.raises(aiohttp.WSServerHandshakeError):
            bot.connect(**mistake)
    assert bot.harness.logs.count("Give the QQ client the inbound_token") == 1
    assert bot.harness.logs.count("'/onebot/v11/ws'") == 1


def test_a_qq_client_that_refuses_our_token_is_reported_once(bot, monkeypatch):
    monkeypatch.setattr(dialer, "REDIAL_SECONDS", 0.01)
    chat = bot(p={})

    async def dial_thrice():
        attempts = asyncio.Queue()

        async def refuse(request):
            await (socket := web.WebSocketResponse()).prepare(request)
            await socket.send_json(TOKEN_REFUSED)
            attempts.put_nowait(None)
            return socket

        async with TestServer(_app(refuse)) as server:
            runtime = chat.runtime
            line = dialer.Dialer(runtime.settings, chat.bot.inbox, chat.bot.links, runtime.journal)
            task = asyncio.create_task(line.stay_connected(str(server.make_url("/"))))
            for _ in range(3):
                await attempts.get()
            task.cancel()

    chat.run(dial_thrice())
    assert chat.logs.count("Set onebot_token") == 1
    assert not [entry for entry in chat.journal if "connected" in entry.text]


def _app(handler):
    app = web.Application()
    app.router.add_get("/", handler)
    return app


def test_half_sent_requests_time_out(skip_time, live, monkeypatch):
    monkeypatch.setattr(serving, "REQUEST_SECONDS", 600)
    monkeypatch.setattr(endpoint, "REQUEST_SECONDS", 600)
    bot = live(p={})
    address = urlsplit(bot.url)
    whole = b"GET /health HTTP/1.1\r\nHost: x\r\n\r\n"
    signed = b"POST /event HTTP/1.1\r\nHost: x\r\nX-Signature: 0\r\nContent-Length: 9\r\n\r\n{"
    with ExitStack() as stack:
        connections = []
        for start in (b"", whole[:20], whole + whole[:20], signed):
            connection = socket.create_connection(
                (address.hostname, address.port), timeout=PATIENCE
            )
            connections.append(stack.enter_context(connection))
            connection.sendall(start)
        bot.health()  # A later request, so the server has read those.
        bot.harness.do(lambda: skip_time(600))
        assert b" 408 " in connections.pop().recv(4096)
        for connection in connections:
            while connection.recv(4096):
                pass


def test_a_client_that_asks_before_it_sends_a_body_is_told_to_go_on(live):
    address = urlsplit(live(p={}).url)
    asks = b"POST /event HTTP/1.1\r\nHost: x\r\nX-Signature: 0\r\nExpect: 100-continue\r\n"
    with socket.create_connection((address.hostname, address.port), timeout=PATIENCE) as connection:
        connection.sendall(asks + b"Content-Length: 2\r\n\r\n")
        assert connection.recv(4096) == b"HTTP/1.1 100 Continue\r\n\r\n"
        connection.sendall(b"{}")
        assert b" 401 " in connection.recv(4096)


def test_strangers_make_room_but_a_client_with_the_token_stays(live, monkeypatch):
    monkeypatch.setattr(serving, "MAX_STRANGERS", 50)
    monkeypatch.setattr(serving, "REQUEST_SECONDS", 600)
    bot = live(p=ECHO)
    qq, address = bot.connect(), urlsplit(bot.url)
    with ExitStack() as stack:
        strangers = []
        for _ in range(150):
            connection = socket.create_connection(
                (address.hostname, address.port), timeout=PATIENCE
            )
            strangers.append(stack.enter_context(connection))
        assert [connection.recv(1) for connection in strangers[:100]] == [b""] * 100
        qq.post(message("/echo served"))
        assert qq.delivered()[0].text == "echo:served"
        strangers[-1].sendall(b"GET /health HTTP/1.1\r\nHost: x\r\n\r\n")
        assert b" 401 " in strangers[-1].recv(4096)
    assert "disconnected" not in bot.harness.logs


def test_notices_reach_their_handlers(live):
    notices = [handled("group_increase", "welcome"), handled("friend", "befriend")]
    qq = live(p={"listeners": notices}).connect()
    about = {"self_id": BOT, "user_id": USER}
    qq.post(about | {"post_type": "notice", "notice_type": "group_ban", "group_id": GROUP})
    qq.post(about | {"post_type": "notice", "notice_type": "group_increase", "group_id": GROUP})
    qq.delivered()
    qq.post(about | {"post_type": "request", "request_type": "friend"})
    assert [(each.chat, each.text) for each in qq.delivered(2)] == [
        ("group", "welcome:"),
        ("private", "befriend:"),
    ]


def test_the_agent_answers_an_injection_on_qq(live):
    bot = live({"persona": "一只猫"}, p={})
    qq, model = bot.connect(), bot.harness.model
    model.call_tool("output_send__qq", payload="no chat")
    model.call_tool("output_send__qq", payload="/etc/hosts", type="image", meta='{"user_id":1}')
    model.call_tool("output_send__qq", payload="[CQ:x]", meta=f'{{"group_id": "{GROUP}"}}')
    model.reply("")
    bot.harness.turn("The feed has news.")
    assert qq.account.delivered == [("group", GROUP, [text("[CQ:x]")])]
    assert "一只猫" in model.requests[0]["messages"][0]["content"]
    assert "meta is" in model.requests[1]["messages"][-1]["content"]


def test_the_chat_that_an_injection_names_learns_of_a_failed_turn(live):
    bot = live(p={})
    qq = bot.connect()
    bot.harness.model.respond({"error": "a secret detail"}, 400)
    for source in ("p", f"group:{GROUP}", f"user:{USER}"):
        injection = {"text": "The feed has news.", "channel": "qq", "source": source}
        with pytest.raises(CallError, match="invalid_request"):
            bot.harness.call("p_x_call", method="io.injectInputSync", params=injection)
    delivered = qq.delivered(2)
    assert [each[:2] for each in delivered] == [("group", GROUP), ("private", USER)]
    assert all(each[2][0]["data"]["text"].startswith("操作失败") for each in delivered)


def test_that_chat_is_told_only_once_that_the_home_s_tokens_are_spent(live):
    bot = live({"limits": {"model_tokens_per_day": 1}}, p={})
    qq = bot.connect()
    bot.harness.model.reply("the last")
    bot.harness.turn("hi")
    for source in (f"group:{GROUP}", f"group:{GROUP}", f"user:{USER}"):
        injection = {"text": "The feed has news.", "channel": "qq", "source": source}
        with pytest.raises(CallError, match="model_tokens_per_day"):
            bot.harness.call("p_x_call", method="io.injectInputSync", params=injection)
    told = [(each[0], each[2][0]["data"]["text"]) for each in qq.delivered(2)]
    assert told == [("group", HOME_LIMIT), ("private", HOME_LIMIT)]
