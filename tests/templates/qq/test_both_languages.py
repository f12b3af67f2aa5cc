"""What the templates in Python and in Go must both do. One plugin of each serves all the tests."""

import base64
import random
import re
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from hmapdev.runtime.errors import CallError
from homeagent.onebot.rate import HOME_LIMIT, TOO_FAST
from homeagent.onebot.replays import TOO_OLD
from tests.families.go.fixtures import go_store  # noqa: F401
from tests.napcat import ADMIN, BOT, GROUP, USER, NapCat, heartbeat, message, notice
from tests.support import hmapdev
from tests.templates.qq.conftest import SECRET, TOKEN, Bot


@pytest.fixture(scope="module", params=["python", "go"])
def either_bundle(request, tmp_path_factory):
    if request.param == "python":
        return request.getfixturevalue("bundle")
    env, parent = request.getfixturevalue("go_store"), tmp_path_factory.mktemp("go")
    hmapdev("init", "qqbot", "--template", "qq", "--go", cwd=parent, env=env)
    hmapdev("build", cwd=parent / "qqbot", env=env)
    return next(parent.glob("qqbot/dist/*.hmap"))


@pytest.fixture(scope="module")
def running(either_bundle):
    with NapCat(TOKEN) as napcat, Bot(either_bundle, napcat, usual={}) as bot:
        bot.defaults = bot.do(lambda: bot.runtime.settings.definitions("qqbot"))
        yield bot


@pytest.fixture
def bot(running):
    """With the defaults, but for its addresses, tokens and admin."""
    for key in ("dm_policy", "group_policy", "dm_allowlist", "group_allowlist"):
        running.set(key, running.defaults[key].default)
    running.set("secret", SECRET)
    running.set("admin", ADMIN)
    running.set("napcat_url", running.napcat.url)
    running.napcat.reset()
    return running


@pytest.fixture
def unshared_bot(either_bundle, napcat):
    """For a test that leaves something behind, such as a model or a count."""
    with Bot(either_bundle, napcat, usual={}) as bot:
        yield bot


def hears(bot, **sender):
    """The notice that a message gets, if any. The admin's next one shows that it was dealt with."""
    before = len(bot.injections)
    bot.hear("hi", **sender)
    last = f'"{before}"'
    bot.hear("next", user=ADMIN, sender={"nickname": str(before)})
    bot.wait_for(lambda: any(last in each["text"] for each in bot.injections[before:]))
    return "".join(each["text"] for each in bot.injections[before:-1])


def test_by_default_only_the_admin_is_heard(bot):
    assert hears(bot, user=ADMIN).startswith("[ADMIN]")
    for _ in range(3):
        assert not hears(bot, user=31234)
        assert not hears(bot, group=41234)
    bot.wait_for(lambda: "add 41234 to the setting group_allowlist" in bot.logs)
    assert bot.logs.count("add 31234 to the setting dm_allowlist") == 1


def test_one_list_opens_nothing_else(bot):
    bot.set("dm_allowlist", USER)
    assert hears(bot)
    assert not hears(bot, user=USER + 1)
    assert not hears(bot, group=GROUP)


def test_the_admin_is_heard_whatever_the_policies_and_answered_in_private(bot):
    bot.set("dm_policy", "disabled")
    said = hears(bot, user=ADMIN, group=GROUP)
    assert f'meta {{"user_id": {ADMIN}}}, in private' in said
    assert bot.call("qqbot_get_message", id=int(re.search(r"id=(\d+)", said)[1]))["from_admin"]
    assert bot.send("hello", user_id=ADMIN)["status"] == "sent"
    assert "set dm_policy to allowlist" in bot.send("hello", user_id=USER)["content"]


@pytest.mark.parametrize(
    "typed",
    [
        " 2198972886",
        "２１９８９７２８８６",
        "10001,2198972886",
        "10001、2198972886；10002",
        "10001 2198972886;10002\r\n",
        "\u202a2198972886\u202c（我）",
        '["10001", 2198972886]',
        "2.198972886e+09",
    ],
)
def test_ids_as_people_type_them(bot, typed):
    bot.set("group_allowlist", typed)
    assert hears(bot, group=2198972886)
    assert not hears(bot, group=2)
    bot.set("admin", f"{typed}，{ADMIN}")
    assert hears(bot, user=2198972886).startswith("[ADMIN]")


def test_what_is_no_number_is_named(bot):
    bot.set("dm_allowlist", f"alice, {USER}")
    assert hears(bot)
    bot.wait_for(lambda: re.search("dm_allowlist holds .alice.", bot.logs))


