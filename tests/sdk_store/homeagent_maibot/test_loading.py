import tomllib
from concurrent.futures import ThreadPoolExecutor

import pytest

from hmapdev.runtime.errors import CallError, StartError
from tests.families.maibot.helpers import folder, needs, run
from tests.plugins import project

MODEL = """
    class Section(PluginConfigBase):
        config_version: str = "1.0.0"
        greeting: str = "hi"
        times: int = 1
        note: str | None = None
        names: dict[str, str] = {}

    class Config(PluginConfigBase):
        plugin: Section = Field(default_factory=Section)
"""
GREETER = """
    config_model = Config
    config_reload_subscriptions = ["bot", "model"]

    @Command("hello", pattern="^/hello")
    async def hello(self, stream_id, **_):
        await self.ctx.send.text(self.config.plugin.greeting, stream_id)
        return True, "", True
"""
HEAD = '[plugin]\nconfig_version = "1.0.0"\n'
UNKNOWN = "未知命令"


def config_file(plugin):
    return plugin.runtime.home.plugins / "test_demo/plugins/test_demo/config.toml"


def test_the_guides_starter_runs_with_warnings(tmp_path, start_plugin):
    top = "class Config(PluginConfigBase):\n    enabled: bool = True\n    greeting: str = 'Hello!'"
    body = GREETER.replace("config.plugin.", "config.")
    plugin = start_plugin(folder(tmp_path, body, top=top, capabilities=["send_message"]))
    assert plugin.say("/hello") == ["Hello!"]
    assert "grants nothing in MaiBot" in plugin.logs
    assert "MaiBot would not load this plugin" in plugin.logs


def test_the_folder_is_a_package_with_its_files(tmp_path, start_plugin):
    files = {"words.py": "WORD = 1", "__init__.py": "1 / 0", "assets/a.txt": "资源"}
    top = "from pathlib import Path\nfrom .words import WORD"
    plugin = start_plugin(folder(tmp_path, files=files, top=top))
    source = "__name__, WORD, (Path(__file__).parent / 'assets/a.txt').read_text(), c.logger.name"
    assert run(plugin, source) == ["_maibot_plugin_test_demo", 1, "资源", "plugin.test.demo"]
    assert run(plugin, "c.paths.data_dir.is_dir(), c.paths.runtime_dir.is_dir()") == [True, True]
    with pytest.raises(CallError, match="No module named 'words'"):
        run(plugin, "__import__('words')")


def test_config_is_generated_and_followed_live(tmp_path, start_plugin):
    plugin = start_plugin(folder(tmp_path, GREETER, top=MODEL))
    file = config_file(plugin)
    assert tomllib.loads(file.read_text())["plugin"]["greeting"] == "hi"
    assert run(plugin, "seen") == ["load"]

    file.write_bytes(f'{HEAD}greeting = "你好"\n'.replace("\n", "\r\n").encode("utf-16"))
    scope, config, version = plugin.wait_for(lambda: run(plugin, "seen[1:]"))[0]
    assert (scope, config["plugin"]["greeting"], version) == ("self", "你好", "")

    file.write_bytes(HEAD.encode("utf-16-le"))
    plugin.wait_for(lambda: "config.toml: this is not UTF-8" in plugin.logs)

    file.write_text(f'{HEAD}times = "s3cret"')
    plugin.wait_for(lambda: "plugin.times: Input should be a valid integer" in plugin.logs)
    assert plugin.say("/hello") == ["你好"]
    assert "s3cret" not in plugin.logs

    file.write_text(f"{HEAD}enabled = false")
    plugin.wait_for(lambda: "is not loaded: plugin.enabled is false" in plugin.logs)
    assert "unloaded" in plugin.logs
    plugin.wait_for(lambda: not plugin.bot.triggers.patterns)
    file.write_text(HEAD)
    plugin.wait_for(lambda: plugin.say("/hello") == ["hi"])
    assert run(plugin, "seen") == ["load"]


def test_the_homes_files_take_dotted_keys(tmp_path, start_plugin):
    config = {"plugins": {"test_demo": {"plugin.times": "3", "plugin.names": {"a.org": "A"}}}}
    secrets = {"plugins": {"test_demo": {"plugin.note": "secret note"}}}
    plugin = start_plugin(folder(tmp_path, GREETER, top=MODEL), config=config, secrets=secrets)
    values = "[self.config.plugin.times, self.config.plugin.names, len(self.config.plugin.note)]"
    assert run(plugin, values) == [3, {"a.org": "A"}, 11]
    assert "has no" not in plugin.logs


