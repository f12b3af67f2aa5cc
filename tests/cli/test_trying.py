"""`call`, `say` and `dev`."""

import json
import subprocess
import zipfile

import pytest

from hmapdev.cli.launching import parse_setting
from hmapdev.testing import Harness
from tests.plugins import project
from tests.support import EXAMPLES, HMAPDEV, PATIENCE, hmapdev

GREETER = """
from homeagent.chat import Chat
chat = Chat(plugin)
greeting = plugin.setting("greeting", "Hello")
plugin.setting("token", "", secret=True)
@plugin.tool
async def greet():
    return await greeting.get()
@chat.command("hi")
async def hi(message):
    return f"{await greeting.get()} {message.args} {message.user_id} {message.group_id}\\x1b[2J"
"""


@pytest.mark.parametrize(
    ("args", "status", "expected"),
    [
        (["probe_fail"], 1, "error: RuntimeError: boom"),
        (["probe_nope"], 1, "Tools: probe_echo"),
        (["probe_echo"], 1, "text: required"),
        (["probe_echo", "{text: 1}"], 2, "cannot read the arguments"),
        (["probe_echo", "{“text”：1}"], 2, "JSON needs ASCII punctuation"),
        (["probe_echo", "--with", EXAMPLES], 1, f"error: in {EXAMPLES}: "),
        (["probe_echo", "--set", "oops"], 2, "KEY=VALUE"),
    ],
)
def test_call_explains_failures(args, status, expected):
    done = hmapdev("call", EXAMPLES / "probe", *args, status=status)
    assert (done.stdout, expected in done.stderr) == ("", True)


def test_call_uses_a_home_but_does_not_store_overrides(tmp_path):
    plugin, home = project(tmp_path, "g", GREETER), tmp_path / "家 home"
    home.mkdir()
    (home / "config.json").write_text('{"plugins": {"g": {"greeting": "你好"}}}', encoding="utf-8")
    for extra, expected in ((["--set", "greeting=007"], "007"), ([], "你好")):
        done = hmapdev("call", plugin, "g_greet", "--home", home, *extra, env={"LC_ALL": "C"})
        assert json.loads(done.stdout) == {"content": expected}


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("5", 5),
        ("true", True),
        ("[1]", [1]),
        ("0.50", 0.5),
        ('"1.10"', "1.10"),
        ("007", "007"),
        ("NaN", "NaN"),
        ("a=b", "a=b"),
    ],
)
def test_setting_values(text, value):
    with Harness() as harness:
        settings = harness.runtime.settings
        settings.overrides["p"] = dict([parse_setting(f"k={text}")])
        assert harness.do(lambda: settings.get("p", "k").value) == value


def test_say_prints_replies_as_harmless_text(tmp_path):
    done = hmapdev(
        "say", project(tmp_path, "g", GREETER), "/hi you", "ignored", "--group", 7, "--user", 8
    )
    assert done.stdout == "Hello you 8 7\\u001b[2J\n"
    assert "no reply to: ignored" in done.stderr


def test_chinese_survives_an_ascii_locale(tmp_path):
    ascii_only = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}
    plugin = project(tmp_path / "我的 插件", "g", GREETER, {"词.txt": ""})
    assert hmapdev("say", plugin, "/hi 你", env=ascii_only).stdout.startswith("Hello 你")


def test_dev_reloads_what_changed_and_survives_a_broken_edit(tmp_path):
    greeter, other = project(tmp_path, "g", GREETER), project(tmp_path, "other", "")
    source = greeter / "plugin.py"
    good, seen = source.read_text(), []
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([HMAPDEV, "dev", greeter, other], text=True, bufsize=1, **pipes) as dev:

        def expect(text, typed=""):
            dev.stdin.write(typed and f"{typed}\n")
            for line in dev.stdout:
                seen.append(line)
                if text in line:
                    return
            pytest.fail(f"never saw {text!r} in:\n{''.join(seen)}")

        expect('"Hello"', "g_greet")
        source.write_text(good.replace("Hello", "Howdy"))
        expect("[g] ready in")
        expect('"Howdy"', "call g_greet {}")
        source.write_text(f"{good}\nundefined")
        expect(f'File "{source}", line {good.count(chr(10)) + 2}')
        expect("The previous version is running")
        source.write_text("def (")
        expect("plugin.py:1")
        expect("Howdy you", "say /hi you")
        expect("no reply to: ignored", "say ignored")
        expect('g.token = "********"', "set g.token=hunter2\nsettings")
        expect("stage: on_input", "watch stages\ninput hello")
        dev.stdin.close()
        assert dev.wait(PATIENCE) == 0
    assert sum("[other] started" in line for line in seen) == 1


def test_a_home_inside_the_project_is_never_packed(tmp_path):
    plugin = project(tmp_path, "g", GREETER)
    hmapdev("call", ".", "g_greet", "--home", "local", cwd=plugin)
    built = json.loads(hmapdev("build", "--json", cwd=plugin).stdout)["bundles"][0]["path"]
    with zipfile.ZipFile(built) as bundle:
        assert [name for name in bundle.namelist() if name.startswith("local/")] == []


def test_a_plugin_without_chat_does_not_load_the_bot():
    traced = {"PYTHONPROFILEIMPORTTIME": "1"}
    done = hmapdev("call", EXAMPLES / "probe", "probe_echo", '{"text": "a"}', env=traced)
    assert "hmapdev.runtime.core" in done.stderr
    assert "hmapdev.bot" not in done.stderr
    assert "hmapdev.testing" not in done.stderr