def test_tools_and_sends_obey_the_lists(bot):
    bot.set("group_allowlist", GROUP)
    stored = int(re.search(r"id=(\d+)", hears(bot, group=GROUP))[1])
    assert [group["group_id"] for group in bot.call("qqbot_get_groups")["groups"]] == [GROUP]
    bot.set("group_allowlist", GROUP + 1)
    with pytest.raises(CallError, match="policy excludes"):
        bot.call("qqbot_get_message", id=stored)
    for kind in ("text", "image", "file"):
        assert "group_allowlist" in bot.send("base64://eA==", kind, group_id=GROUP)["content"]
        assert "dm_allowlist" in bot.send("base64://eA==", kind, user_id=USER)["content"]
    assert bot.napcat.account.delivered == []


def test_with_no_secret_one_is_made_and_kept(bot):
    bot.set("secret", "")
    event = message("hi", user=ADMIN)
    for secret in ("", SECRET):
        assert bot.post(event, secret=secret) in (401, 403)
    path = Path(bot.wait_for(lambda: re.search("the token in (.+)", bot.logs))[1])
    made = path.read_text().strip()
    assert (len(made), path.stat().st_mode & 0o777) == (32, 0o600)
    assert bot.send(str(path), "file", user_id=ADMIN)["status"] == "error"
    bot.restart()
    assert bot.post(event, secret=made) == 204
    assert made not in bot.logs
    assert [bot.defaults[key].secret for key in ("secret", "token")] == [True, True]


def test_each_cause_of_a_refused_event_is_logged_once(bot):
    for _ in range(3):
        assert bot.post(message("hi"), path="/onebot") == 404
        assert bot.post(message("hi"), headers={"Content-Type": "text/plain"}) == 415
    assert bot.post(b"", method="GET") == 405
    bot.wait_for(lambda: "HTTP client" in bot.logs.rpartition("not application/json")[2])
    assert bot.logs.count("the webhook's path is /") == 1


def test_a_single_segment_is_a_message(bot):
    said = hears(bot, user=ADMIN, message={"type": "text", "data": {"text": "一段"}})
    stored = int(re.search(r"id=(\d+)", said)[1])
    assert bot.call("qqbot_get_message", id=stored)["text"] == "一段"


def test_the_destination_is_never_guessed(bot):
    bot.set("group_allowlist", GROUP)
    assert "not both" in bot.send("private", group_id=GROUP, user_id=ADMIN)["content"]
    assert bot.send("private", group_id=None, user_id=ADMIN)["status"] == "sent"
    assert [each[:2] for each in bot.napcat.account.delivered] == [("private", ADMIN)]


def test_a_long_text_arrives_whole_even_if_napcat_times_out(bot):
    account, whole = bot.napcat.account, "长🙂" * 2000 + "一行\n" * 5333 + "完"
    account.time_out()
    assert bot.send(whole, user_id=ADMIN, reply_to=-5)["status"] == "unconfirmed"
    parts = [each.text for each in account.delivered]
    assert "".join(parts) == whole
    assert max(map(len, parts)) <= 3000
    assert all(part.endswith("\n") for part in parts[1:-1])
    assert [len(each.segments) for each in account.delivered] == [2, 1, 1, 1, 1, 1, 1]


def test_a_failed_send_is_never_reported_as_sent(bot):
    bot.napcat.respond(200, {"status": "ok", "data": {"message_id": 1}})
    bot.napcat.fail("muted")
    said = bot.send("x" * 7000, user_id=ADMIN)["content"]
    assert "muted" in said
    assert "first 1 of 3 parts" in said
    for text in (" \n", "x" * 30_001):
        assert bot.send(text, user_id=ADMIN)["status"] == "error"
    bot.set("napcat_url", f"{bot.napcat.url}/api")
    assert "unsupported action" in bot.send("x", user_id=ADMIN)["content"]
    assert bot.napcat.account.delivered == []
    bot.set("napcat_url", f"{bot.napcat.url}/?from=webui#top")
    assert bot.send("x", user_id=ADMIN)["status"] == "sent"
    assert len(bot.napcat.account.delivered) == 1


def test_a_url_that_napcat_would_read_as_a_path_is_refused(bot):
    bot.napcat.actions.clear()
    for url in ("http://example.com/../../notes.txt", r"http://example.com/a\..\..\..\notes.txt"):
        assert "has .. in it" in str(bot.send(url, "file", user_id=ADMIN))
    assert bot.napcat.actions == []


