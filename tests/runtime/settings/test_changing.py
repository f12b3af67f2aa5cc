"""Changes to settings that nothing declares, and to those that a plugin's own model checks."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from hmapdev.base.errors import HmapError
from hmapdev.runtime.settings.review import Change, InvalidSettingsError
from hmapdev.testing import Harness
from tests.families.maibot import helpers as maibot
from tests.families.xiaoqing import helpers as xiaoqing
from tests.plugins import Service, bundle
from tests.support import eventually, hmapdev, write_tree

READER = """
import json

async def handle(command, args, event, context):
    if args == "rotate":
        context.set_secret("api.token", "rotated")
    return json.dumps(context.get_secret(args), default=dict)
"""
MODEL = """
from pydantic import field_validator, model_validator

class Account(PluginConfigBase):
    user: str = ""
    passwd: str = ""

class Card(PluginConfigBase):
    pin: str = Field("", json_schema_extra={"input_type": "password"})

class Wallet(PluginConfigBase):
    cards: list[Card] = []

class Section(PluginConfigBase):
    config_version: str = "1"
    enabled: bool = True
    times: int = Field(3, gt=0, le=9)
    groups: list[int] = []
    accounts: list[Account] = []
    wallets: dict[str, Wallet] = {}
    prompt: str = Field("", json_schema_extra={"x-widget": "textarea"})
    limit: int | None = None
    code: str = "c"
    api_key: str = ""
    low: int = 1
    high: int = 5

    @field_validator("api_key")
    def known(cls, key):
        assert not key or key.startswith("sk-"), f"{key} is no key"
        return key

    @model_validator(mode="after")
    def ordered(self):
        assert self.low <= self.high, "low is over high"
        return self

class Config(PluginConfigBase):
    plugin: Section = Field(default_factory=Section)
