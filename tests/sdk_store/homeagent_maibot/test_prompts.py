"""The planner's and replyer's hooks, and what else steers or counts the model's turns."""

import itertools

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hmapdev.testing import Harness
from homeagent_maibot.items import Itemised
from tests.families.maibot.helpers import folder, run

# Each hook runs the statements that a test has left under its name.
BODY = """
    def on(self, hook_name, **given):
        seen.append(given)
        exec(script.get(hook_name.removeprefix("maisaka."), ""), globals() | {"k": given})
        return {"modified_kwargs": given}

    @Tool("look", "Look")
    async def look(self, **_):
        return {"content_items": [{"content_type": "image", "data": "/9j/"}]}
""" + "".join(
    f"""
    @HookHandler("maisaka.{hook}")
    async def hook_{number}(self, **given): return self.on(**given)
"""
    for number, hook in enumerate(
        [
            *("planner.before_request", "planner.after_response", "replyer.before_request"),
            *("replyer.before_model_request", "replyer.after_response"),
        ]
    )
)
TOP = """
    script = {}

    def item(text):
        meta = {"item_id": text, "logical_turn_id": None, "timestamp": "2026-01-01T00:00:00"}
        parts = [{"type": "text", "text": text}]
        return {"item_type": "UserMessageItem", "meta": meta, "parts": parts}
"""
GRANTED = ["maisaka.context.append", "maisaka.proactive.trigger", "chat.get_stream_by_user_id"]
GRANTED += [f"statistics.local.{name}_trend" for name in ("token", "tool", "message", "model")]
GRANTED += ["statistics.local.models", "statistics.local.token_distribution"]
_users = itertools.count(100)


@pytest.fixture(scope="module")
def bot(tmp_path_factory):
    root = folder(tmp_path_factory.mktemp("prompts"), BODY, top=TOP, capabilities=GRANTED)
    with Harness(root) as harness:
        yield harness


def talk(bot, script, *answers):
    run(bot, "(script.clear(), script.update(s), seen.clear())", s=script)
    for answer in answers:
        bot.model.reply(answer)
    return bot.say("在吗", user=next(_users))


def contents(bot):
    return [message["content"] for message in bot.model.requests[-1]["messages"]]


def test_changes_to_the_request_take_effect_and_are_not_repeated(bot):
    insert = "k['items'].insert(1, item('现在是早上'))"
    script = {
        "planner.before_request": f"{insert}; k['tool_definitions'].pop(0)",
        "replyer.before_request": "k['extra_prompt'] = '说英文'",
        "replyer.before_model_request": insert,
    }
    assert talk(bot, script, "Yes") == ["Yes"]
    assert contents(bot)[0].endswith("说英文")
    assert (contents(bot)[1], contents(bot).count("现在是早上")) == ("现在是早上", 1)
    shown = [tool["function"]["name"] for tool in run(bot, "seen[0]")["tool_definitions"]]
    offered = [tool["function"]["name"] for tool in bot.model.requests[-1]["tools"]]
    assert (len(shown), offered) == (1, [f"test_demo_{shown[0]}"])


def test_a_hook_cannot_spoil_the_request_with_a_definition(bot):
    schema = {"type": "object", "properties": {"ids": {"type": "array"}}}
    spoilt = {"type": "function", "function": {"name": "查询", "parameters": schema}}
    script = {"planner.before_request": f"k['tool_definitions'] += [{spoilt}] * 2"}
    assert talk(bot, script, "Yes") == ["Yes"]
    *_, before, added = (tool["function"] for tool in bot.model.requests[-1]["tools"])
    assert added["parameters"]["properties"]["ids"] == {"type": "array", "items": {}}
    assert before["name"] != added["name"]


def test_the_model_is_told_the_id_that_tools_ask_for(bot):
    talk(bot, {}, "好")
    message_id = run(bot, "seen[1]['reply_message_id']")
    assert contents(bot)[-2:] == [f'<message msg_id="{message_id}">', "在吗"]


def test_a_hook_can_rewrite_a_reply_or_ask_for_another(bot):
    review = "k.update(retry='脏' in k['response'], retry_reason='不文明'); k['response'] += '！'"
    assert talk(bot, {"replyer.after_response": review}, "脏话", "好话") == ["好话！"]
    assert "不文明" in contents(bot)[0]
    assert talk(bot, {"replyer.after_response": review}, *["脏"] * 4) == ["脏！"]


def test_the_planners_hook_can_drop_the_reply(bot):
    drop = "assert k['output_items'].pop()['tool_call']['func_name'] == 'reply'"
    assert talk(bot, {"planner.after_response": drop}, "never sent") == []


