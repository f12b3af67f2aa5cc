"""NoneBot's own ways with messages, as one set of plugins."""

import sys

import pytest

from hmapdev.bot.links.simulated.chat import Utterance
from hmapdev.bot.messages.events import Speaker
from hmapdev.testing import Harness
from tests.bot.families import plugin_of
from tests.bot.qq_socket import Live
from tests.families.nonebot.helpers import folder
from tests.napcat import message
from tests.qq_account import BOT, GROUP

MAIN = """
    from nonebot import on_keyword
    from nonebot.adapters.onebot.v11 import GroupIncreaseNoticeEvent

    __plugin_meta__ = PluginMetadata("天气", "Tells the weather", "/weather CITY")
    seen, word = [], asyncio.run(asyncio.sleep(0, "cleared"))

    @nonebot.on_fullmatch("/reset").handle()
    async def reset(matcher: Matcher): await matcher.send(word)

    @on_command("socket").handle()
    async def listen(matcher: Matcher):
        import os, socket, tempfile
        socket.socket(socket.AF_UNIX).bind(os.environ["TMPDIR"] + "/" + "s" * 45)
        await matcher.send(str(Path(tempfile.gettempdir(), "s" * 45).is_socket()))

    @on_message(priority=1, block=False).handle()
    async def count(event: Event): seen.append(event.get_plaintext())

    @on_command("seen").handle()
    async def tell(matcher: Matcher, word=CommandArg()):
        await matcher.send(str(seen.count(str(word))))

    @on_command("weather", aliases={"天气"}).got("city", "where?")
    async def weather(matcher: Matcher, city=ArgPlainText()):
        await (matcher.reject("again") if city == "?" else matcher.send(f"sun in {city}"))

    @on_command("quiet").handle()
    async def quiet(): pass

    @on_command("guess").handle()
    async def guess(matcher: Matcher):
        for question in ("first?", "second?"):
            answer = asyncio.get_running_loop().create_future()
            async def hear(event: Event): answer.set_result(event.get_plaintext())
            await matcher.send(question)
            waiting = on_message(priority=0, block=False, handlers=[hear])
            word = await answer
            waiting.destroy()
        await asyncio.sleep(0.05)
        await matcher.send(f"last was {word}")

    @on_command("cq").handle()
    async def cq(bot: Bot, event: Event):
        for is_text in (False, True):
            text = "[CQ:face,id=1]"
            await bot.send_private_msg(user_id=event.user_id, message=text, auto_escape=is_text)
        node = {"type": "node", "data": {"name": "a", "uin": "1", "content": text}}
        await bot.send_private_forward_msg(user_id=event.user_id, messages=[node])

    @on_keyword({"tea"}, priority=5, block=True).handle()
    async def tea(matcher: Matcher): await matcher.send("main's tea")

    @on_notice().handle()
    async def welcome(matcher: Matcher, event: GroupIncreaseNoticeEvent):
        await matcher.send(f"welcome {event.user_id}")

    @nonebot.get_driver().on_bot_connect
    async def greet(bot: Bot):
        if len(await bot.get_group_list()) == 2:
            await nonebot.get_bot().send_group_msg(group_id=40001, message=f"{bot.self_id} is up")
"""
OTHER = """
    from nonebot import on_keyword

    @on_keyword({"tea", "coffee"}, priority=9).handle()
    async def drink(matcher: Matcher): await matcher.send("other's")
"""


@pytest.fixture(scope="module")
def chat(tmp_path_factory):
    project = folder(tmp_path_factory.mktemp("set"), MAIN, other=OTHER)
    home = tmp_path_factory.mktemp("deep") / ("home" * 20)
    with Harness(project, plugin_of("python"), home=home) as harness:
        yield harness


def test_priorities_hold_between_the_plugins_of_a_set(chat):
    assert chat.say("tea", group=5) + chat.say("coffee", group=5) == ["main's tea", "other's"]


def test_a_message_that_is_declined_is_seen_once_and_goes_on(chat):
    assert chat.say("/quiet once") == []
    assert "未知命令" in chat.say("/nothing")[0]
    assert chat.say("/seen /quiet once") + chat.say("/seen /nothing") == ["1", "1"]


@pytest.mark.parametrize("answer", ["退出", "/quiet"])
def test_a_question_gets_whatever_would_reach_it_in_nonebot(chat, answer):
    replies = [chat.say(text, group=5) for text in ("/weather", "?", "/sign", answer, "Paris")]
    assert replies == [["where?"], ["again"], ["my_plugin"], [f"sun in {answer}"], []]


