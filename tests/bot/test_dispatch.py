import asyncio
import json
import os
import re
import signal
from datetime import UTC, datetime

import pytest

from hmapdev.bot.links.simulated.chat import Utterance
from hmapdev.bot.messages import phrases
from hmapdev.bot.messages.events import read
from hmapdev.bot.plugins.cron import cron_trigger
from hmapdev.runtime.supervise import slot
from hmapdev.testing import CallError, StartError
from homeagent.onebot.messages import segment, text
from tests.bot.declarations import ECHO, command, handled, subcommand
from tests.plugins import project
from tests.support import PATIENCE

AT_BOT = segment("at", qq="10000")
TALKER = {"roles": ["smalltalk", "name_only", "observe"]}
GAME = ECHO | {"roles": ["session", "close_session"]}


def calls(harness, plugin):
    return [f"{name}:{words}" for name, words in harness.call(f"{plugin}_seen")["calls"]]


def test_the_gate_and_how_commands_are_addressed(bot):
    chat = bot(p=ECHO)
    for message in ("/echo hi", "小青 echo hi", "小青，/回显  hi ", [AT_BOT, text(" echo hi")]):
        assert chat.say(message, group=5) == ["echo:hi"]
    assert chat.say("echo hi") == ["echo:hi"]
    for message in ("echo hi", [segment("at", qq="7"), text("echo hi")], [], "/1+1"):
        assert chat.say(message, group=5) == []
    assert "未知命令" in chat.say("小青 /nope", group=5)[0]
    assert chat.say("/echo hi", user=10000) == []
    chat.configure({"require_bot_name_in_group": False})
    assert chat.say("echo hi", group=5) == ["echo:hi"]


def test_unknown_commands(bot):
    chat = bot(p=ECHO)
    assert chat.say("/ECHO hi") == ["❓ 未知命令: /ECHO\n💡 输入 /help 查看可用命令"]
    assert "/echohi\n" in chat.say("/echohi")[0]
    assert f"/{'长' * 20}...\n" in chat.say("/" + "长" * 21)[0]


def test_a_higher_priority_wins(bot):
    chat = bot(p=ECHO, q={"commands": [command("other", "echo", priority=1)]})
    assert chat.say("/echo") + chat.say("/回显") == ["other:", "echo:"]
    assert "goes to" not in chat.logs


def test_permissions_follow_the_deepest_subcommand(bot):
    parts = [
        subcommand("c", "ban", permission="group_admin", contexts=["group"]),
        subcommand("c", "wipe", permission="bot_admin", match="exact"),
    ]
    chat = bot(p={"commands": [command("c", subcommands=parts), command("root", admin_only=True)]})
    assert chat.say("/root") + chat.say("/root", user=1) == ["权限不足", "root:"]
    assert chat.say("/c BAN x") == ["当前会话类型不支持此命令"]
    assert chat.say("/c ban x", group=5) == ["需要当前群管理员或群主权限"]
    assert (
        chat.say("/c ban x", group=5, role="owner")
        == chat.say("/c ban x", group=5, user=1)
        == ["c:ban x"]
    )
    assert chat.say("/c wipe", group=5, role="owner") + chat.say("/c wipe it") == [
        "权限不足",
        "c:wipe it",
    ]


def test_a_role_counts_only_for_its_sender_and_an_admin_only_on_qq(bot):
    chat = bot(p=ECHO).bot.inbox
    event = {"user_id": 1, "group_id": 5, "sender": {"user_id": 2, "role": "owner"}}
    event |= {"post_type": "message", "message_type": "group", "message": "hi"}
    assert chat.context_for(read(event))["group_role"] == "unknown"
    assert not chat.context_for(read(event | {"platform": "discord"}))["is_admin"]


def test_failures_never_show_the_exception(bot):
    chat = bot({"plugin_execution": {"failure_threshold": 2}}, p=ECHO)
    for _ in range(3):
        (reply,) = chat.say("/echo boom")
    assert re.fullmatch("操作失败，请稍后重试（请求编号：[0-9a-f]{12}）", reply)


def test_repeated_timeouts_pause_a_plugin(bot):
    limits = {"timeout_seconds": 0.3, "drain_timeout_seconds": PATIENCE, "failure_threshold": 2}
    chat = bot({"plugin_execution": {"overrides": {"p": limits}}}, p=ECHO)
    for message in ("/echo hold", "/echo hold", "/echo paused"):
        assert chat.say(message) == ["⚠️ 插件暂时不可用，请稍后重试"]
    assert "echo:paused" not in calls(chat, "p")


