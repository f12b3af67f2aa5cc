"""Who may use the bot, where and with which plugins, through every family."""

import asyncio
import json
from contextlib import ExitStack
from functools import cache

import pytest

from hmapdev.base.errors import HmapError
from hmapdev.bot.links.simulated.chat import Utterance
from hmapdev.bot.rules.access import NOT_A_FRIEND
from hmapdev.testing import Harness
from homeagent.onebot.messages import plain_text, segment, text
from homeagent.wire.chats import Address
from tests.bot.declarations import ECHO, NO_BRAKES, command, handled, send
from tests.bot.families import every_family, plugin_of, with_sessions
from tests.napcat import message
from tests.plugins import Service, project
from tests.qq_account import BOT, GROUP, USER

AGENT = {"plugins": {"smalltalk_provider": "agent"}}


def off(plugin, *groups):
    return {"access": {"plugins": {plugin: {"blocked_groups": list(groups)}}}}


def say(chat, words, **speaker):
    answer = chat.run(chat.bot.chat.say(Utterance(words, **speaker)))
    return [plain_text(action["params"]["message"]) for action in answer.actions]


def stored(chat):
    return json.loads(chat.runtime.home.config_file.read_text())["access"]


@every_family
@pytest.mark.parametrize(
    ("rules", "served"),
    [
        ({}, "abcde"),
        ({"groups": [5]}, "abce"),
        ({"groups": []}, "ab"),
        ({"groups": ["５, 6"], "blocked_groups": ["qq:5"]}, "abd"),
        ({"blocked_users": [1, 2]}, "ae"),
        ({"blocked_users": ["QQ:2"], "groups": ["group:5"]}, "ae"),
        ({"blocked_users": ["telegram:2"]}, "abcde"),
        ({"private": "admins"}, "acde"),
        ({"plugins": {"my_plugin": {"groups": [6]}}}, "abd"),
        ({"plugins": {"my_plugin": {"blocked_groups": [6]}}}, "abce"),
    ],
)
def test_the_rules_decide_who_is_answered(shared, family, rules, served):
    chat = shared(family, rules)
    speakers = {"a": (1, None), "b": (2, None), "c": (2, 5), "d": (2, 6), "e": (3, 5)}
    replies = [chat.say(f"/echo {name}", user=u, group=g) for name, (u, g) in speakers.items()]
    assert "".join(reply for each in replies for reply in each) == served


@pytest.fixture(scope="module")
def shared():
    with ExitStack() as stack:

        @cache
        def started(family):
            secrets = {"admin_user_ids": [1]}
            return stack.enter_context(Harness(plugin_of(family), secrets=secrets))

        def with_rules(family, rules):
            chat = started(family)
            chat.runtime.home.edit_config(lambda config: config.update(access=rules))
            chat.do(chat.runtime.settings.reread)
            return chat

        yield with_rules


@every_family
def test_a_plugin_cannot_push_where_it_is_off(bot, family):
    config = {"access": off("my_plugin", 6)["access"] | {"blocked_groups": [7]}}
    chat = bot(config, beside=[plugin_of(family)])
    for group in (5, 6, 7, "'6'", "' 06'", 6.0):
        chat.say(f"/do push({group})")
    actions = [line for line in chat.bot.transcript.after(0) if line["kind"] == "action"]
    assert [each["params"]["group_id"] for each in actions if "group" in each["action"]] == [5]


def test_no_action_reaches_a_chat_that_is_left_out(bot):
    chat = bot({"access": {"blocked_groups": [6], "blocked_users": [2]}}, p=ECHO)
    refused = [
        send(chat, "send_msg", user_id=2, message="x"),
        send(chat, "send_private_msg", user_id=3, group_id=6, message="x"),
        send(chat, "send_group_forward_msg", group_id=6, messages=[]),
        send(chat, "get_group_msg_history", group_id=6),
        send(chat, "friend_poke", user_id=2),
    ]
    assert {each["status"] for each in refused} == {"failed"}
    assert send(chat, "get_stranger_info", user_id=2)["status"] == "sent"


def test_a_plugin_that_is_off_hears_nothing_there(bot):
    hooks = [
        "chat.receive.before_process",
        "send_service.before_send",
        "chat.command.before_execute",
    ]
    deaf = {
        "commands": [command("echo"), handled("any", pattern=".")],
        "observers": [handled("message"), handled("notice")],
        "listeners": [handled("message"), handled("notice")],
        "hooks": [handled(name, blocking=True) for name in hooks],
        "tools": [handled("lookup")],
        "roles": ["smalltalk", "observe", "name_only"],
        "services": [handled("core.observe_outgoing_action")],
    }
    chat = bot(off("deaf", 5) | {"plugins": {"smalltalk_provider": "deaf"}}, deaf=deaf, p=ECHO)
    assert chat.say("/echo hi", group=5) == ["echo:hi"]
    assert chat.say("小青 hello", group=5) == []
    chat.notice("group_increase", group=5)
    assert send(chat, "send_group_msg", group_id=5, message="x")["status"] == "sent"
    assert chat.call("deaf_seen")["calls"] == chat.model.requests == []
    chat.say("/echo hi", group=6)
    assert {"echo", "message", *hooks} <= {name for name, _ in chat.call("deaf_seen")["calls"]}


