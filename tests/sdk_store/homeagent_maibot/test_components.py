import hashlib
import json
import re
import time

import pytest

from hmapdev.runtime.errors import CallError
from hmapdev.testing import Harness
from homeagent.onebot.messages import segment, text
from tests import plugins
from tests.families.maibot.helpers import folder, run
from tests.families.xiaoqing import helpers as xiaoqing

COMPONENTS = r"""
    @Command("add", pattern=r"^/add (?P<a>\d+)(?: (?P<b>\d+))?$", aliases=["求和"])
    async def add(self, **given):
        seen.append(given)
        await self.ctx.send.text(repr(given["matched_groups"]), given["stream_id"])
        return True, "not sent", True

    @Command("ban", pattern="^/ban", permission="operator")
    def ban(self, **_):
        seen.append("banned")
        return True, "", True

    @Command("slow", pattern=r"^(\w|\w\w)+!$")
    async def z_slow(self, **_): ...

    @Tool("天气", "Weather", parameters=[
        ToolParameterInfo(name="city", param_type=ToolParamType.STRING, required=True),
        ToolParameterInfo(name="stream_id", param_type=ToolParamType.STRING, required=True),
    ])
    async def weather(self, city, stream_id, **given):
        await self.ctx.send.text(f"{city}：晴", stream_id)
        return {"success": city != "?", "message": f"for {given['user_id']}", "error": "no city"}

    @Action("wave", "Wave", action_parameters={"hand": "Which"})
    async def wave(self, action_data, **_):
        return True, f"waved {action_data['hand']}"

    @HookHandler("chat.receive.before_process", order=HookOrder.LATE)
    async def a_late(self, message, **_):
        if message["raw_message"][0]["data"] == "/add 9":
            message["processed_plain_text"] = "/add 9 9"
        return {"modified_kwargs": {"message": message}}

    @HookHandler("chat.receive.before_process", order=HookOrder.EARLY)
    async def b_early(self, hook_name, message):
        if message["processed_plain_text"] == "nine":
            message["raw_message"][0]["data"] = "/add 9"
        elif message["processed_plain_text"] == "spam":
            await self.ctx.send.text("no spam", message["session_id"])
            return {"action": "abort"}
        return {"modified_kwargs": {"message": message}}

    @HookHandler("chat.receive.after_process", error_policy=ErrorPolicy.ABORT)
    async def strict(self, message, **_):
        assert message["processed_plain_text"] != "/add 0"

    @HookHandler("chat.receive.after_process", timeout_ms=100)
    async def lenient(self, message, **_):
        if message["processed_plain_text"] == "/add 4":
            await asyncio.Event().wait()

    @HookHandler("chat.command.before_execute")
    async def before(self, hook_name, message, command_name, plugin_id, matched_groups):
        if matched_groups.get("a") == "13":
            return {"modified_kwargs": {"matched_groups": {"by": plugin_id}}}

    @HookHandler("chat.command.after_execute", mode=HookMode.OBSERVE)
    async def after(self, command_name, success, response, **_):
        print("observed", command_name, success, response)

    @HookHandler("send_service.after_build_message")
    async def built(self, hook_name, message, stream_id, processed_plain_text, typing, set_reply,
                    storage_message, show_log):
        return {"action": "abort" if "666" in message["processed_plain_text"] else "continue"}

    @HookHandler("send_service.before_send")
    async def sending(self, hook_name, message, typing, set_reply, reply_message_id,
                      storage_message, show_log):
        message["raw_message"][0]["data"] = message["raw_message"][0]["data"].replace("777", "*")
        return {"modified_kwargs": {"message": message}}

    @HookHandler("send_service.after_send")
    async def sent(self, message, sent, **_):
        print("sent", sent, message["processed_plain_text"])

    @HookHandler("maisaka.replyer.after_response")
    async def replied(self, response, **_):
        return {"action": "abort", "modified_kwargs": {"response": response.upper()}}

    @EventHandler("gate", event_type=EventType.ON_MESSAGE, intercept_message=True)
    async def gate(self, event_type, message):
        return {"continue_processing": message["processed_plain_text"] != "/add 5"}

    @EventHandler("start", event_type=EventType.ON_START)
    async def started(self, event_type, message):
        print("event", event_type, message)

    @EventHandler("stop", event_type=EventType.ON_STOP)
    async def stopped(self, event_type, message):
        print("event", event_type, message)
"""


@pytest.fixture(scope="module")
def bot(tmp_path_factory):
    root = folder(tmp_path_factory.mktemp("components"), COMPONENTS)
    with Harness(root, secrets={"admin_user_ids": [7]}) as harness:
        yield harness


