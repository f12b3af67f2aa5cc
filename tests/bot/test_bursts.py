"""Too much at once, a client that stalls, and events that are wrong or huge."""

import asyncio
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from hmapdev.bot.inbound import backlog
from hmapdev.bot.links import routing, sockets
from hmapdev.bot.plugins import patterns
from hmapdev.runtime.errors import OverloadedError
from homeagent.onebot.messages import segment, text
from tests.bot.declarations import ECHO, NO_BRAKES, command, handled
from tests.bot.families import every_family, plugin_of
from tests.bot.qq_socket import TOKEN
from tests.families.maibot import helpers as maibot
from tests.napcat import message
from tests.support import PATIENCE

NOTHING_DROPPED = {"events": 0, "calls": 0, "actions": 0, "replays": 0}


def post(bot, event):
    headers = {"Authorization": f"Bearer {TOKEN}"}
    return httpx.post(
        f"{bot.url}/event", json=event, headers=headers, trust_env=False, timeout=PATIENCE
    )


@every_family
def test_a_burst_is_answered_whole(live, family):
    bot = live(NO_BRAKES, beside=[plugin_of(family)])
    qq, count = bot.connect(), 5000
    # Most speak once, and one user sends a fifth of it.
    users = [2 if n % 5 == 0 else 100 + n for n in range(count)]
    qq.post(*(message(f"/echo {n}", user=user) for n, user in enumerate(users)))
    bot.harness.wait_for(lambda: len(qq.account.delivered) >= count, timeout=2 * PATIENCE)
    assert sorted(int(each.text) for each in qq.account.delivered) == list(range(count))
    assert [int(each.text) for each in qq.account.delivered if each.id == 2] == [
        *range(0, count, 5)
    ]
    assert bot.health()["dropped"] == NOTHING_DROPPED


def test_a_sender_beyond_the_queue_is_slowed_down_and_loses_nothing(live):
    bot = live({"inbound_ws_max_workers": 1, "ws_queue_size": 9} | NO_BRAKES, p=ECHO)

    async def flood():
        headers = {"Authorization": f"Bearer {TOKEN}"}
        socket, most = await bot.session.ws_connect(f"{bot.url}/ws", headers=headers), 0
        for n in range(300):
            await socket.send_json(message("/echo hi", user=2 + n % 7))
        for _ in range(300):
            assert "action" in await socket.receive_json(timeout=PATIENCE)
            most = max(most, bot.harness.bot.inbox.pending)
        return most

    assert 0 < bot.harness.run(flood()) <= 5
    assert bot.health()["dropped"] == NOTHING_DROPPED


def test_a_busy_plugin_fills_only_its_own_share(live):
    slow = {"commands": [command("slow"), handled("any", pattern=".")]}
    listening = ECHO | {"listeners": [handled("message")]}
    bot = live(slow=slow | {"script": {"any": {"declined": True}}}, p=listening)
    qq = bot.connect()
    qq.post(*(message("/slow hold", user=user) for _ in range(100) for user in range(2, 23)))
    qq.post(*(message("/help", user=user) for user in (31, 32, 33)), message("/echo hi", user=34))
    qq.post(message("past the busy one's pattern", user=35))
    assert sorted(each.id for each in qq.delivered(5)) == [31, 32, 33, 34, 35]
    bot.harness.runtime.supervisor.last_drain_seconds = 0
    bot.harness.do(bot.harness.bot.tasks.abandon)


def test_a_flood_that_cannot_be_served_is_dropped_and_counted(live, monkeypatch):
    monkeypatch.setattr(backlog, "PAUSE_SECONDS", 0.05)
    limits = {"parallel_limit": 1, "admission_queue_limit": 1}
    config = {"ws_queue_size": 32, "plugin_execution": {"overrides": {"slow": limits}}}
    bot = live(config, slow={"commands": [command("slow")]}, p=ECHO)
    qq = bot.connect()
    qq.post(*(message("/slow hold", user=2) for _ in range(50)))
    qq.post(*(message("/slow hold", user=user) for user in (3, 4)), message("/echo hi", user=5))
    answers = {each.id: each.text for each in qq.delivered(2)}
    assert answers == {4: "⚠️ 插件暂时不可用，请稍后重试", 5: "echo:hi"}
    assert bot.health()["dropped"] == {"events": 30, "calls": 1, "actions": 0, "replays": 0}
    assert bot.harness.logs.count("queue overloaded") == 1
    bot.harness.runtime.supervisor.last_drain_seconds = 0
    bot.harness.do(bot.harness.bot.tasks.abandon)


def test_a_posted_event_that_finds_no_room_can_be_sent_again(live, monkeypatch):
    monkeypatch.setattr(backlog, "PAUSE_SECONDS", 0.05)
    bot = live({"inbound_ws_max_workers": 1, "ws_queue_size": 1}, p=ECHO)
    events = [message("/echo hold", user=user) for user in (2, 3, 4)]
    with ThreadPoolExecutor() as pool:
        posts = [pool.submit(post, bot, event) for event in events]
        bot.harness.wait_for(lambda: any(each.done() for each in posts))
        bot.harness.call("p_release")
    statuses = [each.result().status_code for each in posts]
    assert sorted(statuses) == [200, 200, 503]
    assert post(bot, events[statuses.index(503)]).json()["actions"]