def test_the_hosts_settings_lie_over_the_file(tmp_path, start_plugin):
    root = folder(tmp_path, GREETER, {"config.toml": f"{HEAD}times = 5"}, top=MODEL)
    secrets = {"plugins": {"test_demo": {"plugin": {"note": "secret note"}}}}
    plugin = start_plugin(root, secrets=secrets)
    plugin.set("plugin.greeting", 123)
    assert plugin.say("/hello") == ["123"]
    assert run(plugin, "self.config.plugin.times, len(self.config.plugin.note)") == [5, 11]
    assert config_file(plugin).read_text() == f"{HEAD}times = 5"

    plugin.set("plugin.greting", "misspelt")
    plugin.wait_for(lambda: "has no plugin.greting" in plugin.logs)

    plugin.configure({"bot_name": "麦麦"})
    assert plugin.model
    plugin.wait_for(lambda: len(run(plugin, "seen")) == 4)
    updates = {scope: config for scope, config, _ in run(plugin, "seen[2:]")}
    assert updates["bot"]["bot"]["nickname"] == "麦麦"
    assert updates["model"] == {"model_task_config": {"default": {"model_list": ["scripted"]}}}


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (f'{HEAD}greeting = "你好"'.encode("gbk"), "config.toml:3: this is not UTF-8"),
        (f"{HEAD}greeting = 你好".encode(), "line 3"),
        (b"[plugin]\ntimes = 2", "config_version"),
    ],
)
def test_a_wrong_config_fails_the_plugin_until_it_is_fixed(tmp_path, start_plugin, content, reason):
    plugin = start_plugin(project(tmp_path, "other", ""))
    plugin.name = "test_demo"
    with pytest.raises(StartError, match=reason):
        plugin.install(folder(tmp_path, GREETER, {"config.toml": content}, top=MODEL))
    assert UNKNOWN in plugin.say("/hello")[0]
    assert config_file(plugin).read_bytes() == content
    status = plugin.call("plugin_status", name="test_demo")
    assert (status["state"], reason in status["reason"]) == ("failed", True)
    config_file(plugin).write_text(HEAD)
    plugin.wait_for(lambda: plugin.say("/hello") == ["hi"])
    assert run(plugin, "seen") == ["load"]


def test_a_disabled_plugin_is_not_loaded_and_parks_its_dependants(tmp_path, start_plugin):
    off = {"config.toml": "plugin.enabled = false"}
    base = folder(tmp_path, files=off, body="async def on_load(self): print('began')")
    plugin = start_plugin(base, folder(tmp_path, id="test.user", dependencies=needs("test.demo")))
    plugin.wait_for(lambda: "it needs test.demo" in plugin.logs)
    assert "began" not in plugin.logs
    plugin.set("plugin.enabled", True)
    plugin.wait_for(lambda: plugin.runtime.supervisor.slot("test_user").offers.tools)
    assert run(plugin, "seen", on="test_user") == ["load"]


def test_a_disabled_plugin_is_parked_even_if_it_cannot_be_imported(tmp_path, start_plugin):
    plugin = start_plugin(
        folder(tmp_path, files={"config.toml": "plugin.enabled = false"}, top="1 / 0")
    )
    assert plugin.do(lambda: plugin.runtime.supervisor.state("test_demo")).name == "parked"


def test_a_users_config_survives_an_upgrade(tmp_path, start_plugin):
    plugin = start_plugin(folder(tmp_path, GREETER, top=MODEL))
    mine = f'{HEAD}greeting = "mine"  # why\ntimes = 3\ngone = 1\n[plugin.names]\na = "b"\n'
    config_file(plugin).write_text(mine)
    plugin.install(folder(tmp_path, GREETER, top=MODEL, version="1.1.0"))
    assert config_file(plugin).read_text() == mine

    newer = MODEL.replace("1.0.0", "1.10").replace("times: int = 1", "times: list[int] = [7]")
    plugin.install(folder(tmp_path, GREETER, top=newer, version="2.0.0"))
    upgraded = {"config_version": "1.10", "greeting": "mine", "times": [7], "names": {"a": "b"}}
    assert tomllib.loads(config_file(plugin).read_text()) == {"plugin": upgraded | {"gone": 1}}
    (backup,) = config_file(plugin).with_name("config_back").iterdir()
    assert backup.read_text() == mine


def test_a_users_config_survives_a_removal_but_not_a_purge(tmp_path, start_plugin):
    plugin = start_plugin(root := folder(tmp_path, GREETER, top=MODEL))
    config_file(plugin).write_text(f'{HEAD}greeting = "mine"')
    for purge, greeting in ((False, "mine"), (True, "hi")):
        plugin.run(plugin.runtime.installer.remove("test_demo", purge=purge))
        plugin.install(root)
        assert plugin.say("/hello") == [greeting]


