import base64
import hashlib
import re
import time
from datetime import datetime
from pathlib import Path
from unittest.mock import ANY, AsyncMock

import pytest

import homeagent_maibot
from hmapdev.bot.history import schema
from hmapdev.bot.maibot import tables
from hmapdev.runtime.errors import CallError
from hmapdev.testing import Harness
from homeagent.onebot import addresses
from homeagent.onebot.messages import segment, text
from tests.families.maibot.helpers import folder, run

SOURCES = (Path(homeagent_maibot.__file__).parent / "proxies").glob("*.py")
EVERYTHING = [
    name for s in SOURCES for name in re.findall(r'@capability\(\s*"(.+?)"', s.read_text())
]
PICTURE = base64.b64encode(b"\x89PNG picture").decode()
DIGEST = hashlib.sha256(b"\x89PNG picture").hexdigest()

OTHER = """
    config_model = Config

    @API("echo", public=True)
    async def echo(self, **given): return given

    @API("echo", version="2", public=True)
    def echo_2(self, **given): return "two"

    @API("private")
    async def private(self): return "private"

    @Command("ping", pattern="^/ping")
    async def ping(self, stream_id, **_):
        await self.ctx.send.text("pong", stream_id)
        return True, "", True
"""
OTHERS_CONFIG = """
    class Section(PluginConfigBase):
        config_version: str = "1"
        key: str = Field("none", description="The key")

    class Config(PluginConfigBase):
        plugin: Section = Section()
"""


@pytest.fixture(scope="module")
def bot(tmp_path_factory):
    root = tmp_path_factory.mktemp("proxies")
    ours = folder(root, capabilities=EVERYTHING, files={"config.toml": "mine = 1"})
    other = folder(root, OTHER, top=OTHERS_CONFIG, id="test.other")
    secrets = {"admin_user_ids": [7], "plugins": {"test_other": {"plugin": {"key": "secret"}}}}
    with Harness(ours, other, config={"bot_name": "麦麦"}, secrets=secrets) as harness:
        yield harness


def chat(bot, group, *messages, user=42):
    """Speak in a group, and give its stream's id."""
    for message in messages or ["hello"]:
        bot.say(message, group=group, user=user)
    return run(bot, f"c.chat.get_stream_by_group_id('{group}')")["stream_id"]


def test_grants_are_enforced_and_newer_calls_are_named(bot):
    with pytest.raises(CallError, match=r"E_CAPABILITY_DENIED: send\.image"):
        run(bot, "c.send.image('', '')", on="test_other")
    with pytest.raises(CallError, match=r"does not support market\.search"):
        run(bot, "c.market.search('x')")
    with pytest.raises(CallError, match=r"does not support send\.video"):
        run(bot, "c.call_capability('send.video')")


IMAGE = segment("image", file=f"base64://{PICTURE}")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("text('[CQ:at,qq=all]', s)", [text("[CQ:at,qq=all]")]),
        (
            "text('a', s, set_reply=True, reply_message_id='5')",
            [segment("reply", id="5"), text("a")],
        ),
        ("image(p, s)", [IMAGE]),
        ("emoji(p, s)", [segment("image", file=f"base64://{PICTURE}", sub_type=1)]),
        ("custom('voice', p, s)", [segment("record", file=f"base64://{PICTURE}")]),
        ("custom('face', {'id': '1'}, s)", [segment("face", id="1")]),
        ("custom('imageurl', 'https://a.test/b', s)", [segment("image", file="https://a.test/b")]),
        (
            "custom('file', {'name': 'b.txt', 'url': 'https://a.test/b'}, s)",
            [segment("file", name="b.txt", file="https://a.test/b")],
        ),
        (
            "hybrid([{'type': 'text', 'data': 'a'}, {'type': 'image', 'content': p}], s)",
            [text("a"), IMAGE],
        ),
    ],
)
def test_send(bot, call, message):
    assert run(bot, f"c.send.{call}", s=chat(bot, 1), p=PICTURE) is True
    params = {"group_id": 1, "message": message}
    assert bot.sent[-1] == {"action": "send_group_msg", "params": params}


