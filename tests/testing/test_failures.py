import re

import pytest

from hmapdev.testing import CallError, HandlerError, Harness, StartError
from tests.benchmarks.deployed import deployed
from tests.bot.families import FAMILIES, every_family, plugin_of
from tests.families.maibot import helpers as maibot
from tests.plugins import project
from tests.support import PATIENCE, hmapdev, write_tree

FAULTY = """
from homeagent.chat import Chat
chat = Chat(plugin)

@chat.command("refuse")
def refuse(message): raise PluginError("not today")

@chat.command("die")
def die(message): os._exit(3)

@chat.command("later")
async def later(message):
    async def work(): raise OSError("afterwards")
    plugin.background(work())
    return "fine"

@chat.command("forget")
def forget(message):
    saving = plugin.store.set("key", 1)
    return "saved"

@chat.command("misuse")
async def misuse(message): plugin.wait(plugin.store.get("key"))

@chat.command("misuse_plain")
def misuse_plain(message): asyncio.run(plugin.store.get("key"))

@chat.command("careful")
async def careful(message):
    async def work(): raise OSError("seen")
    plugin.background(work()).cancel()
    task = asyncio.create_task(work())
    while not task.done():
        await asyncio.sleep(0)
    return str(task.exception())

@plugin.tool
def broken(): return 1 / 0

@plugin.every(hours=1)
def job(): raise PluginError("no network")
"""
MAIBOT = """
@Command("boom", pattern="^/boom")
async def boom(self, **_): raise ValueError("a secret detail")

@Command("lack", pattern="^/lack")
async def lack(self, stream_id, **_): await self.ctx.send.text("hi", stream_id)
"""


@pytest.fixture
def faulty(start_plugin, tmp_path):
    return start_plugin(project(tmp_path, "faulty", FAULTY))


@pytest.mark.parametrize("family", FAMILIES[:3])
def test_a_handler_that_raises_fails_the_test_with_its_traceback(start_plugin, family):
    plugin = start_plugin(plugin_of(family))
    with pytest.raises(HandlerError, match=r'(?s)Traceback.*\.py", line \d+.*a secret detail'):
        plugin.say("/boom")
    assert plugin.say("/echo next") == ["next"]


@pytest.mark.parametrize(
    ("text", "error"), [("/boom", "a secret detail"), ("/lack", "E_CAPABILITY_DENIED: send.text")]
)
def test_a_maibot_command_shows_its_error_with_file_and_line(start_plugin, tmp_path, text, error):
    folder = maibot.folder(tmp_path, MAIBOT, capabilities=[])
    plugin = start_plugin(folder)
    with pytest.raises(HandlerError, match=rf'(?s){folder}/plugin\.py", line \d+.*{error}'):
        plugin.say(text)
    [failure] = [s for s in plugin.bot.transcript.after(0)[-1]["steps"] if s["kind"] == "failure"]
    assert re.search(rf"{error}.* \(plugin\.py, line \d+\)", failure["error"])
    printed = hmapdev("say", folder, text, status=1).stderr
    assert error in printed
    assert f'{folder}/plugin.py", line' in printed


def test_an_observer_that_raises_fails_the_message_that_it_saw(start_plugin, tmp_path, monkeypatch):
    monkeypatch.setattr("hmapdev.testing.harness.OBSERVER_SECONDS", PATIENCE)
    code = FAULTY + "@chat.observe\ndef watch(message):\n    time.sleep(0.1)\n    [][0]"
    with pytest.raises(HandlerError, match="IndexError"):
        start_plugin(project(tmp_path, "faulty", code)).say("hello", group=1)


def test_a_test_may_expect_a_failure(start_plugin):
    plugin = start_plugin(plugin_of("python"))
    with plugin.raises("ValueError: a secret"):
        [apology] = plugin.say("/boom")
    assert "secret" not in apology
    with pytest.raises(HandlerError, match="does not match"), plugin.raises("KeyError"):
        plugin.say("/boom")
    with pytest.raises(AssertionError, match="no handler failed"), plugin.raises():
        plugin.say("/sign")


def test_a_refusal_is_a_reply_and_a_tools_error_is_raised_once(faulty):
    assert faulty.say("/refuse") == ["not today"]
    with pytest.raises(CallError, match="ZeroDivisionError"):
        faulty.call("faulty_broken")
    faulty.close()


