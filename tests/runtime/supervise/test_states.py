"""Every command gives the same state and reason, and a change succeeds only if the plugin works."""

import json
from http.server import BaseHTTPRequestHandler

import pytest

from hmapdev.bundle.unpack import unpack
from hmapdev.families.local import build_for_host
from hmapdev.runtime.supervise import slot
from hmapdev.testing import StartError
from tests.families.maibot import helpers as maibot
from tests.plugins import Service, bundle, project, requiring
from tests.support import eventually, hmapdev, write_tree

MARKS = """
token = plugin.setting("token", "", required=True)
plugin.setting("account", "", required=True)

@plugin.on_start
def start():
    open("started", "w").close()
"""
MARKS_IN_LUA = """
return { start = function(sdk)
  sdk.settings.register_def { key = "token", type = "string", required = true }
  sdk.settings.register_def { key = "account", type = "string", required = true }
  sdk.http.get(URL)
  sdk.get_setting("token")
  sdk.log("info", "started")
end }
"""
FAILING_JOB = """
@plugin.every(60, at_start=True)
def job():
    raise ValueError("no feed")
"""
MODEL = """
class Section(PluginConfigBase):
    config_version: str = "1.0.0"
    enabled: bool = True
    times: {kind} = {default!r}

class Config(PluginConfigBase):
    plugin: Section = Field(default_factory=Section)
"""


def maibot_bundle(root, version="1.0.0", default=1):
    top = MODEL.format(kind=type(default).__name__, default=default)
    folder = maibot.folder(root / version, "config_model = Config", top=top, version=version)
    return build_for_host(folder, root / version).path


def test_the_api_and_the_commands_give_one_state_and_reason(tmp_path):
    expected = {
        "fine": ("running", ""),
        "ill": ("unhealthy", "no feed"),
        "keyless": ("waiting", "keyless waits for the required setting token, account"),
        "lonely": ("waiting", "lonely requires the plugin absent"),
        "test_demo": ("parked", "plugin.enabled is false"),
        "broken": ("failed", "division by zero"),
        "manual": ("stopped", "manual is stopped"),
        "off": ("disabled", "off is disabled"),
    }
    config = {"disabled_plugins": ["off"], "plugins": {"test_demo": {"plugin.enabled": False}}}
    home = write_tree(tmp_path / "home", {"config.json": json.dumps(config)})
    codes = {"fine": "", "ill": FAILING_JOB, "keyless": MARKS, "broken": "1 / 0", "off": ""}
    bundles = [bundle(tmp_path, name, code) for name, code in codes.items()]
    bundles += [bundle(tmp_path, "manual", "", auto_start=False), maibot_bundle(tmp_path)]
    with Service(home) as service:
        for each in [*bundles, requiring(tmp_path, "lonely", absent="")]:
            service.install(each)
        eventually(lambda: service.api.get("/plugins/ill/status").json()["reason"])
        listed = {record["name"]: record for record in service.api.get("/plugins").json()}
        rows = [
            row.split() for row in hmapdev("plugins", "list", "--home", home).stdout.splitlines()
        ]
        printed = hmapdev("plugins", "status", "--home", home).stdout
        for name, (state, reason) in expected.items():
            routes = (f"/plugins/{name}/{route}" for route in ("status", "config"))
            for record in (listed[name], *(service.api.get(route).json() for route in routes)):
                assert (record["state"], record["reason"]) == (state, listed[name]["reason"])
            assert reason in listed[name]["reason"]
            assert [name, "1.0.0", state] in [row[:3] for row in rows]
            assert f"{name}: {state}\n" in printed
            assert reason in printed
        for action in ("restart", "enable"):
            for name in ("keyless", "test_demo"):
                assert expected[name][1] in hmapdev("plugins", action, name, "--home", home).stderr


def test_a_plugin_that_crashed_is_starting_and_at_last_failed(start_plugin, tmp_path, monkeypatch):
    plugin = start_plugin(project(tmp_path, "p", "@plugin.tool\ndef crash(): os._exit(3)"))

    def state_after_a_crash(delays):
        monkeypatch.setattr(slot, "RESTART_DELAYS", delays)
        plugin.restart()
        with pytest.raises(Exception, match="exited with code 3"):
            plugin.call("p_crash")
        plugin.wait_for(lambda: not plugin.runtime.supervisor.slot("p").process)
        return plugin.do(lambda: plugin.runtime.supervisor.state("p"))[:2]

    assert state_after_a_crash((60,)) == ("starting", "p exited with code 3")
    assert state_after_a_crash(()) == ("failed", "p exited with code 3")


