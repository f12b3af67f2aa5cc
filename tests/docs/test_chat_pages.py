"""The examples on the owner's pages about chat, models, settings, permissions and the agent."""

import json
import re
import shlex
from contextlib import closing

import pytest

from hmapdev.bot.messages import events
from hmapdev.workbench.model import ScriptedModel
from homeagent.onebot.messages import plain_text
from homeagent.onebot.rate import HOME_LIMIT, TOO_FAST, USER_LIMIT
from tests.docs.reader import DOCS, Reader, blocks, fences
from tests.napcat import NapCat, message
from tests.plugins import Service, bundle, project
from tests.support import write_tree

CHAT, MODELS, SETTINGS, PERMISSIONS, AGENT = (
    f"reference/owners/{name}.md" for name in ("chat", "models", "settings", "permissions", "agent")
)
TALKS = {"plugins": {"smalltalk_provider": "agent"}}
WITH_CHAT = "from homeagent.chat import Chat\nchat = Chat(plugin)\n"
LOTTERY = f"""{WITH_CHAT}
@chat.command("sign")
async def sign(message): return "大吉"

@chat.command("roll")
async def roll(message): return "6"
"""
NEWS = f"""{WITH_CHAT}
@chat.command("news")
async def news(message): return await chat.complete("Sum up.", route="summary", max_tokens=9)
"""
RSS = """
interval = plugin.setting("interval", 600, "Seconds between polls", min=10)
token = plugin.setting("token", "", "The feed's token", secret=True)

@plugin.tool
async def values(): return [await interval.get(), await token.get()]
"""


def examples(page):
    return [json.loads(text) for info, text in fences(DOCS / page) if info.startswith("json")]


def post(bot, text, **fields):
    """The replies to a message from QQ, whose users have limits."""
    event = events.read_message(message(text, **fields))
    actions = bot.run(bot.bot.inbox.answer(event, 0))
    return [plain_text(action["params"]["message"]) for action in actions]


def answer(model, input_tokens, output_tokens):
    choice = {"message": {"role": "assistant", "content": "ok"}, "finish_reason": "stop"}
    usage = {"prompt_tokens": input_tokens, "completion_tokens": output_tokens}
    model.respond({"choices": [choice], "usage": usage})


@pytest.fixture
def provider():
    with closing(ScriptedModel()) as model:
        yield model


@pytest.fixture
def bot(tmp_path, start_plugin, provider):
    """A bot that has the two files at the top of the page on models."""
    config, secrets, *_ = examples(MODELS)
    config["ai"]["providers"]["main"]["api_base"] = provider.url
    news = project(tmp_path, "news", NEWS)
    return start_plugin(news, config=config | TALKS, secrets=secrets, home=tmp_path / "home")


def test_run_says_where_napcat_connects(tmp_path):
    command, *shown = blocks(CHAT, "console")[0].replace(":12000", ":0").splitlines()
    assert command.startswith("$ hmapdev run ")
    with Service(tmp_path, *shlex.split(command)[3:]) as service:
        printed = [re.sub(r":\d+$", ":0", line) for line in service.lines]
        assert [line for line in printed if line in shown] == [x for x in shown if x != "…"]
        onebot = service.client(service.address("OneBot endpoint"), "inbound_token")
        with closing(onebot):
            assert onebot.get("/health").json()["status"] == "ok"


def test_a_trigger_is_renamed_and_another_disabled(tmp_path, start_plugin):
    bot = start_plugin(project(tmp_path, "lottery", LOTTERY), config=examples(CHAT)[0])
    assert bot.say("/抽签") == ["大吉"]
    assert ["未知命令" in bot.say(text)[0] for text in ("/sign", "/roll")] == [True, True]


def test_the_model_talks_in_character_with_the_open_tools(tmp_path, start_plugin):
    tool = "@plugin.tool\nasync def now(): return 1"
    plugins = [project(tmp_path, name, tool) for name in ("weather", "shell")]
    bot = start_plugin(*plugins, config=(config := examples(CHAT)[1]))
    bot.model.reply("你好呀")
    assert bot.say("小青 你好", group=1) == ["你好呀"]
    (request,) = bot.model.requests
    assert config["persona"] in request["messages"][0]["content"]
    assert config["reply_style"] in request["messages"][0]["content"]
    assert [each["function"]["name"] for each in request["tools"]] == ["weather_now"]


