"""The brakes on one user, and the pace of pushes."""

import itertools
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from hmapdev.bot.outbound import pacing
from homeagent.onebot import rate
from homeagent.onebot.rate import TOO_FAST
from tests.bot.declarations import ECHO, handled
from tests.bot.families import every_family, plugin_of
from tests.families.maibot import helpers as maibot
from tests.napcat import message
from tests.plugins import project
from tests.qq_account import GROUP
from tests.runtime.agent.test_providers import STREAM, delta, events


def settled(bot, qq):
    """What was said, by chat, once all that was posted has been dealt with."""
    qq.post(message("/plugins", user=999))
    bot.harness.wait_for(lambda: any(each.id == 999 for each in qq.account.delivered))
    bot.harness.wait_for(lambda: not bot.harness.bot.inbox.pending)
    return lambda chat: [each.text for each in qq.account.delivered if each.id == chat]


@every_family
def test_by_default_a_flooder_is_told_once_and_others_are_served(live, family):
    bot = live(beside=[plugin_of(family)])
    qq = bot.connect()
    qq.post(*(message(f"/echo {n}", user=user) for n in range(90) for user in (1, 2)))
    qq.post(message("/echo hi", user=3), message("/echo hi", user=2, group=GROUP + 1))
    said = settled(bot, qq)
    to_flooder = said(2) + said(GROUP + 1)
    assert (len(to_flooder), to_flooder.count(TOO_FAST)) == (31, 1)
    assert (len(said(1)), said(3)) == (90, ["hi"])


def test_the_model_is_not_asked_for_a_user_who_is_braked(live):
    bot = live({"plugins": {"smalltalk_provider": "agent"}, "limits": {"user_per_minute": 3}}, p={})
    for _ in range(10):
        bot.harness.model.reply("hello")
    qq = bot.connect()
    qq.post(*(message("hi", user=2) for _ in range(10)))
    assert settled(bot, qq)(2) == ["hello"] * 3 + [TOO_FAST]
    assert len(bot.harness.model.requests) == 3


def test_only_what_is_answered_counts_and_observers_still_see_a_flood(live):
    bot = live({"limits": {"user_per_minute": 2}}, p=ECHO | {"observers": [handled("message")]})
    qq = bot.connect()
    qq.post(*(message(words, group=GROUP) for words in ["aside"] * 5 + ["/echo a"] * 5))
    assert settled(bot, qq)(GROUP) == ["echo:a", "echo:a", TOO_FAST]
    calls = lambda: [name for name, _ in bot.harness.call("p_seen")["calls"]]  # noqa: E731
    bot.harness.wait_for(lambda: calls().count("message") == 11)
    assert calls().count("echo") == 2


def test_answers_from_hooks_and_to_notices_are_braked_too(live, tmp_path):
    answering = """
        @HookHandler("chat.receive.before_process", mode="blocking")
        async def answer(self, message, **_):
            if message["processed_plain_text"] == "hi":
                await self.ctx.send.text("hello", message["session_id"])
                return {"action": "abort"}
    """
    poked = {"listeners": [handled("poke")]}
    bot = live(
        {"limits": {"user_per_minute": 2}}, beside=[maibot.folder(tmp_path, answering)], p=poked
    )
    qq = bot.connect()
    poke = {"post_type": "notice", "notice_type": "notify", "sub_type": "poke", "user_id": 3}
    qq.post(*(message("hi", user=2) for _ in range(5)), *(poke | {"n": n} for n in range(5)))
    said = settled(bot, qq)
    assert sorted(said(2)) == ["hello", "hello", TOO_FAST]
    assert said(3) == ["poke:", "poke:", TOO_FAST]


def test_simulated_users_have_no_limit(bot):
    chat = bot({"limits": {"user_per_minute": 1}}, p=ECHO)
    assert [chat.say("/echo a") for _ in range(3)] == [["echo:a"]] * 3


@pytest.mark.parametrize("seed", range(5))
def test_a_window_counts_as_a_list_of_all_times_would(monkeypatch, seed):
    rng, window, now, times = random.Random(seed), rate.Window(60), 0, []
    monkeypatch.setattr(rate, "time", type("Clock", (), {"monotonic": lambda: now}))
    for _ in range(2000):
        now, key = now + rng.choice([0, 1, 1, 5, 70]), rng.randrange(5)
        assert window.count(key) == sum(who == key and at > now - 60 for who, at in times[-200:])
        window.add(key)
        times.append((key, now))


def timed(qq):
    """When each action reaches the client."""
    times, answer = [], qq.account.answer_frame
    qq.account.answer_frame = lambda frame: times.append(time.monotonic()) or answer(frame)
    return times


@every_family
@pytest.mark.parametrize("way", ["in turn", "at once"])
def test_pushes_are_spaced_and_their_wait_is_not_the_handlers_time(turns, live, family, way):
    bot = live({"limits": {"pushes_per_minute": 3}}, beside=[plugin_of(family)])
    qq = bot.connect()
    times = timed(qq)
    pushes = {"in turn": "in_turn(map(push, range(1, 11)))"}
    pushes["at once"] = "asyncio.gather(*map(push, range(1, 11)))"
    qq.post(message(f"/do {pushes[way]}", user=99))
    *groups, reply = qq.delivered(11)
    assert sorted(each.id for each in groups) == [*range(1, 11)]
    assert "操作失败" not in reply.text
    assert "timed out" not in bot.harness.logs
    assert min(later - earlier for earlier, later in itertools.pairwise(times[:10])) >= 20


