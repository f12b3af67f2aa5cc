import time
from http.server import BaseHTTPRequestHandler

import pytest

from hmapdev.base.errors import HmapError
from hmapdev.testing import HandlerError, timeline
from tests.bot.families import every_family, plugin_of, with_sessions
from tests.families.maibot import helpers as maibot
from tests.families.xiaoqing import helpers as xiaoqing
from tests.plugins import project
from tests.pythons import python_3
from tests.support import PATIENCE, write_tree

START = "2025-03-01 07:00"
SHANGHAI = {"timezone": "Asia/Shanghai"}
CHAT = """
from datetime import date, datetime
from homeagent.chat import Chat
chat = Chat(plugin)

async def tell(word):
    await chat.send("group:1", f"{word} {datetime.now():%d %H:%M}")

@chat.command("now")
def now(message): return f"{datetime.now():%d %H:%M}"
"""


@pytest.fixture
def start(start_plugin, tmp_path):
    return lambda code, **options: start_plugin(
        project(tmp_path, "timed", CHAT + code), now=START, **options
    )


@every_family
def test_every_clock_of_the_plugin_moves_and_the_tests_does_not(start_plugin, family):
    plugin, real = start_plugin(plugin_of(family), now=START, config=SHANGHAI), time.time()
    plugin.advance(days=1, hours=2, minutes=30)
    module = "__import__('datetime')"
    assert plugin.say(f"/do {module}.date.today()") == ["2025-03-02"]
    assert plugin.say(f"/do str({module}.datetime.now())[:16]") == ["2025-03-02 09:30"]
    assert plugin.say("/do time.strftime('%H:%M', time.gmtime(time.time()))") == ["01:30"]
    assert f"{plugin.now:%d %H:%M %z}" == "02 09:30 +0800"
    assert 0 < time.time() - real < 300


def test_the_clock_holds_through_a_restart_and_an_upgrade(start, tmp_path):
    plugin = start("@plugin.on_start\nasync def started(): await tell('up')")
    plugin.advance(days=2)
    plugin.restart()
    plugin.advance(hours=1)
    plugin.install(project(tmp_path / "2", "timed", CHAT + "AT = time.ctime()", version="2.0.0"))
    assert plugin.say("/now") == ["03 08:00"]
    told = [action["params"]["message"][0]["data"]["text"] for action in plugin.sent]
    assert told == ["up 01 07:00", "up 03 07:00"]


def test_what_falls_due_in_all_families_runs_in_order_at_its_own_time(start_plugin, tmp_path):
    native = """
@plugin.every(cron="0 8 * * *")
async def morning(): await tell("cron")

@plugin.every(hours=10)
def interval():
    time.sleep(0.05)
    plugin.wait(tell("every"))

@plugin.on_start
async def begin():
    async def later():
        await asyncio.sleep(5.5 * 3600)
        await tell("sleep")
    plugin.background(later())
"""
    scheduled = """
import asyncio
from datetime import datetime
async def handle(command, args, event, context): pass
async def noon(context):
    began = datetime.now()
    await asyncio.sleep(3600)
    return f"schedule {began:%H:%M} to {datetime.now():%H:%M}"
"""
    schedule = [{"id": "noon", "handler": "noon", "cron": {"hour": 12}, "group_ids": [1]}]
    looping = """
async def on_load(self):
    async def loop():
        while True:
            await asyncio.sleep(13 * 3600)
            params = {"group_id": 1, "message": time.strftime("loop %d %H:%M")}
            await self.ctx.api.call(
                "adapter.napcat.action.call", action_name="send_group_msg", params=params
            )
    self.task = asyncio.create_task(loop())
"""
    plugin = start_plugin(
        project(tmp_path, "timed", CHAT + native),
        xiaoqing.folder(tmp_path / "x", scheduled, schedule=schedule),
        maibot.folder(
            tmp_path / "m", looping, top="import asyncio, time", capabilities=["api.call"]
        ),
        now=START,
        config=SHANGHAI,
    )
    assert plugin.advance(minutes=59) == []
    assert plugin.advance(days=1, minutes=1) == [
        "cron 01 08:00",
        "sleep 01 12:30",
        "schedule 12:00 to 13:00",
        "every 01 17:00",
        "loop 01 20:00",
        "every 02 03:00",
        "cron 02 08:00",
    ]


def test_no_run_of_a_frequent_job_is_lost(start):
    plugin = start("""
runs = []
@plugin.every(60)
async def tick(): runs.append(1)
@plugin.tool
def count(): return {"runs": len(runs)}
""")
    plugin.advance(days=1)
    assert plugin.call("timed_count") == {"runs": 1440}
    assert plugin.trouble() == ""


def test_the_clock_waits_for_the_network_and_for_a_child(start, web_server):
    class Slow(BaseHTTPRequestHandler):
        def do_GET(self):
            time.sleep(0.2)
            self.wfile.write(b"news")

    port = web_server(Slow).rpartition(":")[2]
    plugin = start(f"""
@plugin.every(hours=1)
async def fetch():
    reader, writer = await asyncio.open_connection("127.0.0.1", {port})
    writer.write(b"GET / HTTP/1.0\\r\\n\\r\\n")
    news = await asyncio.wait_for(reader.read(), {PATIENCE})
    await (await asyncio.create_subprocess_exec("sleep", "0.1")).wait()
    await tell(news.decode())
""")
    assert plugin.advance(hours=2) == ["news 01 08:00", "news 01 09:00"]


