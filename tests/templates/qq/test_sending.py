import base64
import os
import socket

import pytest

from hmapdev.runtime.errors import CallError
from homeagent.onebot.media import MAX_FILE
from tests.loopback import silent_server
from tests.napcat import GROUP, USER, NapCat, message
from tests.qq_account import FRIENDS, GROUPS, MEMBERS
from tests.templates.qq.conftest import Bot

PICTURE = f"base64://{base64.b64encode(b'picture').decode()}"


def test_text_stays_text_and_a_reply_takes_either_id(bot):
    event = bot.hear("hi", message_id=-987654)
    for reply_to in (1, str(event["message_id"])):
        assert bot.send("[CQ:at,qq=all]", user_id=str(USER), reply_to=reply_to)["status"] == "sent"
    reply = {"type": "reply", "data": {"id": "-987654"}}
    text = {"type": "text", "data": {"text": "[CQ:at,qq=all]"}}
    sent = "send_private_msg", {"user_id": USER, "message": [reply, text]}
    assert bot.napcat.actions == [sent, sent]


def test_a_bad_request_sends_nothing(bot):
    for meta in ("", "[]", "{}", '{"group_id": "all"}', '{"group_id": true}', '{"user_id": 1.5}'):
        assert "meta must" in bot.call("output_send__qqbot", payload="x", meta=meta)["content"]
    assert "type must" in bot.send("x", "video")["content"]
    assert bot.napcat.actions == []


def test_a_send_is_tried_once_and_reported_as_it_went(bot):
    napcat = bot.napcat
    napcat.fail("muted")
    assert "muted (retcode 200)" in bot.send("x")["content"]
    for trouble in (napcat.queue, napcat.drop, lambda: napcat.respond(502)):
        trouble()
        assert bot.send("x")["status"] == "unconfirmed"
    for token, why in [("wrong", "token is wrong"), ("a\nb", "not printable")]:
        bot.set("token", token)
        result = bot.send("x")
        assert (result["status"], why in result["content"]) == ("error", True)
    bot.set("token", "")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for url in (
            f"http://127.0.0.1:{deaf.getsockname()[1]}",
            napcat.url.removeprefix("http://"),
        ):
            bot.set("napcat_url", url)
            result = bot.send("x")
            assert (result["status"], "cannot reach" in result["content"]) == ("error", True)
    assert len(napcat.actions) == 4


def test_a_send_that_times_out_is_unconfirmed_and_not_repeated(bot):
    with silent_server() as url:
        bot.set("napcat_url", url)
        bot.set("timeout", 0.1)
        assert bot.send("x")["status"] == "unconfirmed"


def test_the_token_goes_to_no_proxy_and_follows_no_redirect(bundle, napcat, monkeypatch):
    with NapCat() as other:
        for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
            monkeypatch.setenv(name, other.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        with Bot(bundle, napcat) as bot:
            napcat.respond(302, headers={"Location": f"{other.url}/send_group_msg"})
            assert [bot.send("x")["status"] for _ in range(2)] == ["error", "sent"]
        assert other.actions == []


def test_media_goes_as_a_url_or_as_content(bot):
    path = bot.data / "图 1.png"
    path.write_bytes(b"picture")
    data_uri = PICTURE.replace("base64://", "data:image/png;base64,")
    url = "https://pictures.example/a.png"
    for source in (path.name, str(path), path.as_uri(), PICTURE, data_uri, url):
        assert bot.send(source, "image")["status"] == "sent"
        image = {"type": "image", "data": {"file": url if source == url else PICTURE}}
        assert bot.napcat.actions[-1][1]["message"] == [image]
    for kind in ("voice", "audio"):
        bot.send(PICTURE, kind)
        assert bot.napcat.actions[-1][1]["message"][0]["type"] == "record"
    bot.send(path.name, "file")
    bot.send(PICTURE, "file", user_id=USER, name="../a.txt")
    assert bot.napcat.actions[-2:] == [
        ("upload_group_file", {"group_id": GROUP, "file": PICTURE, "name": path.name}),
        ("upload_private_file", {"user_id": USER, "file": PICTURE, "name": "_._a.txt"}),
    ]


def test_no_other_file_and_no_url_of_napcats_can_be_sent(bot):
    outside, store = bot.data.with_name("qqbot-other"), bot.data / ".private/messages.db"
    outside.write_text("private")
    (bot.data / "out").symlink_to(outside)
    (bot.data / "in").symlink_to(store)
    (bot.data / "loop").symlink_to("loop")
    os.mkfifo(bot.data / "pipe")
    with (bot.data / "huge").open("wb") as huge:
        huge.truncate(MAX_FILE + 1)
    paths = [outside, outside.as_uri(), "../qqbot-other", "file://%2e%2e/qqbot-other", store]
    names = ["out", "in", "loop", "pipe", "huge", ".", "a\0b", ".private/messages.db-wal"]
    hosts = ["127.0.0.1", "LOCALHOST.", "127.1", "0x7f000001", "[::ffff:127.0.0.1]", "a@127.0.0.1"]
    urls = [f"{bot.napcat.url.replace('127.0.0.1', host)}/get_friend_list" for host in hosts]
    for source in map(str, [*paths, *names, *urls, "base64://!"]):
        for kind in ("image", "file"):
            assert "cannot send that" in bot.send(source, kind)["content"], source
    assert bot.napcat.actions == []


def test_the_lists(bot):
    assert bot.call("qqbot_get_groups") == {"groups": GROUPS}
    assert bot.call("qqbot_get_groups", keyword="PYTHON") == {"groups": GROUPS[:1]}
    assert bot.call("qqbot_get_friends") == {"friends": FRIENDS}
    assert bot.call("qqbot_get_members", group_id=GROUP) == {"members": MEMBERS}
    bot.set("dm_policy", "allowlist")
    assert bot.call("qqbot_get_friends") == {"friends": FRIENDS[:1]}
    crowd = [MEMBERS[1] | {"user_id": 50000 + n, "card": f"同学{n}"} for n in range(2000)]
    bot.napcat.account.members = crowd
    last = bot.call("qqbot_get_members", group_id=GROUP, page=20)
    assert last == {"total": 2000, "members": crowd[1900:]}
    found = bot.call("qqbot_get_members", group_id=GROUP, keyword="同学1999")
    assert found == {"members": crowd[1999:]}
    bot.napcat.fail("offline")
    with pytest.raises(CallError, match="offline"):
        bot.call("qqbot_get_friends")


def test_a_groups_history_is_napcats_or_else_the_stores(bot):
    bot.hear("stored", group=GROUP)
    bot.napcat.respond(200, {"status": "ok", "data": {"messages": [message("a"), message("b")]}})
    found = bot.call("qqbot_get_history", group_id=GROUP, count=2)
    assert [m["text"] for m in found["messages"]] == ["a", "b"]
    found = bot.call("qqbot_get_history", group_id=GROUP)
    assert [m["id"] for m in found["messages"]] == [1]
    assert "NapCat gave no history" in found["note"]