def test_a_forward_has_its_own_action_and_a_command_needs_a_gateway(bot):
    nodes = [{"user_id": "1", "nickname": "甲", "segments": [{"type": "text", "content": "a"}]}]
    assert run(bot, "c.send.forward(nodes, s)", s=chat(bot, 1), nodes=nodes)
    node = segment("node", user_id="1", uin="1", nickname="甲", name="甲", content=[text("a")])
    params = {"group_id": 1, "messages": [node]}
    assert bot.sent[-1] == {"action": "send_group_forward_msg", "params": params}
    assert run(bot, "c.send.command('ban', s)", s=chat(bot, 1)) is False
    bot.wait_for(lambda: "hmapdev plugins grant test_demo moderate" in bot.logs)
    assert run(bot, "c.send.custom('card', 'x', s)", s=chat(bot, 1)) is False
    bot.wait_for(lambda: "only a gateway" in bot.logs)


def test_a_send_of_a_path_or_to_an_unknown_stream_fails(bot):
    assert run(bot, "c.send.image('/tmp/cat.png', s)", s=chat(bot, 1)) is False
    assert run(bot, "c.send.text('for the admin', 'unknown')") is False


def test_a_send_to_another_accounts_chat_is_no_part_of_the_answer(tmp_path, start_plugin):
    body = """
        @Command("relay", pattern="^/relay")
        async def relay(self, **_):
            chat = await self.ctx.chat.open_session("qq", "group", group_id="5", account_id="200")
            await self.ctx.send.text("relayed", chat["stream_id"])
    """
    bot = start_plugin(folder(tmp_path, body, capabilities=EVERYTHING))
    assert bot.say("/relay") == []
    assert [sent["params"]["group_id"] for sent in bot.sent] == [5]


def test_chat_and_person(bot):
    group = chat(bot, 2, user=77)
    bot.say("/ping", user=78)
    assert group in [each["stream_id"] for each in run(bot, "c.chat.get_group_streams()")]
    private = run(bot, "c.chat.get_stream_by_user_id('78')")
    assert (private["chat_type"], private["user_nickname"]) == ("private", "user78")
    assert private in run(bot, "c.chat.get_private_streams()")
    assert run(bot, "c.chat.get_stream_by_user_id('77')") is None

    known = run(bot, "c.chat.open_session('qq', 'group', group_id='2')")
    assert (known["created"], known["stream_id"]) == (False, group)
    new = run(bot, "c.chat.open_session('irc', 'private', user_id='bob')")
    assert (new["created"], new["stream_id"]) == (True, hashlib.md5(b"irc_bob_private").hexdigest())
    assert new["stream"] in run(bot, "c.chat.get_all_streams('all_platforms')")
    assert new["stream"] not in run(bot, "c.chat.get_all_streams()")
    assert "nk=77" in run(bot, "c.chat.get_avatar('qq', '77')")["url"]
    assert run(bot, "c.chat.get_avatar('irc', 'bob')")["status"] == "unsupported"

    person = hashlib.md5(b"qq_77").hexdigest()
    assert run(bot, "c.person.get_id('qq', '77')") == person
    assert run(bot, "c.person.get_id_by_name('user77')") == person
    assert run(bot, "c.person.get_value(p, 'know_times')", p=person) == 1
    assert run(bot, "c.person.get_value(p, 'memory_points')", p=person) == []
    assert run(bot, "c.person.get_value('abcdef', 'person_name')") == "未知用户abcd"
    assert run(bot, "c.call_capability('chat.open_session', group_id='2')")["stream_id"] == group


def test_message(bot):
    began = time.time()
    given = {"s": chat(bot, 3, "一", "/ping", [IMAGE]), "began": str(began)}

    def texts(source):
        return [message["processed_plain_text"] for message in run(bot, source, **given)]

    assert texts("c.message.get_recent(s)") == ["一", "/ping", "pong", ""]
    assert texts("c.message.get_recent(s, 1)") == [""]
    assert texts("c.call_capability('message.get_recent', chat_id=s, hours=0)") == []
    assert "/ping" not in texts("c.message.get_by_time_in_chat(s, 0, 1e10, filter_command=True)")
    listed = run(bot, "c.message.get_by_time_in_chat(s, 0, 1e10, include_binary_data=1)", **given)
    assert listed[-1]["raw_message"][0]["binary_data_base64"] == PICTURE
    assert texts("c.message.get_by_time(began, time.time(), limit=1, limit_mode='earliest')") == [
        "一"
    ]
    assert "pong" not in texts("c.message.get_by_time_in_chat(s, 0, 1e10, filter_mai=True)")
    assert run(bot, "c.send.text('unstored', s, storage_message=False)", **given)
    assert run(bot, "c.message.count_new(s, began)", **given) == 4

    *said, last = run(bot, "c.message.get_recent(s)", **given)
    readable = run(bot, "c.message.build_readable(said[1:])", said=said)
    assert readable == "[刚刚] user42说：/ping\n[刚刚] 麦麦说：pong"
    long = [said[0] | {"processed_plain_text": "麦麦" + "啊" * 300}]
    readable = run(bot, "c.message.build_readable(m, timestamp_mode='', truncate=True)", m=long)
    assert readable == f"user42说：你{'啊' * 191}......（内容太长了）"
    assert last["raw_message"] == [{"type": "image", "data": "", "hash": DIGEST, "url": ANY}]
    whole = run(bot, "c.message.get_by_id(i, include_binary_data=True)", i=last["message_id"])
    assert whole["raw_message"][0]["binary_data_base64"] == PICTURE
    assert run(bot, "c.message.get_by_id(i, chat_id='other')", i=last["message_id"]) is None


