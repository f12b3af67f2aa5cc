"""What plugins see of QQ's messages and notices, and the NapCat adapter's APIs."""

import base64
import hashlib
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import AsyncMock

import pytest

from hmapdev.bot.links.simulated.chat import Utterance
from hmapdev.bot.messages import events
from hmapdev.testing import Harness
from homeagent.onebot import addresses
from homeagent.onebot.messages import segment, text
from tests.families.maibot.helpers import folder, needs, run
from tests.napcat import NapCat
from tests.released.stored import unpacked
from tests.support import PATIENCE

BODY = r"""
    second = None

    @HookHandler("chat.receive.after_process")
    async def watch(self, message, **_):
        seen.append(message)
        if message["processed_plain_text"] == "first":
            self.second = asyncio.Event()
            await self.second.wait()
        elif self.second:
            self.second.set()

    @Command("pat", pattern=r"^/pat\s+@(?P<name>\S+)")
    async def pat(self, matched_groups, stream_id, message, **_):
        own = await self.ctx.message.get_by_id(message["message_id"])
        await self.ctx.send.text(f"{matched_groups['name']} {own}", stream_id)
        return True, "", True

    @Command("boom", pattern="^boom")
    async def boom(self, **_):
        raise ValueError("no luck")

    @HookHandler("chat.command.after_execute")
    async def after(self, success, response, intercept_message_level, continue_process, **_):
        self.outcome = [success, response, intercept_message_level, continue_process]

    @HookHandler("send_service.after_send")
    async def sent(self, message, **_):
        self.last_sent = message
"""
GRANTED = ["send.text", "send.image", "send.hybrid", "message.get_by_id", "api.call", "api.list"]
GRANTED += ["person.get_value", "person.get_id"]


@pytest.fixture(scope="module")
def bot(tmp_path_factory):
    adapter = needs("maibot-team.napcat-adapter")
    root = folder(tmp_path_factory.mktemp("qq"), BODY, capabilities=GRANTED, dependencies=adapter)
    with Harness(root, config={"bot_name": "麦麦"}) as harness:
        yield harness


@pytest.fixture
def napcat(bot, monkeypatch):
    with NapCat() as running:
        bot.configure({"onebot_http_base": running.url})
        monkeypatch.setattr(bot.bot.transcript, "takes_all", False)
        yield running


def receive(bot, event):
    """Give the message as the hook saw it."""
    bot.run(bot.bot.inbox.answer(events.read(event), 0))
    return run(bot, "seen[-1]")


def heard(bot, *segments, user=42, **changes):
    return receive(bot, bot.bot.chat.event_for(Utterance(list(segments), user, 9)) | changes)


def ok(data):
    return {"status": "ok", "retcode": 0, "data": data}


def test_a_pattern_sees_names_and_a_command_not_its_own_message(bot):
    heard(bot, text("hi"), user=77, sender={"nickname": "Ann", "card": "安"})
    assert bot.say([text("/pat"), segment("at", qq="77")], group=9) == ["安 None"]
    message = run(bot, "seen[-1]")
    at = {"target_user_id": "77", "target_user_nickname": "Ann", "target_user_cardname": "安"}
    assert (message["processed_plain_text"], message["raw_message"][1]["data"]) == ("/pat @安", at)
    assert run(bot, "c.message.get_by_id(i)", i=message["message_id"])["is_command"] is True
    cards = run(
        bot, "c.person.get_value(p, 'group_cardname_list')", p=hashlib.md5(b"qq_77").hexdigest()
    )
    assert cards == [{"group_id": "9", "group_cardname": "安"}]


def test_a_quote_is_filled_in_and_is_never_taken_for_a_command(bot):
    quoted = heard(bot, text("/pat @x"), user=78)
    assert bot.say([segment("reply", id=quoted["message_id"]), text("no")], group=9) == []
    message = run(bot, "seen[-1]")
    assert message["processed_plain_text"] == "[回复了user78的消息: /pat @x] no"
    assert message["raw_message"][0]["data"] == {
        "target_message_id": quoted["message_id"],
        "target_message_content": "/pat @x",
        "target_message_sender_id": "78",
        "target_message_sender_nickname": "user78",
        "target_message_sender_cardname": None,
    }
    elsewhere = heard(bot, segment("reply", id=quoted["message_id"]), group_id=10)
    assert elsewhere["raw_message"][0]["data"]["target_message_content"] is None


def test_flags_and_routes_are_the_napcat_adapters(bot):
    message = heard(bot, text("麦麦"), segment("face", id="14", raw={"faceText": "/微笑"}))
    assert message["raw_message"][1] == {"type": "text", "data": "[表情：微笑]"}
    assert not any(value is True for value in message.values())
    assert message["received_at"].startswith(time.strftime("%Y-"))
    assert message["message_info"]["group_info"]["group_name"] == "group_9"
    route = {"self_id": "10000", "napcat_message_type": "group", "platform_io_target_group_id": "9"}
    assert message["message_info"]["additional_config"] == route


def test_pictures_have_their_bytes_or_become_text(bot, server, monkeypatch):
    server.content, url = b"picture", f"http://127.0.0.1:{server.server_port}/a"
    sticker = segment("image", url=url, sub_type=7, summary="[动画表情]")
    assert heard(bot, sticker)["raw_message"] == [{"type": "text", "data": "[emoji]"}]
    assert server.asked == []
    monkeypatch.setattr(addresses, "is_public_url", AsyncMock(return_value=True))
    message = heard(bot, sticker, segment("image", url=url, sub_type=0))
    whole = {"data": "", "hash": hashlib.sha256(b"picture").hexdigest(), "url": url}
    whole["binary_data_base64"] = base64.b64encode(b"picture").decode()
    assert message["raw_message"] == [{"type": "emoji"} | whole, {"type": "image"} | whole]
    assert message["processed_plain_text"] == "[表情包] "


