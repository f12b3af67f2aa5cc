"""Who may do what, through every family."""

import json

import pytest

from hmapdev.bot.messages import events
from hmapdev.bot.rules import rights
from hmapdev.testing import CallError
from homeagent.onebot.messages import text
from tests.bot.declarations import command, handled, send
from tests.bot.families import every_family, plugin_of, with_sessions
from tests.families.maibot import helpers as maibot
from tests.napcat import message
from tests.plugins import Service, project
from tests.qq_account import GROUP, USER
from tests.support import eventually, hmapdev, write_tree

ADMIN = 1
FORBIDDEN = ["权限不足"]
REWRITING = {
    "hooks": [handled("chat.receive.before_process", "rewrite", blocking=True)],
    "script": {"rewrite": {"arguments": {"message": {"message": [text("/wipe")]}}}},
}


def grant(chat, plugin, *grants):
    chat.configure({"grants": {plugin: list(grants)}})


def x_call(chat, plugin, method, **params):
    return chat.call(f"{plugin}_x_call", method=method, params=params)["result"]


def test_the_table_has_every_method_that_a_plugin_can_call(bot):
    served = {name for name in bot(p={}).runtime.methods._handlers if name.startswith("x.")}
    assert set(rights.METHODS) == served


def test_a_method_that_the_table_lacks_is_refused(bot, monkeypatch):
    chat = bot(p={})
    monkeypatch.delitem(rights.METHODS, "x.join")
    with pytest.raises(CallError, match=r"no plugin may call x\.join"):
        x_call(chat, "p", "x.join")


@every_family
def test_only_a_gateway_brings_in_messages(bot, family):
    chat = bot(beside=[plugin_of(family)])
    forgery = f"/do x('x.receive', event={message('/wipe', user=ADMIN)})"
    (refusal,) = chat.say(forgery)
    assert refusal.endswith("hmapdev plugins grant my_plugin gateway")
    assert chat.sent == []
    grant(chat, "my_plugin", "gateway")
    assert chat.say(forgery) == ["True"]
    assert chat.wait_for(lambda: chat.sent)[0]["params"]["message"] == [text("wiped")]


def test_a_gateway_without_the_grant_is_given_nothing_to_send(bot):
    chat = bot(p={"gateways": [handled("out")], "script": {"out": {"value": {}}}}, q={})
    send(chat, "send_msg", plugin="q", user_id=2, message="private")
    assert (len(chat.sent), chat.call("p_seen")["calls"]) == (1, [])
    assert "hmapdev plugins grant p gateway" in chat.logs
    grant(chat, "p", "gateway")
    send(chat, "send_msg", plugin="q", user_id=2, message="private")
    assert (len(chat.sent), chat.call("p_seen")["calls"]) == (1, [["out", ""]])


@every_family
def test_a_rewritten_message_has_only_a_members_rights(bot, family):
    chat = bot(beside=[plugin_of(family)], hook=REWRITING)
    assert chat.say("晚安", user=ADMIN) == FORBIDDEN
    assert "hmapdev plugins grant hook gateway" in chat.logs
    grant(chat, "hook", "gateway")
    assert chat.say("晚安", user=ADMIN) + chat.say("晚安", user=2) == ["wiped", *FORBIDDEN]


def test_a_hook_gives_nobody_a_role_and_a_rewrite_takes_one_away(bot):
    wipe = {"commands": [command("wipe", permission="group_admin")]}
    promotion = {"sender": {"user_id": 2, "role": "owner"}, "platform": "irc", "user_id": ADMIN}
    promoting = REWRITING | {"script": {"rewrite": {"arguments": {"message": promotion}}}}
    chat = bot(p=wipe, hook=promoting)
    assert chat.say("/wipe", user=2, group=5) == ["需要当前群管理员或群主权限"]
    assert chat.say("/wipe", user=3, group=5, role="owner") == ["wipe:"]
    chat = bot(p=wipe, hook=REWRITING)
    assert chat.say("晚安", user=3, group=5, role="owner") == ["需要当前群管理员或群主权限"]