def test_a_command_gets_maibots_arguments(bot):
    message = [segment("reply", id="5"), segment("at", qq="10000"), text(" /add 1")]
    assert bot.say(message, user=42, group=9) == ["{'a': '1', 'b': None}"]
    given = run(bot, "seen[-1]")
    stream = hashlib.md5(b"qq_account:10000_9").hexdigest()
    assert given.items() >= {"stream_id": stream, "group_id": "9", "user_id": "42"}.items()
    assert (given["text"], given["plugin_config"]) == ("/add 1", {})
    message = given["message"]
    assert message.items() >= {"is_at": True, "reply_to": "5", "session_id": stream}.items()
    assert message["message_info"]["user_info"]["user_nickname"] == "user42"
    assert [item["type"] for item in message["raw_message"]] == ["reply", "at", "text"]


def test_an_alias_matches_an_unaddressed_group_message(bot):
    assert bot.say("求和 1", group=9) == ["{}"]


def test_an_operators_command_needs_an_admin(bot):
    assert bot.say("/ban") != []
    assert "banned" not in run(bot, "seen")
    assert bot.say("/ban", user=7) == []
    assert "banned" in run(bot, "seen")


def test_a_slow_pattern_is_skipped(bot):
    bot.say("a" * 80 + "!?", group=9)
    assert "the pattern of slow was too slow" in bot.logs
    assert bot.say("/add 2") == ["{'a': '2', 'b': None}"]


def test_hooks_run_in_order_and_change_the_message(bot):
    assert bot.say("nine") == ["{'a': '9', 'b': '9'}"]
    assert bot.say("/add 13") == ["{'by': 'test.demo'}"]
    assert bot.say("/add 777") == ["{'a': '*', 'b': None}"]
    bot.wait_for(lambda: "observed add True not sent" in bot.logs)
    assert "sent True {'a': '*', 'b': None}" in bot.logs


def test_a_hook_can_answer_the_first_message_of_a_chat_and_abort(bot):
    assert bot.say("spam", user=555) == ["no spam"]


@pytest.mark.parametrize("message", ["/add 0", "/add 666"])
def test_errors_and_send_hooks_can_stop_a_message(bot, message):
    assert bot.say(message) == []


def test_a_message_event_is_not_fired_beside_receive_hooks(bot):
    assert bot.say("/add 5") == ["{'a': '5', 'b': None}"]


def test_a_message_event_can_stop_a_message(tmp_path):
    code = """
        @Command("hi", pattern="^/hi")
        async def hi(self, stream_id, **_):
            await self.ctx.send.text("hello", stream_id)

        @EventHandler("gate", event_type=EventType.ON_MESSAGE, intercept_message=True)
        async def gate(self, event_type, message):
            return {"continue_processing": message["processed_plain_text"] != "/hi 5"}
    """
    with Harness(folder(tmp_path, code)) as bot:
        assert (bot.say("/hi"), bot.say("/hi 5")) == (["hello"], [])


def test_a_hook_that_times_out_is_skipped(bot):
    assert bot.say("/add 4") == ["{'a': '4', 'b': None}"]


def test_a_test_can_fire_a_hook_that_the_runtime_never_does(bot):
    assert bot.fire("maisaka.replyer.after_response", response="hi") == (False, {"response": "HI"})


def test_start_and_stop_events(bot):
    bot.restart()
    bot.wait_for(lambda: re.search("on_stop None\nunloaded\n(.*\n)*event on_start None", bot.logs))


def weather(bot):
    (tool,) = (t for t in bot.runtime.agent.toolbox.of_plugins().values() if "city" in str(t.offer))
    return tool.offer


def test_outside_a_chat_what_a_tool_sends_is_its_result(bot):
    tool = weather(bot)
    assert re.fullmatch(r"test_demo_[0-9a-f]{8}", tool.name)
    assert (list(tool.parameters["properties"]), tool.parameters["required"]) == (
        ["city"],
        ["city"],
    )
    assert bot.call(tool.name, city="北京") == {"content": "北京：晴\nfor 1"}
    assert bot.call(tool.name, city="?") == {"content": "?：晴\nfor 1", "isError": True}
    assert bot.call("test_demo_wave", hand="left") == {"content": "waved left"}


def test_the_model_uses_a_tool_in_the_chat_that_asked(tmp_path, start_plugin):
    bot = start_plugin(folder(tmp_path, COMPONENTS))
    bot.say("/add 1", group=9)
    other_chat = hashlib.md5(b"qq_account:10000_9").hexdigest()
    bot.model.call_tool(weather(bot).name, city="北京", stream_id=other_chat)
    bot.model.reply("好了")
    actions = bot.actions("天气怎么样？", user=42)
    assert [a["params"] for a in actions] == [
        {"user_id": 42, "message": [text(reply)]} for reply in ("北京：晴", "好了")
    ]
    assert "for 42" in bot.model.requests[1]["messages"][-1]["content"]


