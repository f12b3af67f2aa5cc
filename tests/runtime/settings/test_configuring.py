"""`plugins config`, its routes, and what a home says of mistakes in its settings."""

import json
import os
import pty
import subprocess

import pytest

from hmapdev.base.errors import HmapError
from hmapdev.bot.config import BotConfig, BotSecrets
from hmapdev.runtime.home.folder import Home
from hmapdev.runtime.settings.file_warnings import config_warnings
from hmapdev.runtime.settings.review import Change
from hmapdev.testing import CallError, Harness
from tests.plugins import KERNEL_TOOL, Service, bundle, project
from tests.runtime.services.calling import caller
from tests.support import EXAMPLES, HMAPDEV, eventually, hmapdev, write_tree

RSS = """
interval = plugin.setting("interval", 600, "Seconds between polls", min=10)
tags = plugin.setting("tags", ["news"])
mode = plugin.setting("mode", "new", options=["new", "all"])
token = plugin.setting("token", "", "The feed's token", secret=True, required=True)

@plugin.on_start
async def start():
    global at_start
    at_start = await interval.get()
    if at_start == 13:
        raise PluginError("13 is unlucky")

@plugin.tool
async def read():
    return {"interval": at_start, "tags": await tags.get(), "token": await token.get()}
"""


@pytest.fixture(scope="module")
def rss(tmp_path_factory):
    return bundle(tmp_path_factory.mktemp("rss"), "rss", RSS)


def config(home, *args, **options):
    return hmapdev("plugins", "config", "rss", *args, "--home", home, **options)


def by_key(answer):
    return {record["key"]: record for record in answer["settings"]}


def test_a_plugin_waits_for_its_secret_and_runs_with_each_change(rss, tmp_path):
    with Service(tmp_path) as service:
        assert "waits for" in hmapdev("install", rss, "--home", tmp_path).stderr
        assert "waiting" in hmapdev("plugins", "list", "--home", tmp_path).stdout
        shown = config(tmp_path)
        assert shown.stdout.splitlines()[:2] == [
            "Key       Value      Type    Default  From     Description",
            "interval  600        int     600      default  Seconds between polls (min 10)",
        ]
        assert "hmapdev plugins config rss token" in shown.stderr

        done = config(tmp_path, "interval=30", "tags=a b,中文", "token", input="\ufeffs3cr3t \r\n")
        assert done.stderr == "rss is running with these settings.\n"
        given = {"interval": 30, "tags": ["a b", "中文"], "token": "s3cr3t "}
        assert service.call("rss_read") == given

        failed = config(tmp_path, "interval=13", "tags=lost", status=1)
        assert "13 is unlucky\n  The old values are back." in failed.stderr
        assert service.call("rss_read") == given

        config(tmp_path, "--unset", "interval")
        assert service.call("rss_read")["interval"] == 600
        answer = service.api.get("/plugins/rss/config")
        assert by_key(answer.json())["token"]["is_set"]
        assert "s3cr3t" not in answer.text + done.stdout + service.log

        wrong = {"interval": "十分钟", "mode": "old", "token": "", "tag": 1, "tags": []}
        refused = service.api.put("/plugins/rss/config", json={"values": wrong})
        assert refused.status_code == 422
        assert refused.json()["fields"] == {
            "interval": "must be a whole number",
            "mode": "must be one of new, all",
            "token": "is required",
            "tag": "is not one that the plugin declares; did you mean tags?",
        }
        assert service.call("rss_read")["tags"] == given["tags"]
        assert service.api.get("/plugins/rs/config").status_code == 404


def test_a_plugin_that_was_not_working_keeps_values_that_fail_and_says_so(rss, tmp_path):
    with Service(tmp_path, rss) as service:
        failed = config(tmp_path, "interval=13", "token=given", status=1).stderr
        assert "13 is unlucky" in failed
        assert "the values are stored, but rss still fails" in failed
        config(tmp_path, "interval=14")
        assert service.call("rss_read")["token"] == "given"


def test_a_stopped_home_is_checked_and_changed_and_a_secret_is_asked_for(rss, tmp_path):
    Harness(rss, home=tmp_path).close()
    assert "must be at least 10" in config(tmp_path, "interval=1", status=1).stderr
    assert "did you mean interval?" in config(tmp_path, "intervall", status=2).stderr
    assert "not UTF-8" in config(tmp_path, "tags=\udcff", status=2).stderr
    assert "expected a value for token" in config(tmp_path, "token", input="", status=2).stderr

    ours, theirs = pty.openpty()
    command = [HMAPDEV, "plugins", "config", "rss", "token", "interval=20", "--home", tmp_path]
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    with subprocess.Popen(command, start_new_session=True, **streams) as process:
        screen = b""
        while b"token: " not in screen:
            screen += os.read(ours, 4096)
        os.write(ours, b"typed-in\n")
        while b"when rss next starts" not in screen:
            screen += os.read(ours, 4096)
    for descriptor in ours, theirs:
        os.close(descriptor)
    assert (process.returncode, b"typed-in" in screen) == (0, False)
    with Harness(rss, home=tmp_path) as plugin:
        assert plugin.call("rss_read") == {"interval": 20, "tags": ["news"], "token": "typed-in"}


def test_in_a_test_too_the_plugin_starts_once_it_can(rss, start_plugin):
    plugin = start_plugin(rss)
    with pytest.raises(CallError, match="rss waits for the required setting token"):
        plugin.call("rss_read")
    plugin.set("token", "given")
    assert plugin.call("rss_read")["token"] == "given"