"""


def change(harness, values, **options):
    return harness.run(harness.runtime.configurer.change(harness.name, Change(values, **options)))


def records(harness):
    answer = harness.do(lambda: harness.runtime.configurer.describe(harness.name))
    return {record["key"].removeprefix("plugin."): record for record in answer["settings"]}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    root = tmp_path_factory.mktemp("undeclared")
    with Service(root / "home", xiaoqing.folder(root, READER)) as running:
        yield running


@pytest.fixture
def config(service):
    def run(*args, **options):
        return hmapdev("plugins", "config", "demo", *args, "--home", service.home, **options)

    return run


@pytest.fixture
def got(service):
    return lambda key: service.call("demo_demo", args=key)["content"]


def rows(done):
    return [line.split() for line in done.stdout.splitlines()[1:]]


def test_an_undeclared_value_keeps_its_type_until_another_is_chosen(config, got):
    assert rows(config("rate=1.0", "max_token=2048")) == [
        ["max_token", "********", "int", "stored"],
        ["rate", "1", "float", "stored"],
    ]
    config("rate=0.50", "max_token", input="4096")
    assert (got("rate"), got("max_token")) == ("0.5", "4096")
    assert "a number, unless you choose another type" in config("rate=slow", status=1).stderr
    assert rows(config("rate=1.10", "--type", "string")) == [["rate", "1.10", "string", "stored"]]
    config("rate=2")
    assert got("rate") == '"2"'


def test_a_list_that_holds_a_password_stays_a_hidden_list(config, got):
    config('accounts=[{"user": "a", "password": "first one"}]')
    for text in '[{"user": "a", "password": "second one"}]', '[{"user": "a", "pw": "third one"}]':
        assert rows(config(f"accounts={text}")) == [["accounts", "********", "list", "stored"]]
        assert got("accounts") == text
    assert "must be a list" in config('accounts=[{"user": "a"', status=1).stderr


def test_a_value_that_is_too_deep_is_refused(config):
    assert "over 32 levels deep" in config(f"deep={'[' * 600}{']' * 600}", status=1).stderr


def test_every_stored_key_is_seen_and_can_be_removed(config, got):
    config("obj.a=1")
    assert rows(config('obj={"b":2}')) == [["obj", '{"b":2}', "object", "stored"]]
    assert "is part of obj" in config("--unset", "obj.b", status=1).stderr
    config("obj.c=3")
    assert [row[0] for row in rows(config("obj"))] == ["obj", "obj.c"]
    config("--unset", "obj.c")
    assert got("obj") == '{"b": 2}'
    config('obj={"a.org": 1}')
    assert "is part of obj" in config("obj.a.org=2", status=1).stderr
    config("--unset", "obj")
    assert got("obj") == "null"


@pytest.mark.parametrize("stored", ["api.token=old", 'api={"token": "old"}'])
def test_a_secret_that_the_plugin_writes_replaces_a_stored_one(service, config, got, stored):
    config(stored)
    got("rotate")
    service.api.post("/plugins/demo/restart").raise_for_status()
    assert got("api.token") == '"rotated"'


def test_set_reads_a_value_by_what_the_plugin_declares(tmp_path):
    reader = xiaoqing.folder(tmp_path, READER)
    assert hmapdev("say", reader, "/demo rate", "--set", "rate=0.50").stdout == "0.5\n"
    modelled = maibot.folder(tmp_path, "config_model = Config", top=MODEL)
    source = json.dumps({"source": "self.config.plugin.code", "given": {}})
    done = hmapdev("call", modelled, "test_demo_run", source, "--set", "plugin.code=1.10")
    assert "1.10" in done.stdout


def test_an_edit_made_while_the_plugins_start_is_taken(tmp_path):
    slow = "open('began', 'w').close()\nwhile not os.path.exists('go'): time.sleep(0.01)"
    home, built = tmp_path / "home", bundle(tmp_path, "p", slow)
    with ThreadPoolExecutor() as pool:
        starting = pool.submit(Service, home, built)
        began = eventually(lambda: next(home.glob("plugins/p/began"), None))
        write_tree(home, {"config.json": '{"bot_name": "late"}'})
        began.with_name("go").touch()
        with starting.result() as service:
            eventually(lambda: "settings reloaded" in service.log)


def test_each_of_the_homes_files_stands_alone(tmp_path):
    write_tree(tmp_path, {"secrets.json": '{"manage_token": "old", "admin_user_ids": [1]}'})
    with Service(tmp_path) as service:
        write_tree(tmp_path, {"config.json": '{"bot_name": "a",}'})
        eventually(lambda: "config.json" in service.log)
        write_tree(tmp_path, {"secrets.json": '{"manage_token": "new"}'})
        eventually(lambda: service.api.get("/plugins").status_code == 401)
        assert service.api.get("/plugins", headers={"Authorization": "Bearer new"}).is_success


@pytest.mark.parametrize("broken", ["config.json", "secrets.json"])
def test_a_broken_file_keeps_what_it_last_held(broken):
    with Harness(config={"bot_name": "old"}, secrets={"admin_user_ids": [1]}) as harness:
        files = {"config.json": '{"bot_name": "new"}', "secrets.json": "{}", broken: "{,"}
        write_tree(harness.runtime.home.path, files)
        settings = harness.runtime.settings
        with pytest.raises(HmapError, match=broken):
            harness.do(settings.reread)
        expected = ("old", []) if broken == "config.json" else ("new", [1])
        assert (settings.config.bot_name, settings.secrets.admin_user_ids) == expected


@pytest.fixture
def modelled(tmp_path):
    return maibot.folder(tmp_path, "config_model = Config", top=MODEL)


def test_definitions_describe_a_form_also_while_the_plugin_is_off(modelled, start_plugin):
    plugin = start_plugin(modelled)
    running = records(plugin)
    assert (running["times"]["above"], running["times"]["max"]) == (0, 9)
    assert (running["groups"]["type"], running["groups"]["items"]) == ("list", "int")
    assert (running["accounts"]["items"], running["accounts"]["secret"]) == ("object", True)
    assert running["wallets"]["secret"]
    assert (running["prompt"]["multiline"], running["limit"]["type"]) == (True, "int")

    assert change(plugin, {"plugin.enabled": False})["state"] == "parked"
    assert records(plugin).keys() == running.keys()
    with pytest.raises(InvalidSettingsError, match="low is over high"):
        change(plugin, {"plugin.low": 6})

    (plugin.runtime.home.plugins / "test_demo/plugins/test_demo/config.toml").write_text("[")
    assert change(plugin, {"plugin.enabled": None})["state"] == "failed"
    assert records(plugin).keys() == running.keys()


def test_the_plugins_model_refuses_a_change_before_it_is_stored(modelled, start_plugin):
    plugin = start_plugin(modelled)
    change(plugin, {"plugin.times": "2", "plugin.groups": "123456789"})
    pid = plugin.runtime.supervisor.slot("test_demo").process.pid
    for key, text, problem in [
        ("plugin.times", "0", "must be more than 0"),
        ("plugin.groups", "1,x", "each item is a whole number"),
        ("plugin.accounts", '[{"user": 1}]', "plugin.accounts.0.user: Input should be a valid"),
        ("plugin.low", "6", "low is over high"),
        ("plugin.api_key", "pasted wrongly", "******** is no key"),
    ]:
        with pytest.raises(InvalidSettingsError) as refusal:
            change(plugin, {key: text})
        assert problem in refusal.value.fields[key]
    assert plugin.runtime.supervisor.slot("test_demo").process.pid == pid
    assert [key for key, each in records(plugin).items() if each["is_stored"]] == [
        "times",
        "groups",
    ]
    values = "self.config.plugin.times, self.config.plugin.groups"
    assert maibot.run(plugin, values) == [2, [123456789]]
    assert change(plugin, {"plugin.low": 6, "plugin.high": 7})["state"] == "running"


def test_a_secret_that_is_written_to_the_file_never_reaches_the_log(tmp_path, start_plugin):
    body = """
    config_model = Config
    async def on_config_update(self, scope, config, version): print("now", config)
    """
    plugin = start_plugin(maibot.folder(tmp_path, body, top=MODEL))
    path = plugin.runtime.home.plugins / "test_demo/plugins/test_demo/config.toml"
    for key, logged in ("sk-fresh", "'api_key': '********'"), ("mistyped", "******** is no key"):
        path.write_text(f'[plugin]\nconfig_version = "1"\napi_key = "{key}"')
        plugin.wait_for(lambda logged=logged: logged in plugin.logs)
        assert key not in plugin.logs


def test_a_change_leaves_a_plugin_running_whose_file_is_broken(modelled, start_plugin):
    plugin = start_plugin(modelled)
    (plugin.runtime.home.plugins / "test_demo/plugins/test_demo/config.toml").write_text("[")
    with pytest.raises(HmapError, match=r"could not start again: .*config\.toml"):
        change(plugin, {"plugin.times": 2})
    assert maibot.run(plugin, "self.config.plugin.times") == 3


def test_the_model_also_checks_a_stopped_home_and_starts_nothing(tmp_path):
    body = (
        "config_model = Config\nasync def on_load(self): (self.ctx.paths.data_dir / 'ran').touch()"
    )
    home = tmp_path / "home"
    Harness(maibot.folder(tmp_path, body, top=MODEL), home=home).close()
    (home / "data/test_demo/ran").unlink()
    command = "plugins", "config", "test_demo", "--home", home
    assert "low is over high" in hmapdev(*command, "plugin.low=6", status=1).stderr
    assert "when test_demo next starts" in hmapdev(*command, "plugin.low=5").stderr
    assert not (home / "data/test_demo/ran").exists()


def test_two_faults_are_mended_one_at_a_time(modelled, start_plugin):
    plugin = start_plugin(modelled)
    plugin.configure({"plugins": {"test_demo": {"plugin": {"times": 0, "api_key": "wrong"}}}})
    with pytest.raises(HmapError, match="failed to load"):
        plugin.restart()
    command = change(plugin, {"plugin.times": 1})
    assert (command["state"], "plugin.api_key" in command["reason"]) == ("failed", True)
    assert change(plugin, {"plugin.api_key": "sk-1"})["state"] == "running"
