"""What QQ and NapCat do that the protocol does not lead one to expect."""

import asyncio
import base64
import json
import random
import time
from types import SimpleNamespace

import pytest

from homeagent.onebot import replays
from homeagent.onebot.client import Client
from homeagent.onebot.messages import segment, text
from tests.bot.declarations import NO_BRAKES, handled, send
from tests.napcat import NapCat, heartbeat, message, notice, post
from tests.qq_account import ADMIN, BOT, GROUP, UNKNOWN_USER, USER

DAY = 86400
LARGE = random.Random(0).randbytes(3 << 20)


@pytest.fixture
def listening(live):
    """A bot, and a function that gives how many of some events reached its plugin."""
    kinds = "message", "notice", "request"
    silent = {handled(kind)["handler"]: {} for kind in kinds}
    bot = live(p={"listeners": [handled(kind) for kind in kinds], "script": silent})
    qq = bot.connect()

    def heard(*events):
        before = len(bot.harness.call("p_seen")["calls"])
        qq.post(*events, notice("last"))
        bot.harness.wait_for(lambda: len(bot.harness.call("p_seen")["calls"]) > before)
        bot.harness.wait_for(lambda: not bot.harness.bot.inbox.pending)
        return len(bot.harness.call("p_seen")["calls"]) - before - 1

    return bot, heard


def test_a_replayed_notice_is_heard_once_but_a_real_repeat_is_heard(listening):
    bot, heard = listening
    now = int(time.time())
    assert heard(*(notice("group_increase", time=now + n) for n in range(4))) == 1
    assert bot.health()["dropped"]["replays"] == 3
    assert heard(notice("group_increase", user_id=5), notice("group_increase", group_id=5)) == 2
    assert heard(notice("group_decrease"), notice("group_increase")) == 2
    assert heard(*(notice("group_admin", sub_type=s) for s in ("set", "set", "unset", "set"))) == 3
    assert heard(*(notice("group_recall", message_id=n) for n in (1, 2, 1))) == 2
    assert heard(*[notice("notify", sub_type="poke")] * 2) == 2
    asked = notice(None, post_type="request", request_type="friend")
    assert heard(*(asked | {"flag": flag} for flag in "aba")) == 2


def test_a_notice_is_new_again_after_a_while(listening, monkeypatch):
    _, heard = listening
    monkeypatch.setattr(replays, "MAX_AGE_SECONDS", 0)
    assert heard(notice("friend_add"), notice("friend_add")) == 2


@pytest.mark.parametrize("skew", [0, -3 * DAY, 3 * DAY])
def test_an_old_message_is_judged_by_its_clients_clock(listening, skew):
    bot, heard = listening
    now = int(time.time()) + skew
    own = message("the bot's", time=now - DAY, post_type="message_sent")
    assert heard(heartbeat(time=now), own, message("old", time=now - DAY)) == 0
    assert sum(replays.TOO_OLD in entry.text for entry in bot.harness.journal[:]) == 1
    assert heard(heartbeat(time=now), message("late", time=now - 60), message("", time=now)) == 2
    assert heard(message("another account's", time=now - DAY, self_id=BOT + 1)) == 1
    assert heard(message("a letter", time=now - DAY, platform="mail")) == 1


def test_no_odd_time_makes_the_bot_deaf(listening, monkeypatch):
    _, heard = listening
    now = int(time.time())
    assert heard(*(message("hi", time=each) for each in (now * 1000, now, 0, None, now))) == 5
    assert heard(heartbeat(time=now + DAY), heartbeat(), message("the clock was set right")) == 1
    monkeypatch.setattr(replays, "MAX_AGE_SECONDS", 0)
    assert heard(*(message("from a script", time=1234, self_id=7) for _ in range(3))) == 3


