import asyncio
import os
import random
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from hmapdev.bundle.unpack import unpack
from hmapdev.runtime.agent.stages import run_stage
from hmapdev.runtime.errors import CallTimeoutError, UnavailableError
from hmapdev.runtime.install.arrivals import Arrival
from hmapdev.runtime.process import link
from hmapdev.runtime.supervise import slot
from hmapdev.testing import CallError, Harness, StartError
from tests.loopback import free_port
from tests.plugins import Service, bundle, descendants, processes, project
from tests.support import PATIENCE, eventually

UNRULY = """
    import json, mmap, subprocess
    @plugin.tool
    async def pid(): return {"pid": os.getpid()}
    @plugin.tool
    async def die(code: int = 1): os._exit(code)
    @plugin.tool
    async def nap(seconds: float, padding: str = ""): await asyncio.sleep(seconds)
    @plugin.tool
    async def hang(): print("begun"); await asyncio.Event().wait()
    @plugin.tool
    async def freeze(): print("begun"); time.sleep(600)
    @plugin.tool
    def stick(): print("begun"); time.sleep(600)
    @plugin.tool
    def breed(): return {"pid": subprocess.Popen(["sleep", "600"]).pid}
    @plugin.tool
    async def write(text: str, times: int = 1): plugin.kernel._writer.write(text.encode() * times)
    @plugin.tool
    async def allocate(size: int): await plugin.kernel.call("arena.alloc", size=size)
    @plugin.tool
    async def forge(ref): await plugin.kernel.call("io.injectText", text_ref=ref)
    @plugin.stage("on_input")
    async def scribble(context):
        if context.raw_message == "scribble":
            plugin.kernel.memory[:4096] = b"\\xff" * 4096
        context.user_id += plugin.name
"""
PATIENT = {"plugin_execution": {"timeout_seconds": 600, "drain_timeout_seconds": 600}}


@pytest.fixture
def quick_restarts(monkeypatch):
    monkeypatch.setattr(slot, "RESTART_DELAYS", (0.01, 0.02, 0.03))


def status(harness, name="a"):
    return harness.call("plugin_status", name=name)


def crash(harness, code=1):
    with pytest.raises(UnavailableError, match=f"exited with code {code}"):
        harness.call("a_die", code=code)


def time_out(harness, tool, skip_time):
    with ThreadPoolExecutor() as pool:
        call = pool.submit(harness.call, tool)
        harness.wait_for(lambda: "begun" in harness.logs)
        harness.do(lambda: skip_time(600))
        assert isinstance(call.exception(), CallTimeoutError)


def test_a_crash_touches_no_other_plugin_and_restarts_after_a_delay(
    skip_time, tmp_path, start_plugin, monkeypatch
):
    monkeypatch.setattr(slot, "RESTART_DELAYS", (600,))
    both = start_plugin(project(tmp_path, "a", UNRULY), project(tmp_path, "b", UNRULY))
    neighbour, child = both.call("b_pid"), both.call("a_breed")["pid"]
    crash(both)
    assert status(both)["tools"] == []
    assert both.stage("on_input", user_id="")["user_id"] == "b"
    both.wait_for(lambda: "restarting in 600 s" in both.logs)
    assert not both.do(lambda: both.runtime.supervisor.slot("a").is_changing)
    assert not status(both)["alive"]
    both.do(lambda: skip_time(600))
    eventually(lambda: status(both)["alive"])
    assert child not in processes()
    assert both.call("b_pid") == neighbour


@pytest.mark.usefixtures("quick_restarts")
def test_the_fourth_crash_is_final_until_the_count_is_forgotten(
    tmp_path, start_plugin, monkeypatch
):
    plugin = start_plugin(project(tmp_path, "a", UNRULY))
    for _ in range(4):
        eventually(lambda: status(plugin)["alive"])
        crash(plugin)
    plugin.wait_for(lambda: "not restarting" in plugin.logs)
    assert (status(plugin)["crash_count"], plugin.call("plugin_status")["dead"]) == (4, 1)
    monkeypatch.setattr(slot, "CRASH_MEMORY_SECONDS", 0)
    assert status(plugin)["crash_count"] == 0
    assert plugin.call("plugin_restart", name="a")["runtime"]["alive"]


@pytest.mark.parametrize(("setting", "code"), [("plugin.auto_restart = False", 1), ("", 0)])
@pytest.mark.usefixtures("quick_restarts")
def test_when_not_to_restart(tmp_path, start_plugin, setting, code):
    plugin = start_plugin(project(tmp_path, "a", f"{UNRULY}    {setting}\n    print('last words')"))
    crash(plugin, code)
    stopped = plugin.runtime.supervisor.slot("a")
    plugin.wait_for(lambda: plugin.do(lambda: stopped.last_error and not stopped.is_recovering))
    record = status(plugin)
    assert (record["alive"], record["stderr"]) == (False, "last words")
    assert record["last_error"] == f"a exited with code {code}"