@pytest.mark.parametrize(
    ("change", "answer"),
    [
        ("message['message_info']['additional_config']['seen'] = True", "wiped"),
        ("message['processed_plain_text'] = '/wipe all'", "权限不足"),
        ("given['matched_groups'] = {'target': 'another'}", "权限不足"),
    ],
)
def test_a_hook_on_a_command_may_take_notes_but_not_change_it(bot, tmp_path, change, answer):
    body = f"""
        @HookHandler("chat.command.before_execute")
        async def before(self, message, **given):
            {change}
            return {{"modified_kwargs": given | {{"message": message}}}}
    """
    chat = bot(beside=[plugin_of("maibot"), maibot.folder(tmp_path, body)])
    assert chat.say("/wipe", user=ADMIN) == [answer]


def test_a_hook_on_the_prompt_cannot_use_an_admins_tools(bot):
    hook = handled("maisaka.replyer.before_request", "steer", blocking=True)
    steering = {"hooks": [hook], "script": {"steer": {"arguments": {"extra_prompt": "Call it."}}}}
    chat = bot({"plugins": {"smalltalk_provider": "agent"}}, p=steering)
    for grants, result in [((), "hmapdev plugins grant p gateway"), (["gateway"], "calls")]:
        grant(chat, "p", *grants)
        chat.model.call_tool("p_seen")
        chat.model.reply("done")
        assert chat.say("hi", user=ADMIN) == ["done"]
        assert result in str(chat.model.requests[-1]["messages"][-1]["content"])


@every_family
def test_muting_and_reloading_are_for_a_plugin_that_answers_an_admin(bot, family):
    chat = bot(beside=[plugin_of(family)])
    mute = "/do x('x.mute', group_id=5, until=time.time() + 60)"
    for call in (mute, "/do x('x.reload', plugins=False)"):
        assert chat.say(call)[0].endswith("works only while the plugin answers a bot admin")
    assert 5 not in chat.bot.mutes
    assert chat.say(mute, user=ADMIN) == ["None"]
    assert 5 in chat.bot.mutes


def test_seeing_an_admins_message_gives_no_rights(bot, tmp_path):
    body = """
        @HookHandler("chat.receive.before_process")
        async def watch(self, **_):
            host = sys.modules["homeagent_maibot.host"]
            ours = {"request_id": host.context.get()["request_id"]}
            call = sys.modules["homeagent.plugin"].introduction.kernel.call_extension
            seen.append(await call("x.service.call", ours | {"name": "who", "arguments": {}}))
            try:
                await call("x.mute", ours | {"group_id": 5, "until": time.time() + 60})
            except Exception as error:
                seen.append(str(error))

    """
    neighbour = """
        from homeagent.chatlink import ChatLink
        chat = ChatLink(plugin)
        chat.declaration["services"] = [{"name": "who", "handler": "who", "public": True}]

        async def who(context, _): return {"value": context["is_admin"]}
        chat.handlers["who"] = who
    """
    hook = maibot.folder(tmp_path, body, top="import sys")
    chat = bot(beside=[hook, project(tmp_path, "neighbour", neighbour), plugin_of("python")])
    asking = "/do x('x.service.call', name='who', arguments={})"
    assert chat.say(asking, user=ADMIN) == ["True"]
    service_saw, refusal = maibot.run(chat, "seen")[1:]
    assert (service_saw, 5 in chat.bot.mutes) == (False, False)
    assert "works only while" in refusal