def test_a_large_picture_reaches_a_hook(bot):
    encoded = base64.b64encode(bytes(6 << 20)).decode()
    bot.say([segment("image", file=f"base64://{encoded}")], group=9)
    assert run(bot, "len(seen.pop()['raw_message'][0]['binary_data_base64'])") == len(encoded)


def test_a_forward_is_read_from_qq(bot, napcat):
    inner = {"sender": {"user_id": 5, "nickname": "甲"}, "message": [text("里面")], "message_id": 3}
    napcat.respond(200, ok({"messages": [inner]}))
    message = heard(bot, segment("forward", id="7" * 19))
    (node,) = message["raw_message"][0]["data"]
    assert (node["user_nickname"], node["content"]) == ("甲", [{"type": "text", "data": "里面"}])
    assert "【甲】: 里面" in message["processed_plain_text"]


def test_a_notice_reaches_the_receive_hooks(bot):
    poke = {"post_type": "notice", "notice_type": "notify", "sub_type": "poke", "self_id": 10000}
    poke |= {"user_id": 4242, "target_id": 10000, "group_id": 9}
    message = receive(bot, poke)
    additional = message["message_info"]["additional_config"]
    assert (additional["napcat_notice_sub_type"], additional["napcat_notice_payload"]) == (
        "poke",
        poke,
    )
    assert (message["is_notify"], message["raw_message"][0]["type"]) == (True, "text")


def test_a_receive_hook_can_wait_for_the_users_next_message(bot):
    with ThreadPoolExecutor() as pool:
        first = pool.submit(bot.say, "first", group=9)
        bot.wait_for(lambda: run(bot, "bool(self.second)"))
        bot.say("second", group=9)
        assert first.result(timeout=PATIENCE) == []


def test_a_command_that_raises_sends_nothing(bot):
    assert bot.say("boom", group=9) == []
    assert run(bot, "self.outcome") == [False, "no luck", False, True]
    assert "no luck" in bot.logs


def test_a_sent_message_is_described(bot):
    stream = heard(bot, text("hi"), group_name="茶馆")["session_id"]
    picture = {"type": "image", "content": "AAAA"}
    run(bot, "c.send.hybrid([{'type': 'text', 'data': '看'}, p], s)", p=picture, s=stream)
    message = run(bot, "self.last_sent")
    assert (message["processed_plain_text"], message["is_picture"]) == ("看 [图片]", False)
    assert message["message_info"]["group_info"]["group_name"] == "茶馆"
    run(bot, "c.send.hybrid([p], s, processed_plain_text='猫')", p=picture, s=stream)
    message = run(bot, "self.last_sent")
    assert (message["processed_plain_text"], message["is_picture"]) == ("猫", True)


def test_the_napcat_apis_use_our_own_link(bot, napcat):
    def call(name, **arguments):
        return run(bot, "c.api.call(n, **a)", n=f"adapter.napcat.{name}", a=arguments)

    napcat.respond(200, ok({"role": "admin"}))
    assert call("group.get_group_member_info", group_id="9", user_id=5) == {"role": "admin"}
    napcat.fail()
    assert call("system.get_login_info") is None
    napcat.respond(200, ok(None))
    bot.configure({"grants": {"test_demo": ["moderate"]}})
    assert call("group.send_group_notice", params={"group_id": 9})["status"] == "ok"
    napcat.fail("not an admin")
    assert "not an admin" in call("message.delete_msg", message_id="3")["error"]
    assert napcat.actions == [
        ("get_group_member_info", {"group_id": 9, "user_id": 5, "no_cache": True}),
        ("get_login_info", {}),
        ("_send_group_notice", {"group_id": 9}),
        ("delete_msg", {"message_id": 3}),
    ]
    assert "takes no group_id" in call("group.set_group_card", group_id=9)["error"]
    bot.configure({"grants": {"test_demo": []}})
    assert len(run(bot, "c.api.list(plugin_id='maibot-team.napcat-adapter')")) > 150


def test_a_ban_and_credentials_need_the_owners_grant(bot, napcat):
    ban = "c.api.call('adapter.napcat.group.set_group_ban', group_id=9, user_id=5, duration=60)"
    named = "c.api.call('adapter.napcat.action.call', action_name=n)"
    assert "hmapdev plugins grant test_demo moderate" in run(bot, ban)["error"]
    assert "moderate" in run(bot, named, n="set_group_kick_async")["error"]
    bot.configure({"grants": {"test_demo": ["moderate"]}})
    assert "credentials" in run(bot, named, n="get_cookies")["error"]
    assert napcat.actions == []
    napcat.respond(200, ok(None))
    assert run(bot, ban)["status"] == "ok"
    assert napcat.actions == [("set_group_ban", {"group_id": 9, "user_id": 5, "duration": 60})]


def test_the_history_that_0_1_0_stored_is_upgraded(tmp_path, start_plugin):
    granted = ["message.get_by_time", "database.get"]
    bot = start_plugin(folder(tmp_path, capabilities=granted), home=unpacked("home", tmp_path))
    bot.say("new", group=20001)
    messages = run(bot, "c.message.get_by_time(0, 1e11)")
    assert {each["processed_plain_text"]: each["is_command"] for each in messages} == {
        "/count": True,
        "第 1": False,
        "/hello": True,
        "你好！": False,
        "早上好": False,
        "new": False,
    }
    (person,) = run(bot, "c.db.get('PersonInfo')")
    assert (person["is_known"], person["user_nickname"]) == (True, "user10001")
    assert all(chat["created_timestamp"] for chat in run(bot, "c.db.get('ChatSession')"))