def test_the_form_of_maibot_before_1_2_works_with_a_warning(bot):
    script = {
        "planner.before_request": "k['messages'].insert(1, {'role': 'user', 'content': '旧'})"
    }
    assert talk(bot, script, "好") == ["好"]
    assert contents(bot)[1] == "旧"
    bot.wait_for(lambda: "MaiBot ignores from 1.2 on" in bot.logs)
    assert talk(bot, {"planner.after_response": "k['tool_calls'] = []"}, "never sent") == []


def test_a_change_that_would_spoil_the_request_is_ignored(bot):
    assert talk(bot, {"planner.before_request": "k['items'].append({})"}, "好") == ["好"]
    assert "not in MaiBot's form" in bot.logs


def test_a_tools_step_is_shown_as_items_and_counted(bot):
    bot.model.call_tool("test_demo_look")
    assert talk(bot, {}, "看到了") == ["看到了"]
    assert "data:image/jpeg;base64,/9j/" in str(contents(bot))
    items = run(bot, "[given for given in seen if 'tool_definitions' in given][-1]")["items"]
    call, output = (item for item in items if item["item_type"].startswith("FunctionCall"))
    assert (call["tool_call"]["func_name"], output["tool_name"]) == ("look", "look")

    assert run(bot, "c.statistics.local.tool_trend()")["total"] == 1
    (model,) = run(bot, "c.statistics.local.models()")
    assert (model["model_name"], model["request_count"]) == ("scripted", len(bot.model.requests))
    tokens = run(bot, "c.statistics.local.token_trend(bucket='hour')")
    assert tokens["total"] == model["total_tokens"] > 0
    assert tokens["timestamps"][0].endswith(":00:00")
    requests = run(bot, "c.statistics.local.model_trend(metric='request')")
    assert requests["total"] == model["request_count"]
    pies = run(bot, "c.statistics.local.token_distribution(group_by='module')")["pies"]
    assert pies[0]["data"] == [{"name": "maisaka", "value": model["total_tokens"]}]
    assert run(bot, "c.statistics.local.message_trend()")["total"] >= 2


def test_a_plugin_can_add_context_and_have_the_bot_speak_up(bot):
    run(bot, "script.clear()")
    bot.model.reply("早")
    bot.say("早", user=7)
    stream = run(bot, "c.chat.get_stream_by_user_id('7')")["stream_id"]
    note = [{"type": "text", "content": "今天下雨"}]
    assert run(bot, "c.maisaka.context.append(s, n)", s=stream, n=note)["index"] == 0
    bot.model.reply("带伞")
    assert run(bot, "c.maisaka.proactive.trigger(s, '提醒他')", s=stream)["queued"]
    (sent,) = bot.wait_for(lambda: bot.sent)
    assert (sent["params"]["user_id"], sent["params"]["message"][0]["data"]["text"]) == (7, "带伞")
    assert "今天下雨" in contents(bot)
    assert "提醒他" in str(contents(bot))
    assert not run(bot, "c.maisaka.proactive.trigger('unknown', '提醒他')")["success"]


def test_a_prompt_hook_alone_makes_the_model_answer(tmp_path, start_plugin):
    body = "run = None\n@HookHandler('maisaka.replyer.before_request')\ndef h(self, **_): ..."
    bot = start_plugin(folder(tmp_path, body))
    bot.model.reply("在")
    assert (bot.say("在吗", group=9), bot.say("在吗")) == ([], ["在"])
    assert "tools" not in bot.model.requests[0]


calls = st.builds(
    lambda name: {"id": name, "function": {"name": name, "arguments": "{ }"}, "signature": "s"},
    st.text(min_size=1),
)
spoken = st.fixed_dictionaries(
    {"role": st.sampled_from(["system", "user"]), "content": st.text()},
)
steps = st.builds(
    lambda text, call: [
        {"role": "assistant", "content": text, "tool_calls": [call], "reasoning_content": "r"},
        {"role": "tool", "tool_call_id": call["id"], "content": "done"},
    ],
    st.none() | st.text(),
    calls,
)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(spoken.map(lambda message: [message]) | steps))
def test_what_a_handler_leaves_alone_comes_back_whole(groups):
    messages = [message for group in groups for message in group]
    itemised = Itemised(messages)
    assert itemised.messages(itemised.items) == messages


def test_a_hook_can_name_a_model_of_any_route(bot):
    bot.route("vlm")
    big = {"provider": "scripted", "model": "the-big-one"}
    bot.configure({"ai": {"models": {"big": big}, "routes": {"vlm": {"models": ["big"]}}}})
    assert talk(bot, {"replyer.before_request": "k['model_name'] = 'big'"}, "在") == ["在"]
    assert bot.model.requests[-1]["model"] == "the-big-one"