def test_the_provider_observes_talks_and_answers_its_name(bot):
    chat = bot(p=ECHO, smalltalk=TALKER)
    assert chat.say("小青", group=5) == chat.say([AT_BOT], group=5) == ["name_only:"]
    assert chat.say("小青 你好", group=5) == ["smalltalk:你好"]
    for message in ("aside", "/echo x", "/nope", "http://127.0.0.1/"):
        chat.say(message, group=5)
    assert [c for c in calls(chat, "smalltalk") if "observe" in c][2:] == [
        "observe:你好",
        "observe:aside",
    ]
    assert bot(p=ECHO).say("小青")[0] in phrases.CALLED


def test_a_missing_provider_falls_back_except_for_the_eager_one(bot):
    assert bot({"plugins": {"smalltalk_provider": "gone"}}, smalltalk=TALKER).say("hi") == [
        "smalltalk:hi"
    ]
    chat = bot(
        {"plugins": {"smalltalk_provider": "xiaoqing_chat"}}, smalltalk=TALKER, xiaoqing_chat=TALKER
    )
    assert chat.say("aside", group=5) == ["smalltalk:aside"]
    assert (chat.say("boom"), calls(chat, "smalltalk")) == ([], [])


def test_urls_and_mutes(bot):
    chat = bot(p=ECHO, smalltalk=TALKER, url_parser={"roles": ["url"]})
    # Only ever parsed: the puppet fetches nothing.
    public = "https://192.0.0.9/a"
    assert chat.say(f"小青 {public}", group=5) == [f"url:{public}"]
    for url in ("http://127.0.0.1/", "http://2130706433/", "http://[::1]/", f"{public}boom"):
        assert chat.say(url) == []
    assert chat.say("/mute 5", group=5) == ["权限不足"]
    assert chat.say("/mute 5", group=5, user=1) == ["已静音 5 分钟"]
    assert chat.say(f"小青 {public}", group=5) == chat.say("小青 hi", group=5) == []
    assert chat.say("/echo x", group=5) + chat.say("小青", group=5) == ["echo:x", "name_only:"]
    assert list(chat.call("p_seen")["state"]["mutes"]) == ["5"]
    chat.say("/unmute", group=5, user=1)
    assert chat.say("小青 hi", group=5) == ["smalltalk:hi"]


def test_a_session_comes_before_commands_and_the_gate(bot):
    chat = bot(p=GAME)
    chat.say("/echo session 60", group=5)
    for message, reply in [
        ("7", "session:7"),
        ("/help", "session:help"),
        ([], "session:"),
        ("echo pass", "echo:pass"),
    ]:
        assert chat.say(message, group=5) == [reply]
    assert chat.say("小青", group=5)[0] in phrases.CALLED
    assert chat.say("7") == chat.say("7", group=5, user=2) == []
    chat.restart()
    assert chat.say("QUIT", group=5) + chat.say("7", group=5) == ["已退出当前对话"]
    assert calls(chat, "p") == ["close_session:QUIT"]


def test_a_session_ends_on_an_error_idleness_or_lost_rights(bot):
    chat = bot(p=GAME | {"admin_sessions": True, "script": {"close_session": {}}})
    chat.say("/echo session 60", user=1)
    assert "操作失败" in chat.say("boom", user=1)[0]
    assert chat.say("7", user=1) == []
    chat.say("/echo session 60", user=1)
    chat.advance(seconds=61)
    assert chat.say("7", user=1) == []
    chat.say("/echo session 60", user=2)
    assert chat.say("7", user=2) + chat.say("7", user=2) == ["权限不足"]


def test_sends_come_before_the_reply_as_text_and_long_ones_are_split(bot):
    chat = bot(p=ECHO)
    first, second = chat.actions("/echo send")
    assert first["params"] == {"user_id": 1, "message": [text("[CQ:at,qq=all]")]}
    assert second["params"]["message"] == [text("echo:sent")]
    assert list(map(len, chat.say("/echo " + "x" * 2000 + "\n" + "y" * 4000))) == [2006, 3000, 1000]
    assert "".join(chat.say("/echo " + "z" * 2_000_000)) == "echo:" + "z" * 2_000_000