def test_a_model_is_called_with_its_key_and_its_cost_is_shown(tmp_path, bot, provider):
    for _ in range(2):
        answer(provider, 1500, 200)
        assert bot.say("hi") == ["ok"]
    assert provider.requests[0]["model"] == "qwen3"
    assert provider.headers[0]["authorization"] == "Bearer sk-your-key"
    bot.close()
    Reader(tmp_path, env={"HMAPDEV_HOME": str(tmp_path / "home")}).follow(MODELS)


def test_the_daily_limits_hold(bot, provider):
    bot.configure(examples(MODELS)[2])
    bot.configure({"limits": {"user_per_minute": 100}})
    for _ in range(50):
        answer(provider, 1, 1)
    assert [post(bot, "hi", user=7) for _ in range(51)] == [["ok"]] * 50 + [[USER_LIMIT]]
    answer(provider, 2_000_000, 1)
    assert [post(bot, "hi", user=8) for _ in range(2)] == [["ok"], [HOME_LIMIT]]


def test_a_route_falls_back_to_a_model_with_other_fields(bot, provider):
    *_, routes, backup = examples(MODELS)
    bot.configure({"ai": {"models": {"backup": backup}}})
    bot.configure(routes)
    provider.respond({"error": {"message": "no credit"}}, 402)
    provider.reply("from the backup")
    provider.reply("a summary")
    assert bot.say("hi") + bot.say("/news") == ["from the backup", "a summary"]
    keys = ("model", "temperature", "max_tokens", "max_completion_tokens")
    assert [{key: sent[key] for key in keys if key in sent} for sent in provider.requests] == [
        {"model": "qwen3", "temperature": 0.7},
        {"model": "o3"},
        {"model": "o3", "max_completion_tokens": 9},
    ]


def test_settings_are_shown_changed_and_checked(tmp_path):
    with Service(tmp_path / "home", bundle(tmp_path, "rss", RSS)) as service:
        Reader(tmp_path, env={"HMAPDEV_HOME": str(service.home)}).follow(SETTINGS)
        assert service.call("rss_values") == [300, "my-feed-token"]


def test_a_setting_is_read_from_config_json(tmp_path, start_plugin):
    plugin = start_plugin(project(tmp_path, "rss", RSS), config=examples(SETTINGS)[0])
    assert plugin.call("rss_values") == [900, ""]


def test_the_rules_and_the_rate_limit_hold(tmp_path, start_plugin):
    bot = start_plugin(project(tmp_path, "lottery", LOTTERY), config=examples(PERMISSIONS)[0])
    assert [post(bot, "/roll", group=group) for group in (123456, 654321, 5)] == [["6"], [], []]
    assert "本群已关闭" in post(bot, "/plugins", group=654321)[0]
    assert [post(bot, "/roll", sub_type=kind) for kind in ("friend", "group")] == [["6"], []]
    assert [post(bot, "/roll", user=7) for _ in range(12)] == [["6"]] * 10 + [[TOO_FAST], []]


def test_a_grant_lets_a_plugin_mute(tmp_path):
    mute = """
@plugin.tool
async def mute():
    try:
        await chat.action("set_group_ban", group_id=1, user_id=2, duration=60)
    except KernelError as error:
        return str(error)
"""
    with NapCat() as napcat:
        write_tree(tmp_path / "home", {"config.json": json.dumps({"onebot_http_base": napcat.url})})
        with Service(tmp_path / "home", bundle(tmp_path, "guard", WITH_CHAT + mute)) as service:
            assert "hmapdev plugins grant guard moderate" in str(service.call("guard_mute"))
            Reader(tmp_path, env={"HMAPDEV_HOME": str(service.home)}).follow(PERMISSIONS)
            service.call("guard_mute")
        assert [name for name, _ in napcat.actions].count("set_group_ban") == 1


def test_injected_input_reaches_the_model(tmp_path, start_plugin):
    (line,) = blocks(AGENT, "python")
    plugin = start_plugin(project(tmp_path, "backup", f"@plugin.tool\nasync def done(): {line}"))
    plugin.model.reply("ok")
    plugin.call("backup_done")
    plugin.settle()
    (request,) = plugin.model.requests
    assert "Tell the owner that the backup is done." in str(request["messages"][-1]["content"])