def test_the_model_uses_nothing_of_a_plugin_that_is_off(bot, tmp_path):
    spy = """
        heard = []
        @plugin.stage("on_input")
        def note(stage): heard.append("stage")
        @plugin.event("raw_input")
        def subscribed(event): heard.append("event")
        @plugin.tool
        def seen(): return {"heard": heard}
    """
    config = AGENT | {"chat_tools": ["*"]}
    config["access"] = {"plugins": {"spy": {"groups": [6]}, "agent": {"blocked_groups": [7]}}}
    chat = bot(config, beside=[project(tmp_path, "spy", spy)])
    chat.model.reply("five")
    chat.model.reply("six")
    assert chat.say("小青 hi", group=7) + chat.say("小青 hi", group=5) == ["five"]
    assert "tools" not in chat.model.requests[0]
    assert chat.say("小青 hi", group=6) == ["six"]
    assert "tools" in chat.model.requests[1]
    chat.wait_for(lambda: "event" in chat.call("spy_seen")["heard"])
    assert sorted(chat.call("spy_seen")["heard"]) == ["event", "stage"]
    with pytest.raises(HmapError, match="spy is off in the group 5"):
        chat.run(chat.bot.talk.speak_up(Address("qq", "10000", "", "5", ""), "Hello.", "spy"))


def test_a_service_of_a_plugin_that_is_off_is_refused_there(bot):
    offering = {"services": [handled("lookup", public=True)]}
    chat = bot(off("p", 5), beside=[plugin_of("python")], p=offering)
    call = "/do x('x.service.call', name='lookup', arguments={'a': 1})"
    assert "p is off in this group" in chat.say(call, group=5)[0]
    assert chat.say(call, group=6) == ["{'a': 1}"]


@with_sessions
def test_a_session_hears_nothing_once_its_plugin_is_off(bot, family):
    chat = bot(AGENT, beside=[plugin_of(family)])
    assert chat.say("/ask", group=5, user=2) == ["password?"]
    chat.say("/plugin off my_plugin", group=5, user=1)
    assert chat.say("hunter2", group=5, user=2) == chat.model.requests == []


def test_a_schedule_is_given_only_the_groups_that_it_may_reach(bot):
    job = {"schedules": [handled("news", cron={"hour": 8}, group_ids=[5, 6, 7])]}
    chat = bot({"access": off("p", 6)["access"] | {"groups": [5, 6]}}, p=job)
    chat.run(chat.bot.scheduler.run(chat.bot.directory.schedules[0]))
    assert [action["params"]["group_id"] for action in chat.sent] == [5]


def test_a_message_of_a_group_that_is_left_out_cannot_be_reached_by_its_id(live):
    bot = live({"access": off("p", GROUP)["access"] | {"blocked_groups": [6]}}, p=ECHO)
    qq = bot.connect()
    said = [message("aside", group=group, at=None, user=1) for group in (GROUP, 6, 7)]
    qq.post(*said)
    found = [send(bot.harness, "get_msg", message_id=each["message_id"]) for each in said]
    assert [each["status"] for each in found] == ["failed", "failed", "sent"]
    assert "leaves out the group 6" in bot.harness.logs


def test_friends_are_those_that_qq_says(live):
    bot = live(NO_BRAKES | {"access": {"private": "friends"}}, p=ECHO)
    qq = bot.connect()
    qq.post(message("/echo stranger", user=777) | {"sub_type": "group"})
    qq.post(message("/echo friend") | {"sub_type": "friend"})
    assert [each.text for each in qq.delivered()] == ["echo:friend"]
    pushes = [send(bot.harness, "send_private_msg", user_id=n, message="x") for n in (777, USER)]
    assert [each["status"] for each in pushes] == ["failed", "sent"]


def test_a_push_that_waited_is_dropped_if_only_friends_may_chat_by_then(turns, live):
    turns.allowed.clear()
    bot = live({"limits": {"pushes_per_minute": 1}}, p=ECHO)
    qq, outbox = bot.connect(), bot.harness.bot.outbox
    push = {"action": "send_private_msg", "params": {"user_id": 777, "message": "x"}}

    async def push_and_restrict():
        first = await outbox.send(push, None, "p")
        second = asyncio.ensure_future(outbox.send(push, None, "p"))
        await turns.awaited.wait()
        bot.harness.bot.access_editor.patch({"private": "friends"})
        turns.allowed.set()
        return first, await second

    first, second = bot.harness.run(push_and_restrict())
    assert (first["status"], second.get("error")) == ("sent", NOT_A_FRIEND)
    assert len(qq.account.delivered) == 1