def test_a_picture_is_fetched_only_from_a_public_address(bot, server, monkeypatch):
    server.content = base64.b64decode(PICTURE)
    stream = chat(bot, 8, [segment("image", url=f"http://127.0.0.1:{server.server_port}/a")])
    (message,) = run(bot, "c.message.get_recent(s)", s=stream)

    def fetched():
        source = "c.message.get_by_id(i, include_binary_data=True)"
        return run(bot, source, i=message["message_id"])["raw_message"][0].get("binary_data_base64")

    assert (fetched(), server.asked) == (None, [])
    monkeypatch.setattr(addresses, "is_public_url", AsyncMock(return_value=True))
    assert fetched() == PICTURE


def test_the_history_is_bounded(bot, monkeypatch):
    monkeypatch.setitem(schema.TABLES, "messages", tables.TABLES["messages"]._replace(bound=3))
    chat(bot, 4, *"abcde")
    assert [row["processed_plain_text"] for row in run(bot, "c.db.get('Messages')")] == [*"cde"]


def test_db(bot):
    made = run(bot, "c.db.save('PersonInfo', {'person_name': '甲'}, 'person_id', 'p1')")
    saved = run(bot, "c.db.save('PersonInfo', {'know_counts': 5}, 'person_id', 'p1')")
    assert saved == made | {"know_counts": 5}
    run(bot, "c.db.query('PersonInfo', 'create', {'person_id': 'p2', 'person_name': '甲'})")
    named = {"f": {"person_name": "甲"}}
    rows = run(bot, "c.db.get('PersonInfo', f, order_by='-person_id')", **named)
    assert [row["person_id"] for row in rows] == ["p2", "p1"]
    assert run(bot, "c.db.query('PersonInfo', 'update', {'name_reason': 'x'}, f)", **named) == 2
    assert run(bot, "c.db.delete('PersonInfo', {'person_id': 'p2'})") == 1
    assert run(bot, "c.db.count('PersonInfo', f)", **named) == 1


@pytest.mark.parametrize(
    ("call", "error"),
    [
        ("delete('PersonInfo', {})", "filters must not be empty"),
        ("save('Messages', {'user_id': '1'}, key_value=10**9)", "cannot be given an id"),
        ("get('settings')", "there is no model settings"),
    ],
)
def test_db_refuses(bot, call, error):
    assert error in run(bot, f"c.db.{call}")["error"]


def test_an_unknown_column_gives_an_empty_result_and_a_warning(bot):
    chat(bot, 1)
    assert run(bot, "c.db.get('Messages', {'1=1 OR id': 1})") == []
    assert run(bot, "c.db.get('Messages', order_by='id; DROP TABLE messages')") == []
    assert run(bot, "c.db.get('Messages', {'is_bot': 0}, single_result=True)") is None
    assert run(bot, "c.db.count('Messages', {'nope': 1})") == 0
    assert run(bot, "c.db.save('PersonInfo', {'nope': 1})") is None
    bot.wait_for(lambda: "Messages has no column 'nope'" in bot.logs)


def test_rows_have_maibots_columns_times_and_nulls(bot):
    stream = chat(bot, 11, "/ping", user=79)
    row = "c.db.get('Messages', {'session_id': s, 'is_command': True}, single_result=True)"
    run(bot, f"asyncio.ensure_future({row}).add_done_callback(seen.append)", s=stream)
    bot.wait_for(lambda: run(bot, "seen[-1] != 'load'"))
    unpacked = "{'raw_content': __import__('msgpack').unpackb(row['raw_content'])}"
    message = run(bot, f"(lambda row: row | {unpacked})(seen.pop().result())")
    assert message["raw_content"] == [{"type": "text", "data": "/ping"}]
    assert (message["is_command"], message["is_at"], message["reply_to"]) == (True, False, None)
    sent_at = datetime.fromisoformat(message["timestamp"] + "+08:00")
    assert abs(sent_at.timestamp() - time.time()) < 60
    assert not message.keys() & {"segments", "extra", "is_bot"}
    (session,) = run(bot, "c.db.get('ChatSession', {'session_id': s})", s=stream)
    assert (session["group_id"], session["user_id"]) == ("11", None)
    assert run(bot, "c.db.get('OnlineTime')")[0]["duration_minutes"] >= 0
    assert run(bot, "c.db.get('Jargon')") == []


