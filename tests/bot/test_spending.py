"""Whom a model call is put down to in chat, and what a user over a daily limit sees."""

import pytest

from hmapdev.bot.messages import events
from hmapdev.testing import CallError
from homeagent.onebot.messages import plain_text
from homeagent.onebot.rate import HOME_LIMIT, USER_LIMIT
from tests.bot.families import every_family, plugin_of

ASK = "/do x('x.model.call', route='default', body={'messages': []}%s)"
LIMIT = {"limits": {"model_calls_per_user_per_day": 2}}
AGENT = {"plugins": {"smalltalk_provider": "agent"}}


def post(chat, text, user=7, group=None):
    """The replies to a message from QQ itself, whose users have limits."""
    event = {"post_type": "message", "message_type": "group" if group else "private"}
    event |= {"self_id": 900, "user_id": user, "group_id": group, "message": text}
    actions = chat.run(chat.bot.inbox.answer(events.read_message(event), 0))
    return [plain_text(action["params"]["message"]) for action in actions]


def calls(chat, by):
    return {row[by]: row["calls"] for row in chat.run(chat.runtime.usage.report(2, by))["rows"]}


def willing(chat):
    for _ in range(20):
        chat.model.reply("ok")
    return chat


@every_family
def test_a_user_over_the_limit_is_told_once_by_any_plugin(bot, family):
    chat = willing(bot(LIMIT, beside=[plugin_of(family)]))
    replies = [post(chat, ASK % "", group=55) for _ in range(4)]
    assert ["'text': 'ok'" in reply for (reply,) in replies[:2]] == [True, True]
    assert replies[2:] == [[USER_LIMIT], []]
    for named in ("", "made up"):
        assert post(chat, ASK % f", request_id={named!r}") == []
    assert post(chat, "/sign") == ["my_plugin"]
    assert "'text': 'ok'" in post(chat, ASK % "", user=8)[0]
    assert calls(chat, "user") == {"qq:7": 2, "qq:8": 1}
    assert calls(chat, "group") == {"qq:55": 2, "": 1}
    assert calls(chat, "plugin") == {"my_plugin": 3}


def test_small_talk_is_limited_but_not_an_admin_s_or_a_simulated_user_s(bot):
    chat = willing(bot(LIMIT | AGENT, p={}))
    assert [post(chat, "hi") for _ in range(4)] == [["ok"], ["ok"], [USER_LIMIT], []]
    assert [post(chat, "hi", user=1) + chat.say("hi", user=9) for _ in range(3)] == [["ok"] * 2] * 3
    assert calls(chat, "user") == {"qq:7": 2, "qq:1": 3, "qq:9": 3}
    assert chat.logs.count("has reached") == 1


def test_the_home_s_limit_holds_for_admins_too(bot):
    chat = willing(bot({"limits": {"model_tokens_per_day": 10}} | AGENT, p={}))
    assert [post(chat, "hi", user=1) for _ in range(3)] == [["ok"], [HOME_LIMIT], []]
    assert [post(chat, "hi") for _ in range(2)] == [[HOME_LIMIT], []]
    assert chat.say("hi") == [HOME_LIMIT]
    [stop] = [s for s in chat.bot.transcript.after(0)[-1]["steps"] if s["kind"] == "stop"]
    assert (stop["cause"], "model_tokens_per_day" in stop["name"]) == ("limit", True)


def test_a_task_that_outlives_its_request_still_spends_for_the_user(bot):
    chat = willing(bot(LIMIT, beside=[plugin_of("python")], p={}))
    (request_id,) = post(chat, "/do sys.modules['homeagent.chat.sending'].current_request_id()")
    params = {"route": "default", "body": {"messages": []}, "request_id": request_id}
    for _ in range(2):
        chat.call("p_x_call", method="x.model.call", params=params)
    with pytest.raises(CallError, match="qq:7 has reached"):
        chat.call("p_x_call", method="x.model.call", params=params)


def test_any_tool_in_a_user_s_turn_spends_for_that_user(bot):
    chat = bot({"chat_tools": ["p_*"]}, p={})
    params = {"route": "default", "body": {"messages": []}}
    chat.model.call_tool("p_x_call", method="x.model.call", params=params)
    assert post(willing(chat), "hi") == ["ok"]
    assert (calls(chat, "user"), calls(chat, "plugin")) == ({"qq:7": 3}, {"": 2, "p": 1})


def test_a_refusal_in_chat_does_not_poison_the_next_turn(bot):
    chat = willing(bot(AGENT, p={}))
    chat.model.filters.append(lambda request: "too long" * (len(request["messages"]) > 4))
    assert [post(chat, "hi") for _ in range(5)] == [["ok"]] * 5


def test_reset_forgets_only_one_s_own_history_in_that_chat(bot):
    chat = willing(bot(AGENT, p={}))
    speakers = [{"user": 7, "group": 55}, {"user": 8, "group": 55}, {"user": 7}]
    for speaker in speakers:
        chat.say("小青 one", **speaker)
    assert chat.say("/reset", **speakers[0]) == ["已清空对话记录"]
    for speaker in speakers:
        chat.say("小青 two", **speaker)
    assert [len(request["messages"]) for request in chat.model.requests[3:]] == [2, 4, 4]