def test_a_tool_that_the_model_calls_a_job_and_a_crash_all_fail_the_test(faulty):
    faulty.model.call_tool("faulty_broken")
    faulty.model.reply("Sorry.")
    with pytest.raises(HandlerError, match="ZeroDivisionError"):
        faulty.turn("Try it")
    with pytest.raises(HandlerError, match="the job job failed: no network"):
        faulty.run_job("job")
    with faulty.raises("exited with code 3"):
        faulty.say("/die")


def test_a_lua_tool_that_raises_in_a_turn_fails_the_test(start_plugin, tmp_path):
    code = """local about = {description = "Fails", parameters = {type = "object"}}
    sdk.register_tool("moon_fail", about, function() error("eclipse") end)
    return {}"""
    manifest = '{"name": "moon", "version": "1.0.0", "entry": "main.lua"}'
    plugin = start_plugin(write_tree(tmp_path, {"plg.json": manifest, "main.lua": code}))
    plugin.model.call_tool("moon_fail")
    plugin.model.reply("Sorry.")
    with pytest.raises(HandlerError, match=r"main\.lua:2: eclipse"):
        plugin.turn("Try it")


def test_a_failure_in_the_background_is_not_lost(tmp_path):
    with (
        pytest.raises(HandlerError, match="afterwards"),
        Harness(project(tmp_path, "faulty", FAULTY)) as plugin,
    ):
        plugin.say("/later")


def test_set_raises_if_the_start_then_fails(start_plugin, tmp_path):
    code = """
    key = plugin.setting("key", "", required=True)

    @plugin.on_start
    async def log_in(): raise ValueError(f"{await key.get()} is refused")
    """
    plugin = start_plugin(project(tmp_path, "keyed", code))
    with pytest.raises(StartError, match=r"ValueError: .* is refused"):
        plugin.set("key", "wrong")


def test_a_forgotten_await_fails_the_test_with_its_line(faulty):
    expected = r'(?s)plugin\.py", line \d+.*saving = plugin.*Store\.set. was never awaited'
    for _ in range(2):
        with pytest.raises(HandlerError, match=expected):
            faulty.say("/forget")


def test_work_that_is_cancelled_or_looked_at_is_no_failure(faulty):
    assert faulty.say("/careful") == ["seen"]
    faulty.close()


@every_family
def test_a_task_a_callback_and_a_coroutine_that_are_left_alone_fail_the_test(start_plugin, family):
    plugin = start_plugin(plugin_of(family))
    with plugin.raises("'in_turn' was never awaited"):
        plugin.say("/do bool(in_turn([]))")
    plugin.say("/do asyncio.get_running_loop().call_later(5, lambda: 1 / 0)")
    with pytest.raises(HandlerError, match="ZeroDivisionError"):
        plugin.advance(minutes=1)
    with pytest.raises(HandlerError, match="not iterable"), plugin:
        plugin.say("/do bool(asyncio.create_task(in_turn(None)))")


@pytest.mark.parametrize("command", ["/misuse", "/misuse_plain"])
def test_misuse_of_the_sdk_is_a_failure_and_stays_out_of_the_chat(faulty, command):
    with faulty.raises(r"^RuntimeError: .*plugin\.wait"):
        [apology] = faulty.say(command, group=1)
    assert "wait" not in apology


@every_family
def test_only_the_exception_is_matched(start_plugin, tmp_path, family):
    bundle = maibot.folder(tmp_path, MAIBOT) if family == "maibot" else plugin_of(family)
    plugin = start_plugin(bundle)
    with plugin.raises("^ValueError: a secret detail$"):
        plugin.say("/boom")
    for beside in ("plugin", "raise", "request"):
        with pytest.raises(HandlerError, match="does not match"), plugin.raises(beside):
            plugin.say("/boom")


def test_an_expected_failure_hides_no_other(faulty):
    with pytest.raises(HandlerError, match="never awaited"), faulty.raises("RuntimeError"):
        faulty.say("/misuse") + faulty.say("/forget")


@pytest.mark.parametrize(
    "wrong", [{"role": "boss"}, {"user": "9"}, {"at": 5}, {"pictures": b"PNG"}, {"group": 0}]
)
def test_say_names_an_argument_that_is_wrong(start_plugin, wrong):
    with pytest.raises(TypeError, match=f"^{next(iter(wrong))}"):
        start_plugin(plugin_of("python")).say("hi", **wrong)


def test_benchmarks_run_plugins_without_the_probe():
    for start, has_probe in [(Harness, "True"), (deployed, "False")]:
        with start(plugin_of("python")) as plugin:
            assert plugin.say("/do 'hmapdev_probe' in sys.modules") == [has_probe]