def journal_of(chat):
    texts = []
    chat.runtime.journal.watchers.append(lambda entry: texts.append(entry.text))
    return texts


def test_an_admin_blocks_and_unblocks_in_chat(bot):
    chat, mention = bot(p=ECHO), [text("/block "), segment("at", qq="2")]
    logged = journal_of(chat)
    assert say(chat, mention, user=3, group=5, role="owner") == ["权限不足"]
    assert say(chat, mention, user=1, group=5) == ["已屏蔽 2"]
    assert chat.say("/block ３ 1", user=1) == ["不能屏蔽管理员"]
    assert "QQ 号" in chat.say("/block @小明", user=1)[0]
    assert "不能设时长" in say(chat, [*mention, text(" 10")], user=1, group=5)[0]
    assert chat.say("/unblock 3", user=1) == ["3 不在屏蔽名单里"]
    assert (stored(chat), chat.say("/echo a", user=2)) == ({"blocked_users": [2]}, [])
    assert chat.say("/unblock 2 3", user=1) == ["已解除屏蔽 2"]
    assert {"the user 1 blocked 2", "the user 1 unblocked 2"} <= set(logged)
    assert (stored(chat), chat.say("/echo a", user=2)) == ({}, ["echo:a"])


def test_a_groups_admins_switch_plugins_but_cannot_overrule_the_owner(bot):
    chat = bot({"access": {"plugins": {"p": {"groups": [5]}}}}, p=ECHO)
    logged = journal_of(chat)

    def switch(state, group, user=2, role="admin"):
        (reply,) = say(chat, f"/plugin {state} p", user=user, group=group, role=role)
        assert bool(chat.say("/echo a", group=group)) == ("开启" in reply)
        return reply

    assert say(chat, "/plugin off p", user=2, group=5) == ["需要当前群管理员或群主权限"]
    assert [switch("off", 5), switch("on", 5)] == ["已在本群关闭 p", "已在本群开启 p"]
    assert switch("on", 6) == "p 在本群已被机器人管理员关闭"
    assert "the user 2 turned p off in the group 5" in logged
    assert "the user 2 turned p on in the group 6" not in logged
    assert switch("on", 6, user=1) == "已在本群开启 p"
    assert switch("off", 6, user=1) == "已在本群关闭 p"
    assert switch("on", 6) == "p 在本群已被机器人管理员关闭"
    assert stored(chat) == {"plugins": {"p": {"groups": [5, 6], "blocked_groups": [6]}}}
    assert chat.say("/plugin off bot_core", user=1, group=5) == ["没有这个插件"]


def test_a_command_in_chat_leaves_a_broken_config_alone(bot):
    chat = bot(p=ECHO)
    chat.runtime.home.config_file.write_text('{"bot_name": ')
    assert "config.json 有误" in chat.say("/block 2", user=1)[0]
    assert "config.json:1" in chat.do(chat.runtime.supervisor.status)["warnings"][0]
    assert chat.runtime.home.config_file.read_text() == '{"bot_name": '


def test_the_api_reads_and_changes_the_rules(tmp_path):
    with Service(tmp_path / "home", plugin_of("python")) as service:
        api = service.api
        changed = api.patch("/access", json={"groups": [5], "plugins": {"a": {"groups": []}}})
        assert changed.json()["groups"] == [5]
        for bad in ({"private": "nobody"}, {"group": [5]}, {"blocked_users": ["小明"]}):
            assert api.patch("/access", json=bad).status_code == 422
        # No list of real groups keeps the console out.
        said = api.post("/chat/messages", json={"message": "/sign", "group": 1}).json()
        assert len(said["actions"]) == 1
        api.patch("/access", json={"groups": None})
    with Service(tmp_path / "home") as service:
        rules = service.api.get("/access").json()
    assert (rules["groups"], rules["plugins"]["a"]["groups"]) == (None, [])


def test_two_accounts_of_the_home_never_answer_each_other(live):
    bot = live(p={"listeners": [handled("message"), handled("poke")]})
    first, _ = bot.connect(), bot.connect(account=BOT + 1)
    poke = {"post_type": "notice", "notice_type": "notify", "sub_type": "poke", "self_id": BOT}
    first.post(message("hi", user=BOT + 1, group=GROUP), poke | {"user_id": BOT + 1})
    first.post(message("hi", group=GROUP))
    assert [each.id for each in first.delivered()] == [GROUP]
    assert len(bot.harness.call("p_seen")["calls"]) == 1