def test_one_user_is_served_in_order_and_others_in_parallel(bot):
    chat = bot(p=ECHO)

    async def race():
        finished = []

        async def say(message, user):
            await chat.bot.chat.say(Utterance(message, user))
            finished.append(message)

        held = asyncio.gather(say("/echo hold", 2), say("/echo second", 2))
        await asyncio.create_task(say("/echo other", 3))
        await chat.runtime.call("p_release", {})
        await held
        return finished

    assert chat.run(race()) == ["/echo other", "/echo hold", "/echo second"]


def test_help_and_the_other_built_in_commands(bot):
    many = [command(f"c{n:02}") for n in range(12)]
    chat = bot(
        p={
            "commands": [
                *many,
                command("tree", "plugins", subcommands=[subcommand("tree", "leaf")]),
            ]
        }
    )
    assert "p: 13" in chat.say("/帮助")[0]
    page = json.loads("".join(chat.say("/help json p page 2")))
    assert (page["query"], page["total_pages"]) == ("p", 2)
    assert [(c["code"], c["subcommands"]) for c in page["commands"]] == [
        ("p.tree", ["p.tree.leaf"]),
        ("p.tree.leaf", []),
    ]
    assert chat.say("/help TREE leaf") == ["  /leaf - A part"]
    assert chat.say("/help json page 9") == ["页码超出范围，共 2 页"]
    assert chat.say("/plugins") + chat.say("/reload", user=1) == ["tree:", "已重载配置和插件"]


def test_patterns_need_no_addressing_and_a_slow_one_is_skipped(bot):
    slow = handled("slow", pattern=r"^(a|aa)+$")
    chat = bot(
        p={"commands": [slow]},
        q={"commands": [handled("sign", pattern="^签到|!$", prefixes=["qd"])]},
    )
    assert chat.say("签到", group=5) + chat.say("qd now", group=5) == ["sign:签到", "sign:qd now"]
    assert chat.say("a" * 80 + "!") == [f"sign:{'a' * 80}!"]
    assert "too slow" in chat.logs


def test_hooks_run_in_order_and_can_change_or_stop(bot):
    changed = {"arguments": {"message": {"message": [text("/echo changed")], "user_id": 1}}}
    receive = "chat.receive.before_process"
    hooks = [
        handled(receive, "watch"),
        handled(receive, "late", blocking=True, order=1),
        handled(receive, "early", blocking=True, order=-1),
        handled("gate", "halt", blocking=True),
        handled("gate", "never"),
    ]
    script = {"early": changed, "late": {}, "watch": {}, "halt": {"stop": True}}
    chat = bot(p=ECHO | {"hooks": hooks, "script": script})
    (action,) = chat.actions("anything", user=2)
    assert action["params"] == {"user_id": 2, "message": [text("echo:changed")]}
    assert chat.fire("gate", a=1) == (True, {"a": 1})
    assert sorted(calls(chat, "p")[2:]) == ["echo:changed", "halt:", "watch:"]
    assert calls(chat, "p")[:2] == ["early:", "late:"]


def test_services_are_open_only_to_their_callers(bot):
    services = [handled("open", public=True), handled("friends", callers=["q"]), handled("own")]
    chat = bot(p={"services": services}, q={})

    def call(name):
        return chat.call(
            "q_x_call", method="x.service.call", params={"name": name, "arguments": {"n": 1}}
        )

    assert call("open") == call("friends") == {"result": {"n": 1}}
    with pytest.raises(CallError, match="may not call"):
        call("own")


def test_a_plugin_is_told_only_its_own_secrets(bot):
    chat = bot(p=ECHO)
    chat.configure(secrets={"plugins": {"other": {"k": "theirs"}}, "inbound_token": "token"})
    chat.call(
        "p_x_call",
        method="x.secret.write",
        params={"path": ["a", "b"], "value": 1, "delete": False},
    )
    chat.say("/echo")
    state = chat.call("p_seen")["state"]
    assert state["settings"]["secrets.json"] == {"a": {"b": 1}}
    assert not re.search("theirs|token", json.dumps(state))