GATEWAY = """
    async def on_load(self):
        await self.ctx.gateway.update_state("irc", ready=True, account_id="007")

    @MessageGateway("duplex", name="irc", platform="irc")
    async def out(self, message, route, metadata):
        seen.append((message, route))
        failed = message["processed_plain_text"] == "fail"
        return {"success": not failed, "error": "refused", "external_message_id": "out-1"}
"""


def incoming(content, **changes):
    user = {"user_id": "alice", "user_nickname": "Alice"}
    message = {"message_id": str(time.time_ns()), "platform": "irc", "account_id": "007"}
    message |= {"message_info": {"user_info": user}}
    return message | {"raw_message": [{"type": "text", "data": content}]} | changes


def test_a_gateway_carries_another_platform_both_ways(tmp_path, start_plugin):
    granted = ["send.text", "send.command", "chat.get_stream_by_user_id"]
    plugins = folder(tmp_path, GATEWAY, capabilities=granted), xiaoqing.folder(tmp_path)
    bot = start_plugin(*plugins, config={"grants": {"test_demo": ["gateway", "moderate"]}})

    def route(message, key=""):
        return run(bot, "c.gateway.route_message('irc', m, dedupe_key=key)", m=message, key=key)

    assert route(incoming("/demo 你好"), "once")
    ((message, address),) = bot.wait_for(lambda: run(bot, "seen"))
    assert message["raw_message"] == [{"type": "text", "data": "你好"}]
    additional = {"self_id": "007", "platform_io_target_user_id": "alice"}
    assert message["message_info"]["additional_config"] == additional
    assert address == {"platform": "irc", "account_id": "007", "scope": None}

    assert not route(incoming("/demo again"), "once")
    assert not route(incoming("/demo x", platform="qq"))
    assert not route(incoming("/demo x", account_id="8"))
    assert not route(incoming("/demo x", message_info={}))

    stream = run(bot, "c.chat.get_stream_by_user_id('alice', 'irc')")["stream_id"]
    sent = run(bot, "c.send.command('kick', s, return_details=True)", s=stream)
    assert sent == {"sent": True, "message_id": "out-1"}
    command = {"type": "dict", "data": {"type": "command", "data": "kick"}}
    assert run(bot, "seen[-1][0]['raw_message']") == [command]
    assert run(bot, "c.send.text('fail', s)", s=stream) is False

    assert run(bot, "c.gateway.update_state('irc', ready=False)")
    assert not route(incoming("/demo x"))
    assert run(bot, "c.send.text('x', s)", s=stream) is False


def test_the_same_number_on_another_platform_is_another_person(tmp_path, start_plugin):
    bot = start_plugin(folder(tmp_path, GATEWAY), config={"grants": {"test_demo": ["gateway"]}})
    for _ in range(3):
        bot.model.reply("好")
    bot.say("my secret", user=777)
    user = {"user_info": {"user_id": "777", "user_nickname": "Other"}}
    for count, info in enumerate([user, user | {"group_info": {"group_id": "-100"}}], 1):
        message = incoming("hello", message_info=info, is_mentioned=True)
        assert run(bot, "c.gateway.route_message('irc', m)", m=message)
        bot.wait_for(lambda count=count: len(run(bot, "seen")) == count)
    assert "my secret" not in str(bot.model.requests[1:])


def test_three_families_serve_one_chat(tmp_path, start_plugin):
    code = """
        from homeagent.chat import Chat

        @Chat(plugin).command("py")
        def py(message):
            return f"python {message.args}"
    """
    families = folder(tmp_path, COMPONENTS), xiaoqing.folder(tmp_path)
    bot = start_plugin(*families, plugins.project(tmp_path, "py", code))
    replies = [bot.say(message, group=9) for message in ("/add 1", "/demo 777", "/py 777")]
    assert replies == [["{'a': '1', 'b': None}"], ["*"], ["python *"]]
    catalog = json.dumps(bot.say("/help"))
    assert all(name in catalog for name in ("test_demo", "demo", "py"))


def test_two_plugins_that_send_as_they_load_do_not_wait_for_each_other(tmp_path, start_plugin):
    body = """
        async def on_load(self):
            chat = await self.ctx.chat.open_session("qq", "group", group_id="9")
            await self.ctx.send.text(self.ctx.plugin_id, chat["stream_id"])

        @HookHandler("send_service.before_send")
        async def hook(self, **_): ...
    """
    granted = ["send.text", "chat.open_session"]
    bot = start_plugin(*(folder(tmp_path, body, id=f"t.{n}", capabilities=granted) for n in "ab"))
    assert sorted(sent["params"]["message"][0]["data"]["text"] for sent in bot.sent) == [
        "t.a",
        "t.b",
    ]
    assert "failed" not in bot.logs


def test_a_handlers_arguments_are_not_filtered(tmp_path, start_plugin):
    bot = start_plugin(folder(tmp_path, "@Tool('bare')\ndef bare(self): ..."))
    with pytest.raises(CallError, match="unexpected keyword argument"):
        bot.call("test_demo_bare")
