"""Who answers a message, and in what order, through every family."""

import asyncio
import json
import random
import re

import pytest

from hmapdev.base.errors import HmapError
from hmapdev.bot.links.simulated.chat import Utterance
from hmapdev.bot.plugins.patterns import triggers_of
from hmapdev.testing import Harness
from homeagent.onebot.messages import plain_text
from tests.bot.declarations import ECHO, command, handled
from tests.bot.families import FAMILIES, every_family, plugin_of
from tests.families.maibot import helpers as maibot
from tests.plugins import bundle, project
from tests.support import PATIENCE

DECLINE = {"declined": True}
CATCH_ALL = {
    "python": """
        from homeagent.chat import Chat

        @Chat(plugin).pattern(r"PATTERN")
        def anything(message): return REPLY
    """,
    "maibot": """
        @Command("anything", pattern=r"PATTERN")
        async def anything(self, stream_id, **_):
            if REPLY:
                await self.ctx.send.text(REPLY, stream_id)
            return True, "", bool(REPLY)
    """,
}
with_patterns = pytest.mark.parametrize("family", CATCH_ALL)


def matcher(root, family, name, pattern, reply=None):
    code = CATCH_ALL[family].replace("PATTERN", pattern).replace("REPLY", repr(reply))
    if family == "python":
        return project(root, name, code)
    return maibot.folder(root, code, id=name.replace("_", "."))


def all_at_once(chat, *utterances):
    async def say():
        return await asyncio.gather(*map(chat.bot.chat.say, utterances))

    return chat.run(say())


@with_patterns
@pytest.mark.parametrize("reply", [None, "mine"])
def test_a_catch_all_pattern_leaves_the_commands_alone(bot, tmp_path, family, reply):
    chat = bot(beside=[matcher(tmp_path, family, "a_all", ".", reply), plugin_of("maibot")])
    assert "内置命令" in chat.say("/help")[0]
    assert chat.say("/mute", user=1, group=5) == ["已静音 10 分钟"]
    assert chat.say("/reload", user=1) + chat.say("/sign") == ["已重载配置和插件", "my_plugin"]
    assert chat.say("aside", group=6) == ([reply] if reply else [])


@with_patterns
def test_a_pattern_that_declines_passes_the_message_on(bot, tmp_path, family):
    chat = bot(
        beside=[
            matcher(tmp_path, family, "a_all", "."),
            matcher(tmp_path, family, "b_morning", "^早安$", "早"),
            matcher(tmp_path, family, "c_late", "^早安$", "too late"),
        ]
    )
    assert chat.say("早安", group=5) == ["早"]


@with_patterns
def test_a_catch_all_that_declines_makes_nothing_a_command(bot, tmp_path, family):
    chat = bot(beside=[matcher(tmp_path, family, "a_all", "."), plugin_of("python")])
    assert "未知命令" in chat.say("/nope")[0]
    assert chat.say("/ask") + chat.say("/etc/hosts") == ["password?", "my_plugin got /etc/hosts"]


def test_on_message_stands_in_only_for_a_missing_receive_hook(bot, tmp_path):
    event = """
        @EventHandler("spare", event_type=EventType.ON_MESSAGE, intercept_message=True)
        async def spare(self, **_): seen.append("event")
    """
    hook = """
        @HookHandler("chat.receive.after_process")
        async def main(self, **_): seen.append("hook")
    """
    chat = bot(
        beside=[maibot.folder(tmp_path, event), maibot.folder(tmp_path, event + hook, id="a.b")]
    )
    chat.say("hi")
    assert [maibot.run(chat, "seen[1:]", on=on) for on in ("test_demo", "a_b")] == [
        ["event"],
        ["hook"],
    ]


def test_each_step_may_decline_and_the_next_is_asked(bot):
    steps = ["session", "high", "low", "pattern", "listener", "smalltalk"]
    declared = {
        "roles": ["session", "smalltalk"],
        "commands": [
            handled("pattern", pattern="go"),
            command("low", "go"),
            command("high", "go", priority=1),
            command("echo"),
        ],
        "observers": [handled("message", "observer")],
        "listeners": [handled("message", "listener")],
    }
    chat = bot(smalltalk=declared | {"script": dict.fromkeys(steps[:-1], DECLINE)})
    chat.say("/echo session 60")
    assert chat.say("go") == ["smalltalk:go"]
    assert [name for name, _ in chat.call("smalltalk_seen")["calls"]][2:] == ["observer", *steps]


def test_a_command_can_leave_a_message_to_the_built_in_one(bot):
    mute = handled("ban", pattern=r"^/mute\s+(?P<who>@\S+)")
    chat = bot(p={"commands": [command("help"), mute], "script": {"help": DECLINE}})
    assert "内置命令" in chat.say("/help")[0]
    assert chat.say("/mute @x", user=1, group=5) == ["ban:/mute @x"]
    assert chat.say("/mute 3", user=1, group=5) == ["已静音 3 分钟"]