def test_the_projects_config_never_destroys_the_homes(tmp_path, start_plugin):
    plugin = start_plugin(root := folder(tmp_path, GREETER, {"config.toml": HEAD}, top=MODEL))
    for edit in "12":
        config_file(plugin).write_text(f'{HEAD}greeting = "home {edit}"')
        plugin.install(root)
        assert plugin.say("/hello") == [f"home {edit}"]
        (root / "config.toml").write_text(f'{HEAD}greeting = "project {edit}"')
        plugin.install(root)
        assert plugin.say("/hello") == [f"project {edit}"]
    kept = [path.read_text() for path in config_file(plugin).parent.glob("*.old")]
    assert sorted(kept) == [f'{HEAD}greeting = "home {edit}"' for edit in "12"]


def test_neither_a_validators_crash_nor_a_long_on_start_ends_the_watching(tmp_path, start_plugin):
    body = """
    def normalize_plugin_config(self, config):
        assert config["plugin"]["times"] != 0, "no zero"
        return super().normalize_plugin_config(config)

    @EventHandler("forever", event_type=EventType.ON_START)
    async def forever(self, **_): await asyncio.Event().wait()
    """
    plugin = start_plugin(folder(tmp_path, GREETER + body, top=MODEL))
    config_file(plugin).write_text(f"{HEAD}times = 0")
    plugin.wait_for(lambda: "no zero" in plugin.logs)
    config_file(plugin).write_text(f"{HEAD}times = 2")
    assert plugin.wait_for(lambda: run(plugin, "seen[1:]"))[0][1]["plugin"]["times"] == 2


def test_a_message_waits_while_on_load_runs_again(tmp_path, start_plugin):
    held = tmp_path / "held"
    body = f"""    async def on_load(self):
        print("loading")
        while os.path.exists("{held}"):
            await asyncio.sleep(0.01)
"""
    plugin = start_plugin(folder(tmp_path, GREETER + body, top=MODEL + "    import os\n"))
    held.touch()
    with ThreadPoolExecutor() as pool:
        pool.submit(plugin.restart)
        plugin.wait_for(lambda: plugin.logs.count("loading") == 2)
        saying = pool.submit(plugin.say, "/hello")
        plugin.wait_for(lambda: plugin.bot.inbox.pending or saying.done())
        held.unlink()
        assert saying.result() == ["hi"]


def test_a_dependency_can_be_called_while_unloading(tmp_path, start_plugin):
    body = (
        "async def on_unload(self): await asyncio.sleep(0.2); print(await self.ctx.api.call('a'))"
    )
    first = folder(tmp_path, body, dependencies=needs("test.z"), capabilities=["api.call"])
    store = folder(tmp_path, "@API('a', public=True)\ndef a(self): return 'saved'", id="test.z")
    with start_plugin(first, store) as plugin:
        pass
    assert "saved" in plugin.logs


def test_dependencies_start_first_and_cycles_are_named(tmp_path, start_plugin):
    body = "async def on_load(self): seen.append(await self.ctx.component.list_loaded_plugins())"
    granted = {"capabilities": ["component.list_loaded_plugins"]}
    first = folder(tmp_path, body, dependencies=needs("test.z"), **granted)
    assert run(start_plugin(first, folder(tmp_path, id="test.z")), "seen") == [
        ["test.demo", "test.z"]
    ]
    with pytest.raises(StartError, match="test_demo -> test_z -> test_demo"):
        start_plugin(first, folder(tmp_path, id="test.z", dependencies=needs("test.demo")))


def test_what_is_only_for_maibot_itself_is_skipped(tmp_path, start_plugin):
    plugin = start_plugin(folder(tmp_path, "@HomeCard('card', 'Title')\ndef card(self): ..."))
    assert run(plugin, "seen") == ["load"]
    plugin.wait_for(lambda: "only MaiBot itself can use the HOME_CARD card" in plugin.logs)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("on_load = MaiBotPlugin.on_load", "must define on_load"),
        ("@Command('open', pattern='(' * 1)\ndef c(self): ...", "pattern of the command open"),
        ("async def on_load(self): 1 / 0", "ZeroDivisionError"),
        ("config_reload_subscriptions = ['self']", "self"),
        (
            "@HookHandler('send_service.after_send', error_policy='a' + 'bort')\ndef h(self): ...",
            "abort",
        ),
    ],
)
def test_what_cannot_load_says_why(tmp_path, start_plugin, body, message):
    with pytest.raises(StartError, match=message):
        start_plugin(folder(tmp_path, body))
