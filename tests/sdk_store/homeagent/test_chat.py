"""A bot on `homeagent.chat`, in a real process under the real dispatcher."""

import pytest

from hmapdev.testing import CallError, Harness
from homeagent.chat import image, mention, quote, segment
from homeagent.chat.sending import chat_id_of
from tests.plugins import project

CODE = r"""
    from pathlib import Path
    from homeagent.chat import *
    chat = Chat(plugin)

    @chat.command("add")
    def add(message, a: int, b: int = 1):
        if a < 0:
            raise PluginError("不能是负数")
        return str(a // b + b)

    @chat.command("show")
    async def show(message):
        await message.reply("稍等")
        return [mention(*message.mentions), "[CQ:at,qq=all]", image(Path("a.png")), quote(7)]

    @chat.pattern(r"(?P<count>\d+)?d(?P<sides>\d+)")
    async def dice(message, sides: int, count: int = 1):
        return f"{count * sides}" if sides else None

    @chat.command("quiz")
    async def quiz(message):
        answers = []
        try:
            while len(answers) < 2:
                answer = await message.ask(f"第{len(answers) + 1}题？", timeout=600)
                if answer is None:
                    return "超时"
                answers.append(answer.text)
            return "+".join(answers)
        finally:
            print("quiz over after", len(answers))

    @chat.notice("group_increase", "poke")
    async def welcome(notice):
        return [mention(notice.user_id), f" 欢迎来到 {notice.chat_id}"]

    @chat.tool
    async def whoami(asker: Message, greeting: str):
        "Say who is asking."
        return f"{greeting} {asker.user_id} in {asker.chat_id}"

    @plugin.tool
    async def run(code: str):
        return await eval(code)
"""


@pytest.fixture(scope="module")
def bot(tmp_path_factory, how_started):
    with Harness(project(tmp_path_factory.mktemp("chat"), "p", CODE, {"a.png": b"png"})) as harness:
        yield harness


def test_arguments_usage_and_errors(bot):
    assert bot.say("/add 2") == ["3"]
    assert bot.say("/add two") == ["a 应为整数\n用法：/add <a> [b]"]
    assert bot.say("/add -1") == ["不能是负数"]
    assert "操作失败" in bot.say("/add 1 0")[0]
    bot.wait_for(lambda: "ZeroDivisionError" in bot.logs)


def test_replies_with_pictures_mentions_and_quotes(bot):
    asked = [segment("text", text="/show "), segment("at", qq="42")]
    first, second = (action["params"]["message"] for action in bot.actions(asked, group=5))
    assert first == [segment("text", text="稍等")]
    assert second == [
        segment("reply", id="7"),
        segment("at", qq="42"),
        segment("text", text="[CQ:at,qq=all]"),
        segment("image", file="base64://cG5n"),
    ]


def test_a_string_is_never_read_as_a_file():
    with pytest.raises(ValueError, match="pass a Path"):
        image("a.png")


@pytest.mark.parametrize("part", [mention(1), quote(1), image(b"png"), segment("face", id="1")])
def test_a_segment_in_an_f_string_is_not_sent_as_text(part):
    with pytest.raises(TypeError, match="cannot be part of a string"):
        f"{part} 你好"
    assert f"{part!r}" == repr(dict(part))


def test_a_reply_that_was_not_awaited_is_named(bot):
    with pytest.raises(CallError, match=r"Store\.get needs an await"):
        bot.call("p_run", code="chat.send('group:5', plugin.store.get('key'))")


def test_a_pattern_needs_no_address_and_gets_its_groups(bot):
    assert bot.say("来个 3d6", group=5) == ["18"]
    assert bot.say("d20", group=5) == ["20"]
    assert bot.say("d0", group=5) == []


def test_a_notice_is_answered_in_its_chat(bot):
    assert bot.notice("group_increase", user=8, group=5) == ["[at qq=8] 欢迎来到 group:5"]
    assert bot.notice("group_decrease", user=8, group=5) == []
    assert bot.notice("notify", user=8, sub_type="poke") == ["[at qq=8] 欢迎来到 user:8"]
    assert bot.notice("notify", user=8, sub_type="honor") == []


def test_questions_are_answered_by_their_own_user_in_their_own_chat(bot):
    assert bot.say("/quiz", user=1, group=5) == ["第1题？"]
    assert bot.say("/quiz", user=2, group=5) == ["第1题？"]
    assert bot.say("/add 1", user=1) == ["2"]
    assert bot.say("甲", user=1, group=5) == ["第2题？"]
    assert bot.say("/乙", user=2, group=5) == ["第2题？"]
    assert bot.say("丙", user=2, group=5) == ["/乙+丙"]
    assert bot.say("http://127.0.0.1/rss", user=1, group=5) == ["甲+http://127.0.0.1/rss"]
    assert bot.say("/add 1", user=1, group=5) == ["2"]


def test_a_question_times_out_or_is_left(bot):
    assert bot.say("/quiz", user=3) == ["第1题？"]
    bot.advance(seconds=601)
    sent = bot.wait_for(lambda: [each for each in bot.sent if each["params"].get("user_id") == 3])
    assert sent[0]["params"]["message"] == [segment("text", text="超时")]
    assert bot.say("/quiz", user=3) + bot.say("甲", user=3) == ["第1题？", "第2题？"]
    assert bot.say("取消", user=3) == ["已退出当前对话"]
    bot.wait_for(lambda: "quiz over after 1" in bot.logs)
    assert bot.say("/add 1", user=3) == ["2"]


def test_sending_anywhere_and_any_action(bot):
    assert bot.call("p_run", code="chat.send('group:9', 'hi', image(b'png'))")[1] is True
    assert (bot.sent[-1]["action"], bot.sent[-1]["params"]["group_id"]) == ("send_group_msg", 9)
    ban = "chat.action('set_group_ban', group_id=9, user_id=1)"
    with pytest.raises(CallError, match="SendError: set_group_ban needs the owner's grant"):
        bot.call("p_run", code=ban)
    bot.configure({"grants": {"p": ["moderate"]}})
    bot.call("p_run", code=ban)
    assert bot.sent[-1] == {"action": "set_group_ban", "params": {"group_id": 9, "user_id": 1}}
    with pytest.raises(CallError, match="names no chat"):
        bot.call("p_run", code="chat.send(9, 'hi')")


def test_a_send_that_fails_raises(bot):
    elsewhere = chat_id_of({"platform": "irc", "group_id": "#a?b"})
    assert chat_id_of({"group_id": 0, "user_id": 5}) == "user:5"
    assert elsewhere == "group:%23a%3Fb?platform=irc"
    with pytest.raises(CallError, match=r"SendError: not sent to .* no gateway"):
        bot.call("p_run", code=f"chat.send({elsewhere!r}, 'hi')")


def test_the_default_route_stands_in(bot):
    bot.model.reply("<think>hm</think>晴")
    code = "chat.complete('天气?', system='简短', route='weather', temperature=0)"
    assert bot.call("p_run", code=code) == {"content": "晴"}
    request = bot.model.requests[-1]
    assert [each["content"] for each in request["messages"]] == ["简短", "天气?"]
    assert request["temperature"] == 0


def test_a_chat_tool_learns_who_is_asking(bot):
    bot.model.call_tool("p_whoami", greeting="hi")
    bot.model.reply("好")
    assert bot.say("我是谁", user=77) == ["好"]
    request = bot.model.requests[-1]
    assert "hi 77 in user:77" in request["messages"][-1]["content"]
    (tool,) = request["tools"]
    assert list(tool["function"]["parameters"]["properties"]) == ["greeting"]
