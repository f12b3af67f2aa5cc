"""Which installed plugins run."""

import json

from tests.plugins import Service, bundle, requiring
from tests.support import eventually, hmapdev


def running(service):
    return [record["name"] for record in service.api.get("/plugins").json() if record["alive"]]


def test_a_plugin_that_does_not_start_by_itself_waits_to_be_enabled(tmp_path):
    home, idle = tmp_path / "home", bundle(tmp_path, "idle", "", auto_start=False)
    with Service(home, idle) as service:
        assert running(service) == []
        assert "plugins enable idle" in hmapdev("install", idle, "--home", home).stderr
        assert "stopped" in hmapdev("plugins", "list", "--home", home).stdout
        service.call("plugin_restart", name="idle")
        service.install(idle, overwrite="true")
        assert running(service) == ["idle"]
    with Service(home) as service:
        assert running(service) == []
        assert hmapdev("plugins", "enable", "idle", "--home", home).stdout == "enabled idle\n"
        assert running(service) == ["idle"]
    with Service(home) as service:
        assert running(service) == ["idle"]


def test_disabling_lasts_and_follows_the_config(tmp_path):
    home, plain = tmp_path / "home", bundle(tmp_path, "plain", "")
    with Service(home, plain) as service:
        hmapdev("plugins", "disable", "plain", "--home", home)
        assert running(service) == []
        assert service.install(plain, overwrite="true").json()["state"] == "disabled"
    assert json.loads((home / "config.json").read_bytes())["disabled_plugins"] == ["plain"]
    with Service(home) as service:
        assert running(service) == []
        (home / "config.json").write_text("{}")
        eventually(lambda: running(service) == ["plain"])
        (home / "config.json").write_text('{"disabled_plugins": ["plain"]}')
        eventually(lambda: running(service) == [])


def test_a_plugin_starts_once_what_it_requires_is_there(tmp_path):
    base = bundle(tmp_path, "base", "")
    middle, top = requiring(tmp_path, "middle", base=""), requiring(tmp_path, "top", middle=">=1")
    with Service(tmp_path / "home") as service:
        for early in (top, middle):
            assert "requires the plugin" in service.install(early).json()["details"]
        service.install(base).raise_for_status()
        assert running(service) == ["base", "middle", "top"]
    with Service(home := tmp_path / "other"):
        lines = hmapdev("install", top, base, middle, "--home", home).stdout.splitlines()
        assert lines == [f"installed {name} 1.0.0" for name in ("base", "middle", "top")]
