"""The model in a chat."""

from homeagent.wire.chats import Address
from tests.bot.declarations import ECHO, handled

AGENT = {"plugins": {"smalltalk_provider": "agent"}}


def offered(chat, **sender):
    chat.model.reply("hello")
    assert chat.say("hi", **sender) == ["hello"]
    return sorted(tool["function"]["name"] for tool in chat.model.requests[-1].get("tools", ()))


def test_only_admins_get_tools_that_nobody_opened_to_chat(bot):
    chat = bot(AGENT, p={"tools": [handled("lookup")]})
    assert offered(chat, user=1) == ["lookup", "p_release", "p_seen", "p_x_call"]
    assert offered(chat, user=2) == ["lookup"]
    chat.model.call_tool("p_seen")
    chat.model.reply("no luck")
    chat.say("call it anyway", user=2)
    assert "There is no tool" in chat.model.requests[-1]["messages"][-1]["content"]
    chat.configure({"chat_tools": ["p_se*"], "plugins": {"smalltalk_provider": "smalltalk"}})
    assert offered(chat, user=1) == offered(chat, user=2) == ["lookup", "p_seen"]


def test_the_model_knows_who_it_is_and_who_speaks(bot):
    identity = {"persona": "一只猫", "reply_style": "句尾加喵", "bot_aliases": ["青青"]}
    chat = bot(AGENT | identity, p=ECHO)
    chat.model.reply("喵")
    assert chat.say("青青，你好", user=7, group=55) == ["喵"]
    system, *_, asked = chat.model.requests[0]["messages"]
    for fact in ("小青", "一只猫", "句尾加喵", '"group_id":55', '"speaker_name":"user7"'):
        assert fact in system["content"]
    assert asked["content"] == "你好"
    assert chat.say("青青 echo hi", group=55) == ["echo:hi"]


def test_the_chat_learns_of_a_failed_turn_but_not_its_cause(bot):
    chat = bot(AGENT, p={})
    chat.model.respond({"error": {"message": "the balance is 0"}}, 402)
    (reply,) = chat.say("hi")
    assert ("操作失败" in reply, "balance" in reply, "balance" in chat.logs) == (True, False, True)


def test_the_model_can_speak_up_unless_the_group_is_muted(bot):
    chat, group = bot(p={}), Address("qq", "10000", "", "5", "")
    chat.model.reply("morning")
    chat.run(chat.bot.talk.speak_up(group, "Greet them."))
    chat.say("/mute", group=5, user=1)
    chat.run(chat.bot.talk.speak_up(group, "Greet them."))
    assert [action["params"]["group_id"] for action in chat.sent] == [5]