@pytest.mark.parametrize("by_socket", [True, False])
@pytest.mark.parametrize("sign", [notice("bot_offline", message="别处登录"), heartbeat(False)])
@pytest.mark.parametrize("is_back_by_message", [True, False])
def test_being_logged_out_is_logged_and_shown(live, by_socket, sign, is_back_by_message):
    bot = live(p={})
    harness, qq = bot.harness, bot.connect()

    def give(event):
        if by_socket:
            qq.post(event)
        else:
            address = bot.url.removeprefix("http://")
            assert post(address, event, secret="test-token", path="/event") == 200

    def logged(words):
        return [entry.text for entry in harness.journal[:] if words in entry.text]

    for event in (heartbeat(), sign, sign, heartbeat(None)):
        give(event)
    harness.wait_for(lambda: logged(f"{BOT} is logged out"))
    assert bot.health().items() >= {"status": "degraded", "logged_out": [str(BOT)]}.items()
    [warning] = harness.do(harness.runtime.supervisor.status)["warnings"]
    assert f"{BOT} is logged out" in warning
    give(message("hi") if is_back_by_message else heartbeat())
    harness.wait_for(lambda: logged(f"{BOT} is logged in again"))
    assert bot.health().items() >= {"status": "ok", "logged_out": []}.items()
    [line] = logged("is logged out")
    assert sign.get("message", "") in line


@pytest.mark.parametrize(
    ("action", "params", "enough", "too_little"),
    [
        ("set_group_kick", {"user_id": USER}, "admin", "member"),
        ("set_group_kick_async", {"user_id": USER}, "admin", "member"),
        ("set_group_kick_members", {"user_id": [str(USER)]}, "admin", "member"),
        ("set_group_admin", {"user_id": USER, "enable": True}, "owner", "admin"),
        ("set_group_special_title", {"user_id": USER, "special_title": "龙王"}, "owner", "admin"),
        ("set_group_leave", {}, "member", "owner"),
    ],
)
def test_what_napcat_does_not_check_is_read_back(
    live, monkeypatch, action, params, enough, too_little
):
    monkeypatch.setattr("homeagent.onebot.readback._PAUSES", (0, 0))
    bot = live({"grants": {"p": ["moderate"]}}, p={})
    qq = bot.connect()
    qq.account.members = [member | {"title": ""} for member in qq.account.members]
    for role, status in ((too_little, "unconfirmed"), (enough, "sent")):
        qq.account.set_role(role)
        assert send(bot.harness, action, group_id=GROUP, **params)["status"] == status
    assert [each["action"] for each in qq.actions].count(action) == 2


def test_a_client_that_cannot_be_asked_leaves_it_unconfirmed(live, monkeypatch):
    monkeypatch.setattr("homeagent.onebot.readback._PAUSES", (0,))
    bot = live({"grants": {"p": ["moderate"]}}, p={})
    bot.connect().account.unsupported.add("get_group_member_list")
    sent = send(bot.harness, "set_group_kick", group_id=GROUP, user_id=ADMIN)
    assert sent["status"] == "unconfirmed"


@pytest.mark.parametrize(
    ("action", "params"),
    [
        ("send_private_msg", {"message": "secret"}),
        ("send_private_msg_async", {"message": "secret"}),
        ("send_msg", {"message_type": "private", "message": "secret"}),
        ("send_private_forward_msg", {"messages": [segment("node", content=[text("secret")])]}),
    ],
)
def test_a_private_message_is_never_posted_in_its_group(live, action, params):
    bot = live(NO_BRAKES, p={})
    qq = bot.connect()
    sent = [
        send(bot.harness, action, user_id=user, group_id=GROUP, **params)["status"]
        for user in (UNKNOWN_USER, USER)
    ]
    assert sent == ["failed", "sent"]
    assert [each[:2] for each in qq.account.delivered] == [("private", USER)]
    # A member who is no friend can only be reached through the group.
    assert qq.actions[-1]["params"]["group_id"] == GROUP