@pytest.mark.parametrize("seed", range(5))
def test_a_backlog_stays_within_its_bound_and_keeps_room_for_the_quiet(monkeypatch, seed):
    monkeypatch.setattr(backlog, "PAUSE_SECONDS", 0)
    rng, queue, waiting = random.Random(seed), backlog.Backlog(100), []

    async def churn():
        for _ in range(3000):
            if waiting and rng.random() < 0.4:
                queue.remove(waiting.pop(rng.randrange(len(waiting))), 0)
                continue
            user = "flooder" if rng.random() < 0.8 else rng.randrange(1000)
            try:
                await queue.add(user, 0)
                waiting.append(user)
            except OverloadedError:
                assert user == "flooder" or len(waiting) == 100
            assert len(waiting) <= 100
            assert waiting.count("flooder") <= 50

    asyncio.run(churn())


def test_a_client_that_never_reads_is_cut_off_and_costs_another_nothing(
    skip_time, live, monkeypatch
):
    monkeypatch.setattr(sockets, "ANSWER_SECONDS", 600)
    monkeypatch.setattr(sockets, "HEARTBEAT_SECONDS", None)
    monkeypatch.setattr(routing, "MAX_UNSENT", 16 << 20)
    monkeypatch.setattr(routing, "RECONNECT_WAIT_SECONDS", 0)
    bot = live(
        NO_BRAKES | {"plugin_execution": {"timeout_seconds": 0}}, beside=[plugin_of("python")]
    )
    stalled, well = bot.connect(account=900), bot.connect(account=901)
    stalled.stop_reading()
    # Each handler waits for its picture to be confirmed.
    large = "/do chat.send('user:2', segment('image', file='base64://' + 'A' * 3_000_000))"
    large = large.replace("segment(", "sys.modules['homeagent.chat'].segment(")
    stalled.post(*(message(large, user=user, self_id=900) for user in range(100, 140)))
    bot.harness.wait_for(lambda: bot.health()["dropped"]["actions"])
    well.post(message("/echo served", self_id=901))
    assert well.delivered()[0].text == "served"

    def is_cut_off_later():
        bot.harness.do(lambda: skip_time(600))
        return "the QQ client of 900 disconnected" in bot.statuses

    bot.harness.wait_for(is_cut_off_later)
    assert "closed a OneBot socket whose client has read nothing for 600 s" in bot.harness.logs
    bot.harness.wait_for(lambda: not bot.harness.bot.inbox.pending)


def test_an_event_that_is_too_large_is_refused_unread(live):
    bot = live(beside=[plugin_of("maibot")])
    qq = bot.connect()
    qq.post(message("/echo huge") | {"message": [text("/echo " + "x" * (45 << 20))]})
    qq.post(message("/echo alive"))
    assert qq.delivered()[0].text == "alive"
    assert "dropped an event: The event is over 1 MiB" in bot.harness.logs


def test_an_event_of_any_shape_is_handled_or_gets_400(live, tmp_path):
    watching = """
        @HookHandler("chat.receive.before_process")
        async def watch(self, **_): pass
    """
    bot = live(beside=[maibot.folder(tmp_path, watching), *map(plugin_of, ["maibot"])], p=ECHO)
    assert post(bot, message("hi", extra="x")).status_code == 400
    junk = [None, "x", 7, -1.5, True, [], ["x"], {}, {"about": 1}, {"additional_config": 1}]
    notice = {"post_type": "notice", "notice_type": "group_ban", "user_id": 2, "group_id": 5}
    keys = "extra plain_text bare_text mentioned time self_id sender group_name message_id scope"
    keys += " raw_message dedupe_key platform sub_type operator_id duration user_id"
    events = [
        base | {key: value}
        for key in keys.split()
        for value in junk
        for base in (message("/echo hi", group=5, at=None), notice)
    ]
    kinds = ("text", "at", "reply", "image", "face", "json", "forward", "file", "node")
    fields = ("text", "qq", "id", "about", "raw", "data", "content", "name", "summary", "file")
    events += [
        message("") | {"message": [segment(kind, **dict.fromkeys(chosen, value))]}
        for kind in kinds
        for value in junk
        for chosen in (fields, set(fields) - {"about"})
    ]
    headers = {"Authorization": f"Bearer {TOKEN}"}
    with httpx.Client(
        base_url=bot.url, headers=headers, trust_env=False, timeout=PATIENCE
    ) as client:
        statuses = [client.post("/event", json=event).status_code for event in events]
    assert [each for each, status in zip(events, statuses, strict=True) if status > 400] == []


def test_a_pattern_is_not_blamed_for_the_time_of_other_threads(monkeypatch):
    monkeypatch.setattr(patterns, "_ON_LOOP_SECONDS", 0)
    monkeypatch.setattr(patterns, "_IN_THREAD_SECONDS", 0.004)
    said, done = "/echo " + "ab" * 200 + "c", threading.Event()

    def keep_busy():
        while not done.is_set():
            pass

    async def search_often():
        return [await patterns.search(r"^/echo (?:a|b)+c$", said) for _ in range(200)]

    with ThreadPoolExecutor() as pool:
        pool.submit(keep_busy)
        try:
            assert all(asyncio.run(search_often()))
        finally:
            done.set()