def test_the_clock_waits_for_a_packages_request(start_plugin, tmp_path, web_server):
    class Slow(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def do_GET(self):
            time.sleep(0.2)
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 4\r\n\r\nnews")

    code = f"""
import time
async def handle(command, args, event, context): pass
async def fetch(context):
    async with context.http_session.get("{web_server(Slow)}", timeout={PATIENCE}) as response:
        return await response.text() + time.strftime(" %H:%M")
"""
    schedule = [{"id": "news", "handler": "fetch", "cron": {"minute": 30}, "group_ids": [1]}]
    needs = [{"name": "aiohttp", "required": True}]
    folder = xiaoqing.folder(tmp_path, code, schedule=schedule, dependencies=needs)
    plugin = start_plugin(folder, now=START)
    assert plugin.advance(hours=2) == ["news 07:30", "news 08:30"]
    assert "still at work" not in plugin.logs


@pytest.mark.parametrize("handler", ["async def", "def"])
def test_a_question_times_out(start, handler):
    asking = 'message.ask("who?", timeout=600)'
    plugin = start(f"""
@chat.command("ask")
{handler} ask(message):
    try:
        answer = {f"plugin.wait({asking})" if handler == "def" else f"await {asking}"}
    except TimeoutError:
        answer = None
    return answer.text if answer else f"gave up {{datetime.now():%H:%M}}"
""")
    assert plugin.say("/ask") == ["who?"]
    assert plugin.advance(minutes=9) == []
    assert plugin.say("me") == ["me"]
    plugin.say("/ask")
    assert plugin.advance(hours=1) == ["gave up 07:19"]
    assert "still at work" not in plugin.logs


@with_sessions
def test_a_session_lapses(start_plugin, family):
    plugin = start_plugin(plugin_of(family), now=START)
    plugin.say("/ask")
    plugin.advance(seconds=10)
    assert plugin.do(plugin.bot.sessions.count) == 1
    plugin.strict = False  # The native one does not expect to go unanswered.
    plugin.advance(hours=1)
    assert plugin.do(plugin.bot.sessions.count) == 0


def test_a_timer_and_a_cooldown_follow_the_clock(start):
    plugin = start("""
async def remind(): await tell("reminder")

@chat.command("remind", cooldown=3600)
async def command(message):
    await plugin.at(time.time() + 7200, remind)
    return "noted"
""")
    assert plugin.say("/remind") == ["noted"]
    plugin.advance(minutes=59)
    assert plugin.say("/remind") != ["noted"]
    plugin.advance(minutes=1)
    assert plugin.say("/remind") == ["noted"]
    plugin.restart()
    assert plugin.advance(days=1) == ["reminder 01 09:00", "reminder 01 10:00"]


def test_a_mute_ends(start):
    plugin = start("")
    plugin.say("/mute 30", group=1, admin=True)
    plugin.advance(minutes=29)
    assert plugin.do(lambda: 1 in plugin.bot.mutes)
    plugin.advance(minutes=2)
    assert not plugin.do(lambda: 1 in plugin.bot.mutes)


def test_a_message_has_the_plugins_time(start):
    plugin = start("")
    plugin.advance(days=1)
    assert plugin.say("/now") == ["02 07:00"]
    [event] = [line["event"] for line in plugin.bot.transcript.after(0) if "event" in line]
    assert abs(event["time"] - plugin.now.timestamp()) < 60


def test_a_job_that_raises_fails_the_advance(start):
    plugin = start("@plugin.every(hours=1)\ndef bad(): {}['key']")
    with pytest.raises(HandlerError, match=r"(?s)plugin\.py.*KeyError"):
        plugin.advance(hours=1)


def test_a_plugin_that_never_rests_is_named(start, monkeypatch):
    monkeypatch.setattr(timeline, "MOST_REAL_SECONDS", 0.5)
    plugin = start("@plugin.every(0.01)\nasync def often(): pass")
    with pytest.raises(HmapError, match="still busy"):
        plugin.advance(days=30)


def test_the_clock_does_not_go_back(start):
    with pytest.raises(ValueError, match="only goes forward"):
        start("").advance(hours=-1)


def test_a_python_that_cannot_load_the_library_is_named(start, monkeypatch):
    def put_broken(folder, python):
        write_tree(folder, {"time_machine.py": "import a_missing_extension"})

    monkeypatch.setattr(timeline, "put_time_machine", put_broken)
    with pytest.raises(HmapError, match=r"its Python \(3\.\d+\) cannot load time-machine"):
        start("")


@pytest.mark.parametrize("version", ["3.10", "3.13"])
def test_another_python_gets_its_own_library(start_plugin, tmp_path, monkeypatch, version):
    python = python_3(int(version[2:]))
    monkeypatch.setenv("HOMEAGENT_PYTHON", python)
    code = CHAT + "@plugin.every(hours=1)\nasync def job(): await tell(sys.version[:4])"
    plugin = start_plugin(project(tmp_path, "timed", code, python=[version]), now=START)
    assert plugin.advance(hours=1) == [f"{version} 01 08:00"]


def test_luas_clock_moves(start_plugin, tmp_path):
    code = """
sdk.register_tool("moon_now", {description = "Now", parameters = {type = "object"}}, function()
  return {content = os.date("%d %H:%M ") .. os.time() - os.time{year = 2025, month = 3, day = 3}}
end)
return {}
"""
    manifest = '{"name": "moon", "version": "1.0.0", "entry": "main.lua"}'
    plugin = start_plugin(write_tree(tmp_path, {"plg.json": manifest, "main.lua": code}), now=START)
    plugin.advance(days=2, hours=5)
    day, minute, past_noon = plugin.call("moon_now")["content"].split()
    assert (day, minute) == ("03", "12:00")
    assert 0 <= int(past_noon) < 60
