"""Commands as people on QQ type them, and the help that tells them how."""

import random
import re

import pytest

from hmapdev.bot.inbound.pattern_usage import usage_of
from hmapdev.testing import Harness
from homeagent.onebot.messages import segment, text
from tests.bot.declarations import ECHO, command, subcommand
from tests.bot.families import FAMILIES, every_family, plugin_of
from tests.families.maibot import helpers as maibot
from tests.plugins import project

ME, OTHER, QUOTE = segment("at", qq="10000"), segment("at", qq="33"), segment("reply", id="1")


@pytest.fixture(scope="module", params=FAMILIES)
def chat(request):
    with Harness(plugin_of(request.param), config={"bot_name": "小青"}) as harness:
        quoted = {"time": 0, "message_type": "group", "message_id": 1, "real_id": 1}
        harness.answer("get_msg", quoted | {"sender": {"user_id": 33}, "message": []})
        harness.family = request.param
        yield harness


@pytest.mark.parametrize(
    ("trigger", "said", "replies"),
    [
        ("echo", "／echo 2", ["2"]),
        ("echo", "/ｅｃｈｏ　你好，２", ["你好，２"]),
        ("提醒", "/提醒5 喝水", ["5 喝水"]),
        ("提醒", "／提醒　喝水", ["喝水"]),
        ("echo", "/usr/bin is missing", []),
        ("echo", "/echo a/b", ["a/b"]),
        ("echo", [OTHER, text(" /echo 2")], []),
        ("echo", [OTHER, text(" /nothing")], []),
        ("echo", "小青 /echo 2", ["2"]),
        ("echo", [ME, text(" /echo 2")], ["2"]),
        ("echo", [QUOTE, OTHER, text(" /echo 2")], ["2"]),
    ],
)
def test_a_command_in_a_group(chat, trigger, said, replies):
    chat.configure({"commands": {"my_plugin": {"echo": trigger}}})
    assert chat.say(said, group=5) == replies


def test_only_a_chinese_trigger_after_a_prefix_needs_no_space(chat):
    chat.configure({"commands": {"my_plugin": {"echo": "提醒"}}})
    assert chat.say("提醒我的人真好") == []
    # NoneBot's own rule asks for no space after any command.
    expected = "my_plugin" if chat.family == "nonebot" else "未知命令: /signal"
    assert expected in chat.say("/signal")[0]


def test_a_pattern_that_fits_as_typed_is_not_passed_over(bot, tmp_path):
    code = """
        @Command("one", pattern=r"^/查看关键词(?:\\s+(?P<word>.+))?$")
        async def one(self, stream_id, matched_groups, **_):
            return await self.ctx.send.text(f"one {matched_groups['word']}", stream_id), "", True
        @Command("all", pattern=r"^/查看(?:关键词列表|全部)$")
        async def all(self, stream_id, **_):
            return await self.ctx.send.text("all", stream_id), "", True
    """
    chat = bot(beside=[maibot.folder(tmp_path, code)])
    assert chat.say("/查看关键词列表") + chat.say("／查看关键词列表") == ["all", "all"]
    assert chat.say("/查看关键词早安") == ["one 早安"]


def test_unknown_commands_can_go_unanswered(bot):
    chat = bot({"unknown_commands": False, "plugins": {"smalltalk_provider": "agent"}}, p=ECHO)
    assert chat.say("/nothing") == chat.model.requests == []


@every_family
def test_help_shows_what_this_member_can_type_in_this_chat(bot, family):
    chat = bot({"access": {"plugins": {"my_plugin": {"groups": [5]}}}}, beside=[plugin_of(family)])
    (shown,) = chat.say("/help my_plugin", group=5)
    assert ("/sign" in shown, "/wipe" in shown, "^" in shown, "?P" in shown) == (True, *[False] * 3)
    assert "/wipe" in chat.say("/help my_plugin", group=5, user=1)[0]
    assert "my_plugin" not in chat.say("/help", group=6)[0]
    assert "本群已关闭" in chat.say("/plugins", group=6)[0]
    assert "/mute" not in chat.say("/help bot_core", user=1)[0]


def test_help_lists_a_pattern_that_has_a_docstring(bot, tmp_path):
    code = """
        from homeagent.chat import Chat
        chat = Chat(plugin)
        @chat.pattern(r"^d(?P<sides>[0-9]+)$")
        def roll(message, sides: int): "Roll a die."
        @chat.pattern(".")
        def anything(message): pass
    """
    chat = bot(beside=[project(tmp_path, "dice", code)])
    assert chat.say("/help dice") == ["d<sides> - Roll a die."]


def test_help_uses_the_owners_prefix_and_keeps_an_open_subcommand(bot):
    parts = [subcommand("vote", "cast"), subcommand("vote", "close", permission="bot_admin")]
    tree = command("vote", subcommands=parts)
    chat = bot({"command_prefixes": ["#"]}, p={"commands": [tree]})
    assert re.findall(r"[#/]\w+", chat.say("＃help p")[0]) == ["#vote", "#cast"]
    assert "输入 #help" in chat.say("#help")[0]
    assert "输入 #help" in chat.say("#nothing")[0]


@pytest.mark.parametrize(
    ("pattern", "usage"),
    [
        (r"^/财报模式$", ["/财报模式"]),
        (r"^\s*[/／]财报模式(?:\s+(?P<state>on|off))?\s*$", ["/财报模式 [on|off]"]),
        (r"(?i)^/(roll|掷骰)(?:\s+(\d+))?$", ["/roll [<内容>]", "/掷骰 [<内容>]"]),
        (r"(?:.*，说：\s*)?/draw\s+(?P<prompt>[\s\S]+)", ["/draw <prompt>"]),
        (r"(?P<all>^/pm(?:\s+.+)?\s*$)", ["/pm [<内容>]"]),
        (r"/删除(?!回复|别名) (?P<word>\S+)", ["/删除 <word>"]),
        (r"^早安\!$|^晚安$", ["早安!", "晚安"]),
    ],
)
def test_a_pattern_in_words(pattern, usage):
    assert usage_of(pattern) == usage


@pytest.mark.parametrize("seed", range(3))
def test_any_pattern_has_words(seed):
    rng = random.Random(seed)
    parts = [*"())|[]\\.*+?{/a签^$-", "(?:", "(?P<n>", "(?!", "[^", r"\s", r"\d", "{2}", "{,3}"]
    for _ in range(3000):
        forms = usage_of("".join(rng.choices(parts, k=rng.randrange(12))))
        assert 0 < len(forms) <= 3
        assert "\0" not in "".join(forms)