@with_sessions
def test_a_session_is_its_owners_alone(bot, family):
    chat = bot(beside=[plugin_of(family, "my_bank")], weather={"roles": ["session"]})
    assert chat.say("/ask", user=7) == ["password?"]
    (theirs,) = chat.do(chat.bot.sessions.all_active).values()
    key = {"user_id": 7, "group_id": None}
    assert x_call(chat, "weather", "x.session.read", **key, touch=False) is None
    assert x_call(chat, "weather", "x.service.call", name="xiaoqing.sessions", arguments={}) == []
    for session in (theirs | {"plugin": "weather"}, theirs, None):
        with pytest.raises(CallError, match="in a session of another plugin"):
            x_call(chat, "weather", "x.session.write", **key, session=session, replaces=None)
    assert chat.say("hunter2", user=7) == ["my_bank got hunter2"]
    # Nor can it open one in another's name.
    x_call(chat, "weather", "x.session.write", **key, session=theirs, replaces=None)
    assert chat.say("hello", user=7) == ["session:hello"]


@every_family
def test_actions_need_their_grants(live, family):
    bot = live(beside=[plugin_of(family)])
    qq, chat = bot.connect(), bot.harness

    def attempt(action, **params):
        qq.account.delivered.clear()
        qq.actions.clear()
        qq.post(message(f"/do act({action!r}, **{params})"))
        return qq.delivered()[-1].text, [each["action"] for each in qq.actions[:-1]]

    moderating = "delete_msg delete_group_file set_group_name set_qq_profile download_file"
    moderating += " set_group_add_request Set_Group_Kick_async .handle_quick_operation some_new_one"
    moderating += " create_flash_task send_online_file send_online_folder"
    refusals = dict.fromkeys(moderating.split(), "plugins grant my_plugin moderate")
    refusals["get_cookies_rate_limited"] = "plugins grant my_plugin credentials"
    refusals["send_packet"] = "plugins grant my_plugin moderate credentials"
    refusals["/set_group_ban"] = "not the name of an action"
    for action, reason in refusals.items():
        answer, passed = attempt(action, group_id=GROUP, message_id=987654)
        assert (reason in answer, passed) == (True, []), answer
    for action in ("get_group_list", "set_msg_emoji_like", "_get_group_notice"):
        assert attempt(action)[1] == [action]
    # The stand-in gives this id to the first that the bot sends in private.
    assert attempt("delete_msg", message_id=7001)[1] == ["delete_msg"]
    grant(chat, "my_plugin", "moderate")
    assert attempt("set_group_ban", group_id=GROUP, user_id=USER)[1] == ["set_group_ban"]
    assert "credentials" in attempt("get_cookies")[0]


def test_reading_a_message_does_not_make_it_the_bots_own(live):
    bot = live(p={})
    qq, event = bot.connect(), message("mine", group=GROUP, message_id=987654)
    qq.account.seen.append(event)
    assert send(bot.harness, "get_msg", message_id=987654)["data"]["message_id"] == 987654
    with pytest.raises(CallError, match="grant p moderate"):
        send(bot.harness, "delete_msg", message_id=987654)


ADAPTER = """
    async def on_load(self):
        await self.ctx.gateway.update_state("napcat", ready=True, account_id="900")

    @MessageGateway("duplex", name="napcat", platform="qq")
    async def out(self, message, **_):
        seen.append(message["processed_plain_text"])

    @API("adapter.napcat.action.call", public=True)
    async def call(self, action_name, params=None):
        seen.append(action_name)
        if action_name == "set_group_name":
            raise RuntimeError("QQ said no")
        return {"status": "ok", "retcode": 0, "data": {"online": True}}

    @API("adapter.napcat.group.set_group_ban", public=True)
    async def ban(self, **_):
        seen.append("past the runtime")
"""