def test_a_plugin_s_own_client_keeps_a_private_message_out_of_the_group():
    with NapCat() as qq:
        for user in (UNKNOWN_USER, USER):
            params = {"user_id": user, "group_id": GROUP, "message": "secret"}
            asyncio.run(Client(qq.url).act("send_private_msg", **params))
        assert [each[:2] for each in qq.account.delivered] == [("private", USER)]


def send_picture(bot, file):
    picture = {"type": "image", "data": {"file": file}}
    action = {"action": "send_group_msg", "params": {"group_id": GROUP, "message": [picture]}}
    sent = bot.harness.run(bot.harness.bot.outbox.send(action, None, "p"))
    assert picture["data"]["file"].startswith(("base64://", "data:"))
    return sent


@pytest.mark.parametrize("form", ["path", "base64", "lines", "data"])
def test_a_large_file_goes_in_pieces(live, form):
    bot = live(p={})
    qq, path = bot.connect(), bot.harness.runtime.home.data / "p" / "图.png"
    path.write_bytes(LARGE)
    file = {
        "path": str(path),
        "base64": f"base64://{base64.b64encode(LARGE).decode()}",
        "lines": f"base64://{base64.encodebytes(LARGE).decode()}",
        "data": f"data:image/png;base64,{base64.b64encode(LARGE).decode()}",
    }[form]
    assert send_picture(bot, file)["status"] == "sent"
    [delivery] = qq.account.delivered
    assert qq.account.files[delivery.segments[0]["data"]["file"]] == LARGE
    assert max(len(json.dumps(action)) for action in qq.actions) < 1.01 * 2**20


def test_a_file_of_30_mib_arrives_whole(live):
    bot = live(p={})
    qq, path = bot.connect(), bot.harness.runtime.home.data / "p" / "large.zip"
    path.write_bytes(LARGE * 10)
    sent = send(bot.harness, "upload_group_file", group_id=GROUP, file=str(path), name="large.zip")
    assert (sent["status"], len(qq.actions)) == ("sent", 42)
    assert qq.account.files[qq.actions[-1]["params"]["file"]] == LARGE * 10


def test_a_client_that_takes_no_pieces_gets_the_file_whole(live):
    bot = live(p={})
    qq, file = bot.connect(), f"base64://{base64.b64encode(LARGE).decode()}"
    qq.account.unsupported.add("upload_file_stream")
    assert send_picture(bot, file)["status"] == "sent"
    assert qq.account.delivered[0].segments[0]["data"]["file"] == file


def test_pieces_go_over_http_too_and_a_lost_one_fails_the_send(live):
    file = f"base64://{base64.b64encode(LARGE).decode()}"
    with NapCat() as napcat:
        bot = live({"onebot_http_base": napcat.url}, p={})
        napcat.respond(200, {"status": "ok", "data": {"status": "chunk_received"}})
        napcat.drop()
        assert send_picture(bot, file)["status"] == "failed"
        assert napcat.account.delivered == []
        assert send_picture(bot, file)["status"] == "sent"
        assert list(napcat.account.files.values()) == [LARGE]


def test_a_client_whose_clock_is_fast_is_heard_but_its_replays_are_not(monkeypatch):
    clocks, now = replays.Clocks(), 0
    monkeypatch.setattr(replays, "time", SimpleNamespace(monotonic=lambda: now))

    def is_old(seconds_ago=0):
        clocks.is_old(heartbeat(time=10**9 + now + 900))
        return clocks.is_old(message("hi", time=10**9 + now - seconds_ago))

    assert [is_old(ago) for ago in (9000, 9000, 8000)] == [True] * 3
    heard = []
    for now in range(0, 10, 3):
        heard += [now] * (not is_old())
    assert (heard, is_old(86_400), is_old()) == ([6, 9], True, False)


def test_a_simulated_notice_is_never_a_replay(bot):
    chat = bot(p={"listeners": [handled("group_increase")]})
    replies = [chat.notice("group_increase", user=2, group=5) for _ in range(2)]
    assert replies == [["group_increase:"]] * 2