@pytest.mark.parametrize("family", ["python", "lua"])
def test_start_code_waits_for_every_required_setting(start_plugin, tmp_path, family, web_server):
    asked = []

    class Site(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(404)

    if family == "lua":
        pytest.importorskip("lupa")
        manifest = json.dumps({"name": "p", "version": "1", "sdk": "1.2.0"})
        script = MARKS_IN_LUA.replace("URL", repr(web_server(Site)))
        folder = write_tree(tmp_path / "p", {"plg.json": manifest, "main.lua": script})
    else:
        folder = project(tmp_path, "p", MARKS)
    plugin = start_plugin(folder)

    def has_started():
        return (plugin.runtime.home.plugins / "p/started").exists() or "started" in plugin.logs

    assert plugin.call("plugin_status", name="p")["waiting_for"] == ["token", "account"]
    plugin.set("token", "given")
    assert plugin.call("plugin_status", name="p")["waiting_for"] == ["account"]
    assert not has_started()
    assert not asked
    plugin.set("account", "given")
    plugin.wait_for(has_started)


def test_a_plugin_still_waits_after_an_upgrade_that_failed(start_plugin, tmp_path):
    plugin = start_plugin(bundle(tmp_path / "1", "p", MARKS), settings={"account": "given"})
    with pytest.raises(StartError, match="division by zero"):
        plugin.install(bundle(tmp_path / "2", "p", "1 / 0"))
    assert plugin.call("plugin_status", name="p")["state"] == "waiting"
    plugin.set("token", "given")
    assert plugin.call("plugin_status", name="p")["state"] == "running"


def test_a_plugin_waits_once_a_file_loses_its_required_value(start_plugin, tmp_path):
    plugin = start_plugin(project(tmp_path, "p", MARKS), settings={"account": "given"})
    for token, state in ("given", "running"), (None, "waiting"), ("again", "running"):
        plugin.configure({"plugins": {"p": {"token": token}}})
        assert plugin.call("plugin_status", name="p")["state"] == state


def test_an_upgrade_that_makes_plugins_require_each_other_is_undone(start_plugin, tmp_path):
    plugin = start_plugin(requiring(tmp_path, "u"), requiring(tmp_path, "v", u=""))
    with pytest.raises(StartError, match="require each other"):
        plugin.install(requiring(tmp_path, "u", "2.0.0", v=""))
    record = plugin.do(lambda: plugin.runtime.supervisor.describe("u"))
    assert (record["version"], record["state"]) == ("1.0.0", "running")


def test_plugins_that_required_each_other_start_once_one_is_mended(tmp_path):
    for name, other in "uv", "vu":
        unpack(requiring(tmp_path, name, **{other: ""}), tmp_path / "home/plugins" / name)
    with Service(tmp_path / "home") as service:
        assert "require each other" in service.api.get("/plugins/v").json()["reason"]
        service.install(requiring(tmp_path, "u", "2.0.0"), overwrite=True).raise_for_status()
        assert [each["state"] for each in service.api.get("/plugins").json()] == ["running"] * 2


def test_a_plugin_that_could_not_start_again_is_not_stopped_for_a_setting(tmp_path):
    bundles = requiring(tmp_path, "u"), requiring(tmp_path, "v", u="")
    with Service(home := tmp_path / "home", *bundles) as service:
        assert "v requires u" in hmapdev("plugins", "disable", "u", "--home", home).stderr
        said = hmapdev("plugins", "config", "v", "city=Bern", "--home", home, status=1).stderr
        assert "requires the plugin u" in said
        assert service.api.get("/plugins/v").json()["state"] == "running"


def test_set_under_dev_starts_a_plugin_or_says_what_it_waits_for(tmp_path):
    folder = project(tmp_path, "p", MARKS + "plugin.tool(name='hi')(lambda: 'hello')")
    done = hmapdev("dev", folder, input="set token=given\nset account=given\np_hi\n")
    assert "waits for the required setting account" in done.stderr
    assert "hello" in done.stdout


def test_say_fails_with_what_a_plugin_waits_for(tmp_path):
    said = hmapdev("say", project(tmp_path, "p", MARKS), "/hi", status=1).stderr
    assert "error: p waits for the required setting token, account" in said


def test_an_upgrade_that_cannot_read_its_config_is_undone(tmp_path):
    home = tmp_path / "home"
    with Service(home, maibot_bundle(tmp_path, default="often")) as service:
        (home / "plugins/test_demo/plugins/test_demo/config.toml").write_text(
            '[plugin]\nconfig_version = "1.0.0"\ntimes = "seldom"'
        )
        said = hmapdev("install", maibot_bundle(tmp_path, "2.0.0"), "--home", home, status=1).stderr
        assert "plugin.times" in said
        assert "The previous version is running" in said
        record = service.api.get("/plugins/test_demo").json()
        assert (record["version"], record["state"]) == ("1.0.0", "running")


def test_a_setting_that_stops_a_plugin_loading_is_not_kept(tmp_path):
    body = """
    def normalize_plugin_config(self, config):
        if "mode" in config:
            raise ValueError("no such mode")
        return config, False
    """
    with Service(home := tmp_path / "home", maibot.folder(tmp_path, body)) as service:
        said = hmapdev("plugins", "config", "test_demo", "mode=odd", "--home", home, status=1)
        assert "no such mode" in said.stderr
        config = service.api.get("/plugins/test_demo/config").json()
        assert config["state"] == "running"
        assert "mode" not in [each["key"] for each in config["settings"]]


def test_a_plugin_that_fails_once_it_is_switched_on_says_so(start_plugin, tmp_path):
    off = {"config.toml": "plugin.enabled = false"}
    plugin = start_plugin(maibot.folder(tmp_path, "async def on_load(self): 1 / 0", off))

    def state():
        return plugin.do(lambda: plugin.runtime.supervisor.state("test_demo"))

    assert state().name == "parked"
    (plugin.runtime.home.plugins / "test_demo/plugins/test_demo/config.toml").write_text("")
    plugin.wait_for(lambda: state().name == "failed")
    assert "division by zero" in state().reason