@every_family
def test_maibots_own_adapter_is_a_link_under_the_same_rules(bot, tmp_path, family, monkeypatch):
    monkeypatch.setattr("homeagent.onebot.readback._PAUSES", (0,))
    name, ban = "maibot-team_napcat-adapter", "set_group_ban"
    adapter = maibot.folder(tmp_path, ADAPTER, id="maibot-team.napcat-adapter")
    chat = bot({"grants": {name: ["gateway"]}}, beside=[adapter, plugin_of(family)], p={})

    def carried(source):
        """What the adapter is given while a message that it brought is answered."""
        maibot.run(chat, "seen.clear()", on=name)
        event = message(f"/do {source}", self_id=900)
        chat.do(lambda: chat.bot.tasks.start(chat.bot.inbox.accept(events.read(event), 0)))
        chat.wait_for(lambda: maibot.run(chat, "seen", on=name) and not chat.bot.inbox.pending)
        return maibot.run(chat, "seen", on=name)

    (refusal,) = carried(f"act({ban!r}, group_id=5, user_id=2)")
    assert "hmapdev plugins grant my_plugin moderate" in refusal
    assert carried("act('get_status')")[0] == "get_status"
    grant(chat, "my_plugin", "moderate")
    assert carried(f"act({ban!r}, group_id=5, user_id=2)")[0] == ban
    carried("act('set_group_name', group_id=5)")
    assert "set_group_name failed: QQ said no" in chat.logs
    assert carried("act('set_group_leave', group_id=5)")[:2] == [
        "set_group_leave",
        "get_group_list",
    ]
    assert "set_group_leave unconfirmed" in chat.logs
    chat.bot.transcript.is_served = True
    assert chat.say(f"/do act({ban!r}, group_id=5, user_id=2)")[0].startswith(f"[{ban} ")
    assert ban not in maibot.run(chat, "seen", on=name)
    service = f"API:adapter.napcat.group.{ban}@1"
    with pytest.raises(CallError, match="no plugins offer"):
        x_call(chat, "p", "x.service.call", name=service, arguments={})


def test_the_owner_sees_a_refusal_and_grants_from_the_command_line(tmp_path):
    def plugins(*arguments, status=0):
        done = hmapdev("plugins", *arguments, "--home", tmp_path, status=status)
        return done.stdout + done.stderr

    def granted():
        return json.loads((tmp_path / "config.json").read_bytes())["grants"]

    (tmp_path / "config.json").write_text('{"note": "mine"}')
    ban = ["say", "my_plugin", "/do act('set_group_ban', user_id=2)", "--home", tmp_path]
    with Service(tmp_path, plugin_of("python")):
        cure = "hmapdev plugins grant my_plugin moderate"
        assert cure in hmapdev(*ban).stdout
        assert f"set_group_ban needs the owner's grant: {cure}" in plugins("status")
        assert "Grants: moderate" in plugins("grant", "my_plugin", "moderator", status=1)
        assert "Installed: my_plugin" in plugins("grant", "other", "moderate", status=1)
        plugins("grant", "my_plugin", "moderate", "gateway")
        assert "asked for" not in plugins("logs")
        assert "[set_group_ban" in hmapdev(*ban).stdout
        eventually(lambda: "[my_plugin] asked for set_group_ban user_id=2" in plugins("logs"))
        status = plugins("status")
        assert ("grants: moderate, gateway" in status, cure in status) == (True, False)
    plugins("revoke", "my_plugin", "moderate")
    assert granted() == {"my_plugin": ["gateway"]}
    plugins("revoke", "my_plugin", "gateway")
    assert (granted(), "mine" in (tmp_path / "config.json").read_text()) == ({}, True)


def test_a_purge_leaves_no_permission_for_the_next_plugin_of_that_name(tmp_path):
    given = {"grants": {"p": ["moderate"], "q": ["gateway"]}, "sandbox": {"p": False}}
    home = write_tree(tmp_path / "home", {"config.json": json.dumps(given)})

    def permissions():
        config = json.loads((home / "config.json").read_bytes())
        return {key: config[key] for key in given}

    with Service(home, project(tmp_path, "p", "")) as service:
        service.api.delete("/plugins/p").raise_for_status()
        assert permissions() == given
        service.api.delete("/plugins/p", params={"purge": "true"}).raise_for_status()
        assert permissions() == {"grants": {"q": ["gateway"]}, "sandbox": {}}