def test_a_timeout_cancels_the_handler_and_spares_the_plugin(skip_time, tmp_path, start_plugin):
    plugin = start_plugin(project(tmp_path, "a", UNRULY), config=PATIENT)
    before = plugin.call("a_pid")
    time_out(plugin, "a_hang", skip_time)
    control = plugin.runtime.supervisor.slot("a").process.link
    plugin.run(asyncio.wait_for(control.drained(), PATIENCE))
    plugin.do(lambda: skip_time(600))
    assert plugin.call("a_pid") == before
    assert not plugin.runtime.supervisor.slot("a").process.memory.live_blocks


@pytest.mark.parametrize("tool", ["a_freeze", "a_stick"])
def test_a_plugin_that_stays_stuck_is_killed_with_its_children(
    skip_time, tmp_path, start_plugin, tool
):
    plugin = start_plugin(project(tmp_path, "a", UNRULY), config=PATIENT)
    family = {plugin.call("a_pid")["pid"], plugin.call("a_breed")["pid"]}
    time_out(plugin, tool, skip_time)
    plugin.do(lambda: skip_time(600))
    eventually(lambda: not family & processes().keys())
    plugin.wait_for(lambda: "stayed stuck in tool.invoke" in plugin.logs)


def test_bad_frames_references_and_memory_harm_only_the_call(tmp_path, start_plugin):
    plugin = start_plugin(project(tmp_path, "a", UNRULY))
    noise = 'hello\n[]\n{"id":999}\n{"id":true}\n{"method":7}\n{"method":"arena.free","params":3}\n'
    plugin.call("a_write", text=noise)
    assert "hello" in plugin.logs
    for ref in ({"offset": 64, "length": 8}, {"offset": "x", "length": 1}, [1], {"offset": -1}):
        with pytest.raises(CallError, match="not inside a live block"):
            plugin.call("a_forge", ref=ref)
    assert "damaged" in plugin.stage("on_input", raw_message="scribble")["errors"][0]
    assert plugin.stage("on_input", user_id="")["user_id"] == "a"


def test_an_oversized_line_ends_the_plugin(tmp_path, start_plugin):
    plugin = start_plugin(project(tmp_path, "a", UNRULY))
    with pytest.raises(UnavailableError, match="oversized line"):
        plugin.call("a_write", text="x" * 1024, times=2048)


def test_a_plugin_that_stops_reading_is_killed(tmp_path, start_plugin, monkeypatch):
    monkeypatch.setattr(link, "MAX_BACKLOG", 1 << 20)
    code = """
        @plugin.tool
        async def flood():
            out = plugin.kernel._writer.get_extra_info("pipe").fileno()
            os.set_blocking(out, True)
            while True:
                os.write(out, b'{"id":1,"method":"%s"}\\n' % (b"x" * 4000))
    """
    with pytest.raises(UnavailableError, match="stopped reading"):
        start_plugin(project(tmp_path, "a", code)).call("a_flood")


def test_calls_wait_for_room_but_the_plugins_own_requests_fail_at_once(tmp_path, start_plugin):
    plugin = start_plugin(project(tmp_path, "a", UNRULY))

    async def crowd():
        arguments = {"seconds": 0, "padding": "x" * (10 << 20)}
        return await asyncio.gather(*(plugin.runtime.call("a_nap", arguments) for _ in range(8)))

    assert plugin.run(crowd()) == [{"content": ""}] * 8
    with pytest.raises(CallError, match="no room"):
        plugin.call("a_allocate", size=1 << 30)
    with pytest.raises(CallError, match="over the limit of 32 MiB"):
        plugin.call("a_nap", seconds=0, padding="x" * (33 << 20))


def test_five_plugins_lose_no_update_in_a_thousand_stage_runs(tmp_path, start_plugin):
    plugins = start_plugin(*(project(tmp_path, name, UNRULY) for name in "abcde"))

    async def many():
        fields = [{"user_id": str(n)} for n in range(1000)]
        runs = [run_stage(plugins.runtime.supervisor, "on_input", each) for each in fields]
        return [after["user_id"] for after in await asyncio.gather(*runs)]

    assert plugins.run(many()) == [f"{n}abcde" for n in range(1000)]