def test_edits_to_the_files_are_reviewed_and_start_a_waiting_plugin(rss, tmp_path):
    write_tree(tmp_path, {"config.json": '{"botname": "小青"}'})
    with Service(tmp_path, rss) as service:
        assert "config.json: botname does nothing; did you mean bot_name?" in service.log
        secrets = service.secrets | {"plugins": {"rss": {"token": "filed"}}}
        write_tree(tmp_path, {"secrets.json": json.dumps(secrets)})
        eventually(lambda: service.api.get("/plugins/rss/status").json()["alive"])

        plugins = {"rss": {"interval": "十分钟", "intervall": 5}}
        write_tree(tmp_path, {"config.json": json.dumps({"plugins": plugins})})
        problems = [
            "the setting interval must be a whole number (its value is from config.json)",
            "the setting intervall is not one that the plugin declares; did you mean interval?",
        ]
        eventually(lambda: all(problem in service.log for problem in problems))
        status = hmapdev("plugins", "status", "--home", tmp_path).stdout
        assert all(problem in status for problem in problems)
        assert "comes from config.json" in config(tmp_path, "--unset", "interval", status=1).stderr


def test_keys_that_do_nothing_are_named_with_what_was_meant(tmp_path):
    provider = {"api_base": "http://127.0.0.1/v1", "api_key": "k"}
    settings = {
        "_comment": "",
        "disable_plugins": [],
        "admin_user_ids": [1],
        "plugins": {"rswatch": {}, "rsswatch": {"any": 1}, "smalltalk_provider": "agent"},
        "plugin_execution": {"overrides": {"rsswatch": {"timeout_second": 1}}},
        "ai": {"providers": {"p": provider}},
        "disabled_plugins": ["other"],
        "commands": {"ghost": {"a": False}, "bot_core": {"help": False}},
    }
    files = {"config.json": json.dumps(settings), "secrets.json": '{"persona": "", "zzz": 1}'}
    home = Home(write_tree(tmp_path, files))
    assert config_warnings(home, home.read(BotConfig), home.read(BotSecrets), ["rsswatch"]) == [
        "config.json: disable_plugins does nothing; did you mean disabled_plugins?",
        "config.json: admin_user_ids does nothing; it belongs in secrets.json",
        "config.json: plugin_execution.overrides.rsswatch.timeout_second does nothing; "
        "did you mean timeout_seconds?",
        "config.json: ai.providers.p.api_key does nothing; it belongs in secrets.json",
        "config.json: plugins names rswatch, which is not installed; did you mean rsswatch?",
        "config.json: disabled_plugins names other, which is not installed",
        "config.json: commands names ghost, which is not installed",
        "secrets.json: persona does nothing; it belongs in config.json",
        "secrets.json: zzz does nothing",
    ]


def test_a_misspelt_provider_of_small_talk_is_named(tmp_path):
    home = Home(
        write_tree(tmp_path, {"config.json": '{"plugins": {"smalltalk_provider": "Agent"}}'})
    )
    assert config_warnings(home, home.read(BotConfig), home.read(BotSecrets), []) == [
        "config.json: plugins.smalltalk_provider names Agent, which is not installed"
    ]


def test_admin_ids_are_read_as_people_type_them():
    given = [" 10001", "１０００２", "10003,10004、10005；10006 10007", 10008]
    admins = BotSecrets(admin_user_ids=given).admin_user_ids
    assert list(map(int, admins)) == [*range(10001, 10009)]


def test_a_secret_that_is_not_declared_stays_masked_after_a_restart(tmp_path):
    code = """
        @plugin.tool
        async def leak():
            print("using", await plugin.settings.get("conn"))
    """
    plugin, home = bundle(tmp_path, "rss", code), tmp_path / "home"
    Harness(plugin, home=home).close()
    answer = json.loads(config(home, "conn=12345678", "--secret", "--json").stdout)
    assert (by_key(answer)["conn"]["secret"], "12345678" in str(answer)) == (True, False)
    with Harness(plugin, home=home) as running:
        running.call("rss_leak")
        running.wait_for(lambda: "using ********" in running.logs)


def test_one_plugin_stops_and_starts_another(tmp_path, start_plugin):
    kernel = caller(start_plugin(project(tmp_path, "k", KERNEL_TOOL), project(tmp_path, "o", "")))
    for method, stopped in ("plugin.mgrStop", True), ("plugin.mgrStart", False):
        kernel(method, name="o")
        assert kernel("plugin.mgrIsRuntimeStopped", name="o") == {"runtime_stopped": stopped}
    assert kernel("secrets.available") == {"available": False}
    with pytest.raises(CallError, match="needs a HomeAgent kernel"):
        kernel("secrets.store", value="x")


def test_the_chat_families_are_configured_alike(tmp_path):
    hmapdev("init", "greeter", "--template", "maibot", cwd=tmp_path)
    with Harness(tmp_path / "greeter", EXAMPLES / "xiaoqing_guess") as bot:
        configurer = bot.runtime.configurer
        greeting = by_key(bot.do(lambda: configurer.describe(bot.name)))["plugin.greeting"]
        assert (greeting["description"], greeting["default"]) == ("问候语", "你好！")
        with pytest.raises(HmapError, match=r"true or false\n.*did you mean plugin\.greeting\?"):
            bot.run(
                configurer.change(bot.name, Change({"plugin.enabled": "maybe", "greeting": "早"}))
            )
        bot.run(configurer.change(bot.name, Change({"plugin.greeting": 666})))
        assert bot.say("/hello") == ["666"]
        bot.run(configurer.change("xiaoqing_guess", Change({"highest": 7})))
        assert "1 到 7" in bot.say("/guess")[0]