def test_a_tool_that_pushes_is_not_timed_out_but_a_stuck_handler_beside_it_is(
    turns, live, tmp_path
):
    code = """
        from homeagent.chat import Chat
        chat = Chat(plugin)
        @plugin.tool
        async def news():
            for group in range(1, 11):
                await chat.send(f"group:{group}", "news")
        @chat.command("stuck")
        async def stuck(message):
            print("begun")
            await asyncio.Event().wait()
    """
    config = {
        "limits": {"pushes_per_minute": 3},
        "plugin_execution": {"drain_timeout_seconds": 600},
    }
    bot = live(config, beside=[project(tmp_path, "p", code)])
    qq = bot.connect()
    qq.post(message("/stuck", user=99))
    bot.harness.wait_for(lambda: "begun" in bot.harness.logs)
    bot.harness.call("p_news")
    assert [each.id for each in qq.delivered(11)].index(99) < 10


def test_a_broadcast_holds_up_no_reply_no_other_plugin_and_no_other_account(
    turns, live, monkeypatch
):
    turns.allowed.clear()
    monkeypatch.setattr(pacing, "MAX_WAITING", 20)
    bot = live({"limits": {"pushes_per_minute": 120}}, beside=[plugin_of("python")], p=ECHO)
    qq, other = bot.connect(), bot.connect(account=901)
    qq.account.groups = [{"group_id": n} for n in range(100)]
    qq.post(message("/do asyncio.gather(*map(push, range(1, 25)))", user=200))
    bot.harness.wait_for(lambda: any("20 pushes are" in each.text for each in qq.account.delivered))
    qq.post(message("/sign", user=201))
    bot.harness.wait_for(lambda: {201} < {each.id for each in qq.account.delivered} - {200})

    def push(account):
        action = {"action": "send_group_msg", "params": {"group_id": 99, "message": "x"}}
        params = action | {"route": {"self_id": account}}
        bot.harness.call("p_x_call", method="x.send", params=params)

    push("901")
    assert len(other.account.delivered) == 1
    # Those that still wait are held to the rules of when their turn comes. Any four were refused.
    ids = [each.id for each in qq.account.delivered]
    served = sorted(set(range(1, 25)) - set(ids))[-10:]
    bot.harness.configure({"access": {"groups": [*served, 99]}})
    (pacer,) = (step.__self__ for step in bot.harness.bot.pipeline.pace)
    with ThreadPoolExecutor() as pool:
        pushing = pool.submit(push, "10000")
        queues = pacer._queues.values()
        bot.harness.wait_for(lambda: any(queue.waiting["p"] for queue in queues))
        bot.harness.do(turns.allowed.set)
        pushing.result()
    bot.harness.wait_for(
        lambda: not bot.harness.runtime.supervisor.slots["my_plugin"].process.tasks
    )
    later = [each.id for each in qq.account.delivered[len(ids) :]]
    assert 99 in later[:2]
    assert {99} < set(later) <= {99, *served}


def test_a_plugin_that_is_disabled_pushes_no_more(turns, live):
    turns.allowed.clear()
    job = {"schedules": [handled("news", cron={"hour": 8}, group_ids=[*range(1, 13)])]}
    bot = live({"limits": {"pushes_per_minute": 3}}, p=job)
    qq, harness = bot.connect(), bot.harness
    (schedule,) = harness.bot.directory.schedules
    running = harness.do(lambda: harness.bot.tasks.start(harness.bot.scheduler.run(schedule)))
    qq.delivered()
    harness.run(harness.runtime.supervisor.set_enabled("p", False))
    harness.do(turns.allowed.set)
    harness.wait_for(running.done)
    assert len(qq.account.delivered) == 1
    assert "p was stopped with pushes still unsent" in harness.logs


POET = {
    "python": """
        from homeagent.chat import Chat
        chat = Chat(plugin)
        @chat.command("poem")
        async def poem(message): return await chat.complete("a poem")
    """,
    "maibot": """
        @Command("poem", pattern="^/poem$")
        async def poem(self, stream_id, **_):
            sys.modules["homeagent_maibot.rpc"].DEFAULT_SECONDS = 0
            words = (await self.ctx.llm.generate("a poem"))["response"]
            return await self.ctx.send.text(words, stream_id), "", True
    """,
}


def poet(root, family):
    if family == "python":
        return project(root, "poet", POET[family])
    rights = ["llm.generate", "send.text"]
    return maibot.folder(root, POET[family], top="import sys", capabilities=rights)


@pytest.mark.parametrize("family", POET)
def test_a_long_answer_of_the_model_is_not_the_handlers_time(slow_models, bot, tmp_path, family):
    chat = bot(beside=[poet(tmp_path, family)])
    pieces = [events(delta(content="a"), end="")] * 20 + [events(delta(content="!"))]
    chat.model.respond("".join(pieces), headers=STREAM)
    assert chat.say("/poem") == ["a" * 20 + "!"]


def test_a_daily_limit_is_logged_once(live, tmp_path):
    bot = live({"limits": {"model_calls_per_user_per_day": 1}}, beside=[poet(tmp_path, "python")])
    bot.harness.model.reply("a poem")
    qq = bot.connect()
    qq.post(*(message("/poem", user=2) for _ in range(4)))
    assert len(settled(bot, qq)(2)) == 2
    assert bot.harness.logs.count("model_calls_per_user_per_day") == 1