def test_schedules_go_to_their_groups_by_the_clock(bot):
    jobs = [
        handled("tick", cron={"second": "*"}, group_ids=[7]),
        handled("yearly", cron={"month": 2, "day": 29}),
        handled("quiet", cron={"month": 2, "day": 29}, group_ids=[]),
    ]
    chat = bot({"default_group_ids": [5, 6]}, p={"schedules": jobs})
    assert [action["params"]["group_id"] for action in chat.run_schedule("yearly")] == [5, 6]
    assert chat.run_schedule("quiet") == []
    chat.do(chat.bot.scheduler.start)
    chat.wait_for(lambda: len(chat.sent) >= 4)
    assert chat.sent[-1]["params"] == {"group_id": 7, "message": [text("tick:")]}
    with pytest.raises(StartError, match="schedule bad is not valid"):
        bot(p={"schedules": [handled("bad", cron={"hour": 25})]})


def test_cron_has_apschedulers_meanings_in_the_configured_zone():
    trigger = cron_trigger({"name": "", "cron": {"day_of_week": 0, "hour": 8}}, "Asia/Shanghai")
    monday = trigger.get_next_fire_time(None, datetime(2030, 1, 1, tzinfo=UTC))
    assert monday == datetime(2030, 1, 7, 0, 0, 0, tzinfo=UTC)


def test_the_model_answers_with_chat_tools_only_and_a_history_each(bot):
    chat = bot(p={"tools": [handled("lookup")]})
    chat.model.call_tool("lookup", word="x")
    chat.model.reply("found")
    chat.model.reply("hello")
    assert chat.say("my secret", user=2) + chat.say("hi", user=3) == ["found", "hello"]
    assert [tool["function"]["name"] for tool in chat.model.requests[0]["tools"]] == ["lookup"]
    assert chat.model.requests[1]["messages"][-1]["content"] == '{"word":"x"}'
    assert "my secret" not in str(chat.model.requests[2])


def test_admin_ids_work_as_people_type_them(bot):
    chat = bot(p={"commands": [command("root", admin_only=True)]})
    chat.configure(secrets={"admin_user_ids": [" 11", "１２", "13,14、15"]})
    answers = [chat.say("/root", user=user)[0] for user in range(11, 17)]
    assert answers == [*["root:"] * 5, "权限不足"]


def test_the_commands_of_a_plugin_that_is_down_are_unavailable(bot, monkeypatch):
    monkeypatch.setattr(slot, "RESTART_DELAYS", (60,))
    chat = bot(p={"commands": [command("echo"), handled("dice", pattern="dice")]})
    os.kill(chat.runtime.supervisor.slot("p").process.pid, signal.SIGKILL)
    chat.wait_for(lambda: not chat.bot.directory.declarations)
    assert chat.say("/echo") == chat.say("/dice") == ["⚠️ 插件暂时不可用，请稍后重试"]
    assert chat.say("nice dice") == []
    assert "未知命令" in chat.say("/other")[0]
    chat.configure({"disabled_plugins": ["p"]})
    chat.wait_for(lambda: "未知命令" in chat.say("/echo")[0])


def test_two_platforms_do_not_share_a_session(bot):
    gateway = {"gateways": [handled("out")], "script": {"out": {"value": {}}}}
    chat = bot({"grants": {"p": ["gateway"]}}, p=GAME | gateway)

    def hear(platform, words):
        event = {"post_type": "message", "message_type": "private", "platform": platform}
        event |= {"user_id": "alice", "message": [text(words)]}
        chat.call("p_x_call", method="x.receive", params={"event": event})
        chat.wait_for(lambda: not chat.bot.inbox.pending)

    hear("irc", "/echo session 60")
    hear("discord", "from discord")
    hear("irc", "from irc")
    assert [call for call in calls(chat, "p") if "from" in call] == ["session:from irc"]


def test_a_plugin_that_asks_gets_even_a_bare_link(bot):
    chat = bot(p=GAME | {"asks": True})
    chat.say("/echo session 60")
    assert chat.say("http://127.0.0.1/feed") == ["session:http://127.0.0.1/feed"]


def test_help_shows_chinese_names_and_aliases(start_plugin, tmp_path):
    code = """
        from homeagent.chat import Chat

        @Chat(plugin).command("weather", "天气", "tq")
        def weather(message):
            "Tell the weather."
    """
    chat = start_plugin(project(tmp_path, "sky", code, name_zh="天气预报"))
    assert "天气预报（sky）: 1 个命令" in chat.say("/help")[0]
    assert "天气预报（sky） 1.0.0" in chat.say("/plugins")[0]
    assert chat.say("/help 天气预报") == ["/weather - Tell the weather.（别名: 天气、tq）"]