def test_an_unknown_argument_is_named_in_the_log(bot):
    assert run(bot, "c.send.text('a', s, colour='red')", s=chat(bot, 1)) is True
    bot.wait_for(lambda: "send.text has no argument colour" in bot.logs)


def test_llm_emoji_and_frequency(tmp_path, start_plugin):
    bot = start_plugin(folder(tmp_path, capabilities=EVERYTHING))
    failure = run(bot, "c.llm.generate('hi')")
    assert (failure["success"], failure["total_tokens"]) == (False, 0)
    assert "no model is configured" in failure["error"]
    assert "no model is configured" in failure["response"]
    undescribed = run(bot, "c.emoji.register_emoji('AAAA')")
    assert "no description" in undescribed["message"]

    model = bot.route("embedding")
    bot.route("voice")
    bot.say("/help")
    usage = {"prompt_tokens": 2, "completion_tokens": 3, "total_tokens": 5}
    model.respond({"choices": [{"message": {"content": "答"}}], "usage": usage})
    answer = run(bot, "c.llm.generate('问', model='replyer', temperature=0.1)")
    assert (
        answer.items() >= ({"success": True, "response": "答", "model": "scripted"} | usage).items()
    )
    assert model.requests[0]["messages"] == [{"role": "user", "content": "问"}]
    assert run(bot, "c.db.get('ModelUsage', single_result=True)").items() >= usage.items()

    model.call_tool("test_demo_run", a=1)
    tools = run(bot, "c.tool.get_definitions()")
    (call,) = run(bot, "c.llm.generate_with_tools('问', tools)", tools=tools)["tool_calls"]
    assert call["function"] == {"name": "test_demo_run", "arguments": {"a": 1}}
    assert model.requests[1]["tools"][0]["function"]["name"] == "test_demo_run"
    model.reply("完")
    run(bot, "c.llm.generate([{'role': 'assistant', 'tool_calls': [call]}])", call=call)
    (echoed,) = model.requests[2]["messages"][0]["tool_calls"]
    assert (echoed["type"], echoed["function"]["arguments"]) == ("function", '{"a":1}')
    model.respond({"data": [{"embedding": [0.5]}]})
    assert run(bot, "c.llm.embed(texts=['a'])")["results"][0]["embedding"] == [0.5]
    model.respond({"text": "听到"})
    assert run(bot, "c.llm.transcribe_audio(b'sound')")["text"] == "听到"
    assert set(run(bot, "c.llm.get_available_models()")) > {"default", "utils", "replyer"}
    model.reply("也行")
    assert run(bot, "c.llm.generate('问', model='scripted')")["response"] == "也行"
    assert not run(bot, "c.llm.generate('问', model='absent')")["success"]

    model.reply("开心，得意")
    assert run(bot, "c.emoji.register_emoji(p)", p=PICTURE)["emotions"] == ["开心", "得意"]
    assert run(bot, "c.emoji.register_emoji(p)", p=PICTURE)["success"] is True
    assert run(bot, "c.db.count('Images', {'is_registered': True})") == 2
    assert run(bot, "c.emoji.get_by_description('很开心')") == {
        "hash": DIGEST,
        "base64": PICTURE,
        "description": "开心,得意",
        "emotion": "开心",
    }
    assert run(bot, "c.emoji.get_by_description('悲伤')") is None
    assert run(bot, "c.emoji.get_emotions()") == ["开心", "得意"]
    assert len(run(bot, "c.emoji.get_random(1)")) == 1
    assert run(bot, "c.emoji.delete_emoji(h)", h=undescribed["hash"])["success"]
    assert [each["hash"] for each in run(bot, "c.emoji.get_all()")] == [DIGEST]
    assert run(bot, "c.emoji.get_count()") == run(bot, "c.emoji.get_info()")["current_count"] == 1

    stream = chat(bot, 5)
    model.reply("在")
    assert run(bot, "c.frequency.set_adjust(s, 0)", s=stream) is True
    assert run(bot, "c.frequency.get_current_talk_value(s)", s=stream) == 0
    assert run(bot, "c.frequency.get_adjust('another')") == 1
    asked = [segment("at", qq="10000"), text("在吗")]
    assert (bot.say(asked, group=5), bot.say(asked, group=6)) == ([], ["在"])


