"""A plugin's config as declared settings, under a kernel that offers no extensions."""

import json

import pytest

from hmapdev.runtime.process import handshake
from tests.families.maibot.helpers import folder, run

MODEL = """
    from typing import Literal

    class Section(PluginConfigBase):
        config_version: str = "1"
        city: str = Field("北京", description="Where")
        code: str = "007"
        group: int = Field(1, ge=1)
        ratio: float = 0.5
        loud: bool = False
        tags: list[str] = ["a"]
        ids: list[int] = []
        names: dict[str, str] = {}
        mode: Literal["fast", "slow"] = "fast"
        note: str | None = None
        api_key: str = ""
        word: str = Field("", json_schema_extra={"input_type": "password"})
        max_tokens: int = 5

    class Config(PluginConfigBase):
        plugin: Section = Field(default_factory=Section)
"""
FILE = '[plugin]\nconfig_version = "1"\ncity = "上海"\napi_key = "from-the-file"\n'


@pytest.fixture
def plugin(tmp_path, start_plugin, monkeypatch):
    monkeypatch.setitem(handshake._HANDSHAKE, "x_versions", [])
    return start_plugin(folder(tmp_path, "config_model = Config", {"config.toml": FILE}, MODEL))


def tables(plugin, call):
    return run(plugin, f"c._rpc_call.args[0].plugin.settings.{call}")


def config(plugin):
    return run(plugin, "self.config.plugin.model_dump()")


def test_each_field_is_defined_and_secrets_are_passwords(plugin):
    defined = {each["key"].rpartition(".")[2]: each for each in tables(plugin, "definitions()")}
    types = {"city": "string", "group": "int", "loud": "bool", "mode": "select", "names": "text"}
    types |= {"api_key": "password", "word": "password", "max_tokens": "int", "enabled": "bool"}
    assert {name: defined[name]["type"] for name in types} == types
    assert (defined["city"]["default"], defined["city"]["description"]) == ("北京", "Where")
    assert "config_version" not in defined


def test_rows_show_the_file_but_not_its_secrets_and_never_mask_it(plugin):
    assert config(plugin).items() >= {"city": "上海", "api_key": "from-the-file"}.items()
    assert config(plugin).items() >= {"code": "007", "tags": ["a"], "note": None}.items()
    rows = tables(plugin, "all()")
    assert (rows["plugin.city"], rows["plugin.api_key"]) == ("上海", "")

    path = plugin.runtime.home.plugins / "test_demo/plugins/test_demo/config.toml"
    path.write_text(FILE.replace("上海", "广州"))
    plugin.wait_for(lambda: tables(plugin, "get('plugin.city')") == "广州")
    assert config(plugin)["city"] == "广州"
    plugin.set("plugin.city", "北京")
    assert config(plugin)["city"] == "北京"


def test_every_type_follows_the_webui_and_survives_a_restart(plugin):
    typed = {"code": "1.50", "group": "2.198972886e+09", "ratio": "0.25", "loud": "true"}
    typed |= {"tags": "x y,中文", "ids": "[1, 2]", "names": json.dumps({"a": "b"}), "word": "true"}
    wanted = {"code": "1.50", "group": 2198972886, "ratio": 0.25, "loud": True}
    wanted |= {"tags": ["x y", "中文"], "ids": [1, 2], "names": {"a": "b"}, "word": "true"}
    for name, text in typed.items():
        plugin.set(f"plugin.{name}", text)
    assert config(plugin).items() >= wanted.items()
    plugin.restart()
    assert config(plugin).items() >= wanted.items()