def test_a_hundred_kills_under_load_leak_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(slot, "RESTART_DELAYS", (0,) * 200)
    chance = random.Random(1)
    paths = [bundle(tmp_path, name, UNRULY) for name in "abc"]
    Harness(paths[0]).close()
    descriptors, children = len(os.listdir("/dev/fd")), descendants(os.getpid())

    async def storm(runtime):
        slots, outcomes, kills = list(runtime.supervisor.slots.values()), set(), set()

        async def load():
            while len(kills) < 100:
                arguments = {"seconds": 0.002, "padding": "x" * chance.randrange(200_000)}
                try:
                    await runtime.call(f"{chance.choice('abc')}_nap", arguments)
                    outcomes.add("answered")
                except CallError as error:
                    outcomes.add(type(error).__name__)
                    await asyncio.sleep(0.01)

        workers = asyncio.gather(*(load() for _ in range(8)))
        while len(kills) < 100:
            await asyncio.sleep(chance.random() / 50)
            if (process := chance.choice(slots).process) and process.pid not in kills:
                kills.add(process.pid)
                os.kill(process.pid, signal.SIGKILL)
        await asyncio.wait_for(workers, PATIENCE)
        while not all(each.process and each.process.pid not in kills for each in slots):
            await asyncio.sleep(0.01)
        return outcomes, [each.process.memory.live_blocks for each in slots]

    with Harness(*paths) as harness:
        outcomes, blocks = harness.run(storm(harness.runtime))
    assert {"answered", "UnavailableError"} <= outcomes
    assert "CallTimeoutError" not in outcomes
    assert blocks == [0, 0, 0]
    # A guard closes its descriptor on its own thread.
    eventually(lambda: len(os.listdir("/dev/fd")) <= descriptors)
    assert len(descendants(os.getpid())) <= len(children)


def test_nothing_outlives_a_killed_runtime(tmp_path):
    with Service(tmp_path / "home", project(tmp_path, "a", UNRULY)) as service:
        child = service.call("a_breed")["pid"]
        os.kill(service.call("a_pid")["pid"], signal.SIGSTOP)
        family = descendants(service.process.pid)
        assert child in family
        service.kill()
        eventually(lambda: not family & processes().keys())


def version(text):
    return f"""
        import socket
        port = socket.create_server(("127.0.0.1", {os.environ["PORT"]}))
        @plugin.tool
        async def slow():
            await asyncio.sleep(0.02)
            return {text}
    """


@pytest.fixture
def port(monkeypatch):
    monkeypatch.setenv("PORT", str(free_port()))


@pytest.mark.usefixtures("port")
def test_a_reload_drops_no_call_and_frees_the_port_first(tmp_path, start_plugin):
    plugin = start_plugin(project(tmp_path, "a", version("'old'")))
    new = bundle(tmp_path / "new", "a", version("'new'"))

    async def under_load():
        upgrade, calls = asyncio.ensure_future(plugin.runtime.installer.install(Arrival(new))), []
        while not upgrade.done():
            calls.append(asyncio.ensure_future(plugin.runtime.call("a_slow", {})))
            await asyncio.sleep(0.002)
        await upgrade
        return [result["content"] for result in await asyncio.gather(*calls)]

    answers = plugin.run(under_load())
    assert set(answers) == {"old", "new"}
    assert answers == sorted(answers, reverse=True)


@pytest.mark.usefixtures("port")
def test_an_upgrade_that_cannot_start_is_undone(tmp_path, start_plugin):
    plugin = start_plugin(project(tmp_path, "a", version("'old'")))
    with pytest.raises(StartError, match="previous version is running"):
        plugin.install(project(tmp_path / "new", "a", "1 / 0"))
    assert plugin.call("a_slow") == {"content": "old"}
    plugin.restart()
    assert plugin.call("a_slow") == {"content": "old"}


@pytest.mark.usefixtures("port")
def test_plgreload_follows_the_entry_hash_and_falls_back(tmp_path):
    def replace_by_hand(code):
        shutil.rmtree(tmp_path / "home/plugins/a")
        unpack(bundle(tmp_path / "next", "a", code), tmp_path / "home/plugins/a")

    plugins = project(tmp_path, "a", version("'one'")), project(tmp_path, "b", UNRULY)
    with Service(tmp_path / "home", *plugins) as service:
        assert service.call("plgreload") == {"content": "reloaded 0 plugins, 2 unchanged"}
        replace_by_hand("1 / 0")
        (tmp_path / "home/plugins/a/config.toml").write_text("mine")
        assert "ZeroDivisionError" in service.call("plgreload")["content"]
        assert service.call("a_slow") == {"content": "one"}
        assert (tmp_path / "home/plugins/a/config.toml").read_text() == "mine"
        replace_by_hand(version("'two'"))
        assert service.call("plgreload") == {"content": "reloaded 1 plugins, 1 unchanged"}
        assert service.call("a_slow") == {"content": "two"}
        assert [record["name"] for record in service.call("plugin_list")] == ["a", "b"]


def test_a_plugin_can_reload_itself(tmp_path, start_plugin):
    code = UNRULY + "    plugin.tool(name='again')(lambda: plugin.plugins.reload('a'))"
    plugin = start_plugin(project(tmp_path, "a", code))
    before = plugin.call("a_pid")
    plugin.call("a_again")
    assert plugin.call("a_pid") != before