def test_one_who_replies_and_declines_is_not_followed_by_another_command(bot, tmp_path):
    body = """
        @Command("help", pattern="^/help")
        async def help(self, stream_id, **_):
            await self.ctx.send.text("my help", stream_id)
    """
    chat = bot(beside=[maibot.folder(tmp_path, body)], p={"listeners": [handled("message")]})
    assert chat.say("/help") == ["my help"]


@pytest.mark.parametrize(
    ("pattern", "triggers"),
    [
        (r"^/roll (\d+)$", ("roll",)),
        (r"(?i)^\s*[/!](?:签到|qd)$", ("签到", "qd")),
        (r"(?P<all>^\/pet)\s", ("pet",)),
        (r"^(?:/|#)?(?P<verb>mute)", ("mute",)),
        (r"https://b23\.tv/video", ()),
        (r"^/\w+", ()),
        (r"^早安$", ()),
    ],
)
def test_the_triggers_of_a_pattern(pattern, triggers):
    assert triggers_of(pattern) == triggers


@pytest.mark.parametrize(
    ("first", "second"), [*zip(FAMILIES, FAMILIES, strict=True), ("maibot", "python")]
)
def test_the_earlier_install_keeps_a_trigger_and_the_other_is_renamed(tmp_path, first, second):
    earlier = plugin_of(first, "zz_first")
    with Harness(earlier, home=tmp_path) as chat:
        chat.install(plugin_of(second, "mm_second"))
        chat.install(earlier)
        assert chat.say("/sign") == ["zz_first"]
    with Harness(home=tmp_path) as chat:
        assert chat.run(chat.runtime.supervisor.take_up())
        assert chat.say("/sign") == ["zz_first"]
        problems = chat.do(lambda: chat.runtime.supervisor.status("mm_second"))["trigger_problems"]
        (advice,) = [each for each in problems if each.startswith("/sign goes to zz_first")]
        assert advice in chat.logs
        chat.configure(json.loads("{" + re.search('"commands": .*}', advice)[0] + "}"))
        assert chat.say("/sign") + chat.say("/sign2") == ["zz_first", "mm_second"]
        assert "/sign2" in chat.say("/help mm_second")[0]
        chat.configure({"commands": {"zz_first": {"sign": False}}})
        assert "未知命令" in chat.say("/sign")[0]
        assert "/sign" not in chat.say("/help zz_first")[0]


def test_plugins_that_are_installed_together_keep_the_order_given(start_plugin):
    chat = start_plugin(plugin_of("python", "zz_first"), plugin_of("python", "mm_second"))
    assert chat.say("/sign") == ["zz_first"]


def test_renames_as_people_write_them(bot):
    chat = bot(
        {"commands": {"p": {"/echo": "／说 ", "ech": "x"}, "bot_core": {"h": False}}}, p=ECHO
    )
    assert chat.say("/说 hi") + chat.say("/回显 hi") == ["echo:hi"] * 2
    assert all("未知命令" in chat.say(gone)[0] for gone in ("/echo", "/h"))
    chat.configure({"commands": {"bot_core": {"help": "菜单"}}})
    assert all("输入 /菜单 " in chat.say(said)[0] for said in ("/help", "/菜单"))
    assert "commands.p.ech does nothing; its triggers: echo, 回显" in chat.logs
    for wrong in ("two words", "", True):
        with pytest.raises(HmapError, match=r"commands\.p\.echo: must be one word, or false"):
            chat.configure({"commands": {"p": {"echo": wrong}}})


SLOW_HOOK = """
    overtaken = asyncio.Event()

    @HookHandler("chat.receive.before_process")
    async def slow(self, message, **_):
        if "first" in message["processed_plain_text"]:
            await self.overtaken.wait()
        self.overtaken.set()

    @HookHandler("chat.receive.after_process", mode=HookMode.OBSERVE)
    async def watch(self, message, **_):
        seen.append(message["processed_plain_text"])
"""


@every_family
def test_a_slow_hook_does_not_reorder_a_speakers_messages(bot, tmp_path, family):
    chat = bot(beside=[plugin_of(family), maibot.folder(tmp_path, SLOW_HOOK)])
    said = ["/echo first", "/echo second"]
    all_at_once(chat, *map(Utterance, said))
    actions = [line for line in chat.bot.transcript.after(0) if line["kind"] == "action"]
    assert [plain_text(line["params"]["message"]) for line in actions] == ["first", "second"]
    assert chat.wait_for(lambda: maibot.run(chat, "len(seen) == 3 and seen[1:]")) == said


def test_a_hook_that_waits_for_later_messages_can_merge_them(bot, tmp_path):
    body = """
        held, complete = [], asyncio.Event()

        @HookHandler("chat.receive.before_process")
        async def merge(self, message, **_):
            self.held.append(message["processed_plain_text"])
            if len(self.held) == 3:
                self.complete.set()
            if len(self.held) > 1:
                return {"action": "abort"}
            await self.complete.wait()
            message["raw_message"] = [{"type": "text", "data": " ".join(self.held)}]
            return {"modified_kwargs": {"message": message}}
    """
    chat = bot(beside=[maibot.folder(tmp_path, body)], p=ECHO)
    first, *merged = all_at_once(chat, *map(Utterance, ["/echo a", "b", "c"]))
    assert plain_text(first.actions[0]["params"]["message"]) == "echo:a b c"
    assert [(each.actions, each.steps[-1]["kind"]) for each in merged] == [([], "stop")] * 2