def test_another_familys_command_does_not_take_an_answer(chat):
    """In private a command needs no prefix."""
    replies = [chat.say(text, user=21) for text in ("/weather", "?", "sign", "sign")]
    assert replies == [["where?"], ["again"], ["sun in sign"], ["my_plugin"]]
    replies = [chat.say(text, user=21) for text in ("/guess", "sign", "sign", "sign")]
    assert replies == [["first?"], ["second?"], ["last was sign"], ["my_plugin"]]
    assert chat.do(lambda: chat.bot.sessions.active(Speaker("qq", 21, None))) is None


def test_talk_that_a_waiter_passes_over_is_not_for_the_bot(start_plugin, tmp_path):
    code = """
        @on_command("game").handle()
        async def game(matcher: Matcher):
            won = asyncio.Event()
            async def win(): won.set()
            await matcher.send("go")
            waiting = nonebot.on_fullmatch("sign", handlers=[win])
            await won.wait()
            waiting.destroy()
            await matcher.send("won")
    """
    chat = start_plugin(folder(tmp_path, code), plugin_of("python"))
    replies = [chat.say(text, group=5) for text in ("/game", "echo hi", "sign")]
    assert replies == [["go"], [], ["won"]]


def test_a_handler_that_waits_for_messages_answers_each(chat):
    replies = [chat.say(text, group=5) for text in ("/guess", "one", "two", "three")]
    assert replies == [["first?"], ["second?"], ["last was two"], []]


def test_a_renamed_command_leaves_its_old_trigger(chat):
    chat.configure({"commands": {"demo": {"天气": "tq", "weather": False}}})
    assert "未知命令" in chat.say("/weather", user=7, group=5)[0]
    assert chat.say("/tq", user=7, group=5) == ["where?"]
    chat.configure({"commands": {"demo": {"天气": "天气", "weather": "weather"}}})


def test_a_literal_with_the_prefix_is_a_command_and_comes_before_the_bots_own(chat):
    assert chat.say("/reset") + chat.say("／reset") == ["cleared", "cleared"]


@pytest.mark.skipif(sys.platform != "linux", reason="it goes through /proc")
def test_a_browsers_socket_fits_in_the_temporary_folder_of_a_deep_home(chat):
    assert chat.say("/socket") == ["True"]


def test_a_string_holds_cq_codes_unless_it_is_escaped(chat):
    coded, escaped, forward = (action["params"] for action in chat.actions("/cq"))
    face = [{"type": "face", "data": {"id": "1"}}]
    assert coded["message"] == forward["messages"][0]["data"]["content"] == face
    assert escaped["message"] == [{"type": "text", "data": {"text": "[CQ:face,id=1]"}}]


def test_help_has_a_plugins_own_words_and_its_commands(chat):
    (shown,) = chat.say("/help 天气")
    assert shown.startswith("天气 - Tells the weather\n/weather CITY")
    assert "/guess - 天气" in chat.say("/help demo")[0]


def test_a_notice_is_of_nonebots_own_class(chat):
    replies = chat.notice("group_increase", user=8, group=5, sub_type="approve", operator_id=1)
    assert replies == ["welcome 8"]


def test_the_log_has_no_ones_messages(chat):
    chat.say("a private matter")
    assert "private matter" not in chat.logs


def test_an_admins_message_that_lost_its_rights_reaches_no_matcher(chat):
    chat.say("hello", user=9, group=5, admin=True)
    event = chat.bot.chat.event_for(Utterance("tea", user=9, group=5)) | {"raw_message": "tea"}
    slot = chat.runtime.supervisor.slot("demo")
    for is_admin, outcome in ((True, {}), (False, {"declined": True})):
        context = {"request_id": "1", "event": event, "is_admin": is_admin}
        assert chat.run(chat.bot.invoker.in_turn(slot, "event", context, {})) == outcome


def test_a_real_account_connects_before_anyone_speaks(tmp_path):
    with Harness(folder(tmp_path, MAIN)) as harness:
        live = Live(harness)
        client = live.connect(account=BOT + 1)
        assert client.delivered()[0].text == f"{BOT + 1} is up"
        client.post(message("tea", group=GROUP, at=None, self_id=BOT + 1))
        assert client.delivered(2)[1].text == "main's tea"
        live.close()