def test_knowledge(bot):
    bot.run(bot.runtime.agent.texts.add_knowledge("knowledge.add", "猫", "猫喜欢晒太阳"))
    assert run(bot, "c.knowledge.search('太阳')") == "你知道这些知识: 猫喜欢晒太阳"
    assert run(bot, "c.knowledge.search('月亮')") == "你不太了解有关月亮的知识"


def test_config(bot):
    chat(bot, 1)
    assert run(bot, "c.config.get('bot.qq_account')") == "10000"
    assert run(bot, "c.config.get('plugin.permission')") == ["qq:7"]
    assert run(bot, "c.config.get('no.such', 5)") == 5
    assert run(bot, "c.config.get_all()") == run(bot, "c.config.get_plugin()") == {"mine": 1}
    assert run(bot, "c.config.get_plugin('test.other')")["plugin"]["key"] == "none"
    assert run(bot, "c.config.get_plugin('no.such')") == {}
    assert run(bot, "c.call_capability('config.get_plugin', key='mine')") == 1


def test_the_bots_identity_is_known_during_on_load(tmp_path, start_plugin):
    body = """
        async def on_load(self):
            for key in ("qq_account", "alias_names"):
                seen.append(await self.ctx.config.get(f"bot.{key}"))
            seen.append(await self.ctx.config.get("personality.personality"))
            seen.append(bool(await self.ctx.config.get("personality.reply_style")))
    """
    config = {"bot_account": 123456, "bot_aliases": ["小麦"], "persona": "一只猫"}
    bot = start_plugin(folder(tmp_path, body, capabilities=["config.get"]), config=config)
    assert run(bot, "seen") == ["123456", ["小麦"], "一只猫", True]


def test_api(bot):
    sent = "{'data': b'\\xff' * 2_000_000, 'day': datetime.date(2026, 1, 2), 'by': {1: 2}}"
    call = f"asyncio.ensure_future(c.api.call('echo@1', **{sent}))"
    run(bot, f"{call}.add_done_callback(lambda done: seen.append(done.result() == {sent}))")
    assert bot.wait_for(lambda: run(bot, "seen[1:]")) == [True]
    assert run(bot, "c.api.call('test.other.echo', version='2')") == "two"
    assert "could be any of" in run(bot, "c.api.call('echo')")["error"]
    assert "未找到 API: no loaded plugin" in run(bot, "c.api.call('private')")["error"]
    assert [api["version"] for api in run(bot, "c.api.list(plugin_id='test.other')")] == ["1", "2"]

    register = "self.register_dynamic_api('late', lambda **k: k, public=True)"
    assert run(bot, f"{register} and self.sync_dynamic_apis()", on="test_other")
    assert run(bot, "c.api.get('late')")["dynamic"]
    assert run(bot, "c.api.call('late')")["__maibot_api_full_name__"] == "test.other.late"
    withdraw = "self.clear_dynamic_apis() or self.sync_dynamic_apis(offline_reason='下班')"
    assert run(bot, withdraw, on="test_other")
    assert "下班" in run(bot, "c.api.call('late')")["error"]


def test_component(bot):
    other = run(bot, "c.component.get_all_plugins()")["test.other"]
    assert "test.other.ping" in [each["full_name"] for each in other["components"]]
    assert run(bot, "c.component.list_registered_plugins()") == ["test.demo", "test.other"]
    info = run(bot, "c.component.get_plugin_info('test.other')")
    assert info["config_schema"]["sections"]["plugin"]["fields"]["key"]["description"] == "The key"

    assert run(bot, "c.component.disable_component('ping', 'command')")["success"]
    assert bot.say("/ping") != ["pong"]
    assert run(bot, "c.component.enable_component('test.other.ping', 'command')")["success"]
    assert bot.say("/ping") == ["pong"]
    assert not run(bot, "c.component.disable_component('ping', 'command', 'stream')")["success"]

    slot = bot.runtime.supervisor.slot("test_other")
    pid = slot.process.pid
    assert run(bot, "c.component.load_plugin('test.other')")["success"]
    assert slot.process.pid == pid
    assert run(bot, "c.component.reload_plugin('test.other')")["success"]
    assert slot.process.pid != pid
    assert not run(bot, "c.component.unload_plugin('test.other')")["success"]