@every_family
def test_a_command_cancels_a_question(bot, family):
    chat = bot(
        {"commands": {"my_asker": {"sign": False}}}, beside=[plugin_of("python", "my_asker")]
    )
    chat.install(plugin_of(family))
    assert chat.say("/ask") + chat.say("/sign") + chat.say("hunter2") == ["password?", "my_plugin"]
    assert chat.say("/ask") + chat.say("/etc/hosts") == ["password?", "my_asker got /etc/hosts"]


def test_a_question_ends_with_its_process(bot):
    chat = bot({"plugins": {"smalltalk_provider": "agent"}}, beside=[plugin_of("python")])
    chat.model.reply("should not be asked")
    assert chat.say("/ask", group=5) == ["password?"]
    chat.install(plugin_of("python"))
    assert (chat.say("talking to a friend", group=5), chat.model.requests) == ([], [])


@pytest.mark.parametrize("family", FAMILIES[:3])
def test_a_crash_is_told_in_plain_chinese_with_the_request_id(bot, family):
    chat = bot({"plugins": {"smalltalk_provider": "agent"}}, beside=[plugin_of(family)])
    chat.model.respond({"error": {"message": "the balance is 0"}}, 402)
    for said in ("/boom", "hello"):
        told = re.fullmatch("操作失败，请稍后重试（请求编号：([0-9a-f]{12})）", chat.say(said)[0])
        assert f"request {told[1]}" in chat.logs


# Notes each call, waits as long as the message says, and answers or declines as it says.
PLAYER = """
    import json
    from homeagent.chatlink import ChatLink
    from homeagent.onebot.messages import plain_text, text
    from homeagent.wire.commands import leaf
    chat, calls = ChatLink(plugin), []

    def handler(kind):
        async def handle(context, _):
            event, me = context["event"], f"{plugin.name}.{kind}"
            number, plan = json.loads(plain_text(event["message"]).removeprefix("/go "))
            calls.append([kind, event["user_id"], event["group_id"], number])
            delay, acts = plan.get(me, (0, False))
            await asyncio.sleep(delay)
            if kind == "hook":
                return {"stop": acts}
            return {"reply": [text(f"{number} {me}")]} if acts else {"declined": True}

        chat.handlers[kind] = handle
        return {"handler": kind}

    chat.declaration = {
        "hooks": [handler("hook") | {"name": "chat.receive.before_process", "blocking": True}],
        "observers": [handler("observer") | {"name": "message"}],
        "commands": [
            handler("command") | {"name": "go", "node": leaf(plugin.name, "go", ["go"], "")},
            handler("pattern") | {"name": "any", "pattern": "go"},
        ],
        "listeners": [handler("listener") | {"name": "message"}],
    }

    @plugin.tool
    def seen(): return {"calls": calls}
"""


@pytest.fixture(scope="module")
def players(tmp_path_factory):
    root = tmp_path_factory.mktemp("players")
    return {name: bundle(root, name, PLAYER) for name in ("a", "b", "c")}


@pytest.mark.parametrize("seed", range(4))
def test_with_any_plugins_a_speaker_is_answered_in_order_and_once(start_plugin, players, seed):
    rng = random.Random(seed)
    names = rng.sample(sorted(players), rng.randint(2, 3))
    chat = start_plugin(*map(players.get, names))
    answerers = [f"{name}.{kind}" for kind in ("command", "pattern", "listener") for name in names]
    others = [f"{name}.{kind}" for kind in ("hook", "observer") for name in names]
    speakers = [(user, group) for user in (2, 3, 4) for group in (None, 5)]
    said, expected = [], {speaker: [] for speaker in speakers}
    passed = {speaker: [] for speaker in speakers}
    for number in range(90):
        plan = {
            each: (rng.choice([0, 0, 0, 0.002, 0.02]), rng.random() < 0.2)
            for each in answerers + others
        }
        speaker = rng.choice(speakers)
        said.append(Utterance(f"/go {json.dumps([number, plan])}", *speaker))
        if not any(plan[f"{name}.hook"][1] for name in names):
            passed[speaker].append(number)
            expected[speaker] += [f"{number} {each}" for each in answerers if plan[each][1]][:1]

    answers = all_at_once(chat, *said)
    speaker_of = {
        plain_text(action["params"]["message"]): (utterance.user, utterance.group)
        for utterance, answer in zip(said, answers, strict=True)
        for action in answer.actions
    }
    got = {speaker: [] for speaker in speakers}
    for line in chat.bot.transcript.after(0):
        if line["kind"] == "action":
            reply = plain_text(line["params"]["message"])
            got[speaker_of[reply]].append(reply)
    assert got == expected
    chat.run(chat.bot.tasks.wait(PATIENCE))
    for name in names:
        observed = {speaker: [] for speaker in speakers}
        for kind, user, group, number in chat.call(f"{name}_seen")["calls"]:
            observed[user, group] += [number] * (kind == "observer")
        assert observed == passed