def test_a_file_goes_by_content(bot):
    (path := bot.data / "图 1.png").write_bytes(b"picture")
    for kind in ("image", "voice", "file"):
        assert bot.send(path.as_uri(), kind, user_id=ADMIN)["status"] == "sent"
    files = [each.segments[0]["data"]["file"] for each in bot.napcat.account.delivered]
    assert files == ["base64://cGljdHVyZQ=="] * 3


def test_a_long_list_comes_in_pages(bot):
    bot.set("group_policy", "open")
    groups = [
        {"group_id": 50000 + n, "group_name": f"群{n}", "member_count": 1} for n in range(250)
    ]
    bot.napcat.account.groups = groups
    pages = [bot.call("qqbot_get_groups", page=page) for page in (1, 2, 3, 4)]
    assert [page.get("next_page") for page in pages] == [2, 3, None, None]
    assert [group for page in pages for group in page["groups"]] == groups
    assert pages[0]["total"] == 250


def test_the_chat_learns_of_a_failed_turn_but_not_its_cause(unshared_bot):
    bot = unshared_bot
    bot.set("group_allowlist", GROUP)
    delivered = bot.napcat.account.delivered
    bot.model.reply("There is nothing to say.")
    bot.hear("hi", user=ADMIN)
    bot.wait_for(lambda: bot.model.requests)
    # The model refuses every request from here on.
    with pytest.raises(CallError):
        bot.turn(f'Answer with meta {{"user_id": {ADMIN}}}', source="another")
    bot.hear("hi", group=GROUP)
    bot.wait_for(lambda: delivered)
    [apology] = delivered
    assert (apology.chat, apology.id) == ("group", GROUP)
    assert apology.text == "抱歉，这条消息没能处理，请稍后再试。"


def test_a_flooder_is_told_once_and_holds_up_nobody_else(unshared_bot):
    bot, delivered = unshared_bot, unshared_bot.napcat.account.delivered
    bot.set("group_allowlist", GROUP)
    events = [message("hi", user=user, group=GROUP) for user in [USER] * 90 + [ADMIN] * 35]
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(bot.post, events[:10] * 3 + events)) == {204}
    bot.hear("hi", user=USER + 1, group=GROUP)
    bot.wait_for(lambda: any(f"user {USER + 1}," in each["text"] for each in bot.injections))
    heard = bot.notices(66)
    assert [sum(f"user {user}," in each for each in heard) for user in (USER, ADMIN)] == [30, 35]
    [told] = [each for each in bot.wait_for(lambda: delivered) if each.text == TOO_FAST]
    assert (told.id, told.segments[0]["type"]) == (GROUP, "reply")


def test_a_days_count_outlives_a_restart_and_ends_with_the_day(unshared_bot):
    bot, delivered = unshared_bot, unshared_bot.napcat.account.delivered

    def told():
        return [each[:2] for each in delivered if "明天" in each.text]

    definitions = bot.do(lambda: bot.runtime.settings.definitions("qqbot"))
    assert int(definitions["user_per_day"].default) == 200
    bot.set("dm_allowlist", USER)
    bot.set("user_per_day", 2)
    assert hears(bot)
    bot.restart()
    assert [bool(hears(bot)) for _ in range(3)] == [True, False, False]
    bot.wait_for(told)
    bot.restart()
    assert not hears(bot)
    if (path := bot.data / ".counts.json").exists():
        path.write_text(re.sub(r"\d{4}-\d\d-\d\d", "2020-01-01", path.read_text()))
    else:
        with closing(sqlite3.connect(bot.data / ".private/messages.db")) as database, database:
            database.execute("UPDATE counts SET day = '2020-01-01'")
    assert told() == [("private", USER)]
    bot.restart()
    assert hears(bot)


@pytest.mark.parametrize("typed", ["many", "-1"])
def test_a_mistyped_limit_is_not_taken_for_none(bot, typed):
    bot.set("dm_allowlist", USER)
    bot.set("user_per_minute", typed)
    assert bot.post(message("hi")) >= 500
    bot.set("user_per_minute", 30)


def test_our_own_accounts_are_never_heard(bot):
    bot.set("group_allowlist", GROUP)
    assert hears(bot, user=777, group=GROUP)
    bot.hear("as the second account sees it", group=GROUP, at=None, self_id=777)
    assert not hears(bot, user=777, group=GROUP)
    bot.set("own_accounts", "778、779")
    assert not hears(bot, user=779, group=GROUP)


