"""The examples in the reference pages on the SDKs, the frameworks and testing."""

import json
import subprocess

import pytest

from tests.cli.test_debugging import attached
from tests.docs.reader import Reader, blocks, shell
from tests.loopback import free_port
from tests.plugins import Service, project
from tests.support import HMAPDEV, hmapdev

# What the tests on the testing page expect of their project.
WEATHER = """
from homeagent.chat import Chat, Message, image

chat = Chat(plugin)
unit = plugin.setting("unit", "C")

@plugin.tool
async def forecast(city: str) -> str:
    return f"{city}: " + {"C": "20 °C", "F": "68 °F"}[await unit.get()]

@chat.command("weather")
async def weather(message: Message, city: str):
    return {"北京": "晴"}[city]

@chat.command("sign")
async def sign(message: Message):
    await plugin.store.set("points", 10)
    return f"{message.sender_name} +10"

@chat.command("points")
async def points(message: Message):
    return str(await plugin.store.get("points"))

@chat.command("rank")
async def rank(message: Message):
    return image(b"\\x89PNG board")

@chat.command("where")
async def where(message: Message):
    return (await chat.action("get_group_info", group_id=message.group_id))["group_name"]

@plugin.every(cron="0 8 * * *")
async def morning():
    await chat.send("group:1", "早上好")
"""


def followed(page, parent, name, *options):
    """A new project, with the page's code in it and its commands checked."""
    hmapdev("init", name, *options, cwd=parent)
    Reader(parent / name).follow(f"reference/authors/{page}.md")
    return parent / name


@pytest.mark.parametrize("page", ["xiaoqing", "maibot", "nonebot", "testing"])
def test_a_pages_commands_print_what_it_shows(tmp_path, page):
    assert blocks(f"reference/authors/{page}.md", "console")
    Reader(tmp_path).follow(f"reference/authors/{page}.md")


def test_the_simulated_chat_reaches_a_running_bot(tmp_path):
    hmapdev("init", "greeter", "--template", "chat", cwd=tmp_path)
    with Service(tmp_path / "home", tmp_path / "greeter") as service:
        reader = Reader(tmp_path / "home", env={"HMAPDEV_HOME": str(service.home)})
        reader.follow("reference/authors/simulated-chat.md")
        lines = service.api.get("/chat/messages").json()["lines"]
    assert lines[0]["event"]["user_id"] == 9_000_000_000_000_002


def test_the_python_sdk_page(tmp_path, start_plugin):
    plugin = start_plugin(followed("python-sdk", tmp_path, "weather"), now="2025-03-03 07:50")
    visits = [plugin.call("weather_visit", city="北京")["content"] for _ in range(2)]
    assert visits == ["Visit 1", "Visit 2"]

    assert plugin.call("output_send__weather", payload="hi") == {"status": "sent"}
    plugin.wait_for(lambda: "text hi" in plugin.logs)

    plugin.model.call_tool("weather_forecast", city="Atlantis")
    plugin.model.reply("Which city?")
    assert plugin.turn("How is Atlantis?") == "Which city?"
    assert "Ask the user for a real city." in plugin.model.requests[-1]["messages"][-1]["content"]

    assert plugin.call("weather_remind", minutes=5, text="Tea") == {"content": "Set for 07:55"}
    plugin.model.reply("Tea is ready.")
    plugin.model.reply("It is mild.")
    plugin.advance(minutes=10)
    assert [each["text"] for each in plugin.injections][-2:] == ["Tea", "Tell me today's weather."]


def test_the_chat_sdk_page(tmp_path, start_plugin):
    bot = start_plugin(followed("chat-sdk", tmp_path, "dice", "--template", "chat"))
    assert bot.say("d1", nickname="小红") == ["1"]
    assert bot.say("/recap")[0].splitlines()[0] == "小红：d1"
    assert bot.say("/guess") + bot.say("立着") == ["正面还是反面？", "猜错了"]
    assert bot.say("/guess") + bot.advance(seconds=31) == ["正面还是反面？", "不等你了"]

    quoted, picture = bot.actions("/avatar", user=7)[0]["params"]["message"]
    assert quoted["type"] == "reply"
    assert picture["data"]["file"].endswith("&nk=7")

    assert bot.notice("group_increase", user=8, group=123456) == ["[at qq=8] 欢迎！"]
    greeting = bot.run_job("greet")[-1]["params"]
    assert (greeting["group_id"], greeting["message"][0]["data"]["text"]) == (
        123456,
        "2 位，早上好",
    )

    bot.model.reply("床前明月光")
    assert bot.say("/poem 月") == ["床前明月光"]
    assert [each["content"] for each in bot.model.requests[-1]["messages"]] == [
        "写一首五言绝句。",
        "月",
    ]

    bot.model.call_tool("dice_my_number")
    bot.model.reply("是 7")
    assert bot.say("我的号码是多少", user=7) == ["是 7"]
    assert bot.model.requests[-1]["messages"][-1]["content"] == "7"


def test_the_testing_pages_tests_pass(tmp_path):
    tests = blocks("reference/authors/testing.md", "python")
    root = project(tmp_path, "weather", WEATHER, {"tests/test_page.py": "\n\n".join(tests)})
    shell("hmapdev build\nmkdir released\ncp dist/*.hmap released/weather-1.0.0.hmap", root)
    assert f"{len(tests)} passed" in shell("pytest", root)


def test_the_launch_configuration_attaches(tmp_path):
    (launch,) = map(json.loads, blocks("reference/authors/testing.md", "json"))
    port = launch["connect"]["port"] = free_port()
    root = project(tmp_path, "weather", WEATHER)
    command = [HMAPDEV, "say", root, "/weather 北京", "--debug", str(port)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as say:
        try:
            with attached(port) as editor:
                editor.ask("initialize", adapterID=launch["type"], pathFormat="path")
                editor.send(launch["request"], **launch)
                editor.next("initialized")
                editor.send("configurationDone")
                assert say.stdout.read() == "晴\n"
        finally:
            say.terminate()