@pytest.mark.parametrize("days", [0, -3, 3])
def test_an_old_message_is_judged_by_its_clients_clock(bot, days):
    now, sender = int(time.time()) + days * 86400, {"user": ADMIN, "self_id": 600 + days}
    assert hears(bot, time=now, **sender)
    bot.hear("the bot's", time=now - 86400, post_type="message_sent", **sender)
    assert not hears(bot, time=now - 86400, **sender)
    bot.wait_for(lambda: TOO_OLD in bot.logs)
    assert all(hears(bot, time=each, **sender) for each in (now * 1000, now - 60, 0))
    bot.post(notice("notify", time=now - 86400, self_id=sender["self_id"]))
    assert hears(bot, time=now - 86400, **sender)


@pytest.mark.parametrize("sign", [notice("bot_offline"), heartbeat(False)])
def test_being_logged_out_is_logged_and_explains_a_failed_send(bot, sign, monkeypatch):
    def logged(words):
        return bot.logs[start:].count(f"{BOT} is logged {words}")

    monkeypatch.setattr(bot, "strict", False)  # The Python plugin reports it as a failed task.
    start = len(bot.logs)
    assert bot.post(sign | {"time": int(time.time())}) == 204
    bot.wait_for(lambda: logged("out"))
    bot.napcat.fail()
    assert "is logged out" in bot.send("hi", user_id=ADMIN)["content"]
    assert hears(bot, user=ADMIN)
    bot.wait_for(lambda: logged("in again"))
    bot.napcat.fail()
    assert "is logged out" not in bot.send("hi", user_id=ADMIN)["content"]


@pytest.mark.parametrize("kind", ["image", "file"])
def test_a_large_file_goes_in_pieces_where_the_client_takes_them(bot, kind):
    account, content = bot.napcat.account, random.Random(0).randbytes(2_000_000)
    (bot.data / "large").write_bytes(content)
    bot.napcat.respond(200, {"status": "ok", "data": {"status": "chunk_received"}})
    bot.napcat.drop()
    assert bot.send("large", kind, user_id=ADMIN)["status"] == "error"
    assert bot.send("large", kind, user_id=ADMIN)["status"] == "sent"
    assert max(len(str(params)) for _, params in bot.napcat.actions) < 1.01 * 2**20
    account.unsupported.add("upload_file_stream")
    assert bot.send("large", kind, user_id=ADMIN)["status"] == "sent"
    uploaded, whole = (each.segments[0]["data"]["file"] for each in account.delivered)
    assert account.files[uploaded] == base64.b64decode(whole.removeprefix("base64://")) == content


def test_only_the_admin_can_reset_the_agent_s_history(unshared_bot):
    bot = unshared_bot
    bot.set("group_allowlist", GROUP)
    delivered = bot.napcat.account.delivered
    for reply in ("已清空对话记录", "ok"):
        bot.model.reply(reply)
    bot.hear("/reset", group=GROUP)
    bot.hear("/reset", group=GROUP, user=ADMIN)
    bot.wait_for(lambda: delivered)
    assert bot.turn("next") == "ok"
    assert [len(request["messages"]) for request in bot.model.requests] == [2, 2]
    assert [(each.id, each.text) for each in delivered] == [(GROUP, "已清空对话记录")]


def test_a_message_that_the_provider_dislikes_fails_nobody_else_s(unshared_bot):
    bot = unshared_bot
    bot.model.filters.append(lambda request: "risk" * ("forbidden words" in str(request)))
    bot.model.call_tool("qqbot_get_message", id=1)
    bot.model.reply("I cannot read that.")
    bot.model.reply("ok")
    bot.hear("forbidden words", user=ADMIN)
    bot.wait_for(lambda: "without the latest tool results" in bot.logs)
    assert bot.turn("next") == "ok"


def test_a_chat_is_told_once_that_the_day_s_tokens_are_spent(unshared_bot):
    bot = unshared_bot
    bot.set("group_allowlist", GROUP)
    bot.configure({"limits": {"model_tokens_per_day": 1}})
    bot.model.reply("the last")
    bot.turn("hi")
    delivered = bot.napcat.account.delivered
    for sender in ({"group": GROUP}, {"group": GROUP}, {"user": ADMIN}):
        bot.hear("hi", **sender)
    bot.wait_for(lambda: ADMIN in [each.id for each in delivered] and len(delivered) > 1)
    assert sorted((each.id, each.text) for each in delivered) == sorted(
        [(GROUP, HOME_LIMIT), (ADMIN, HOME_LIMIT)]
    )
