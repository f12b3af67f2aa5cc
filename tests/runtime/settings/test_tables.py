import gc
import json
import sqlite3
import tracemalloc
from contextlib import closing

import pytest

from hmapdev.runtime.settings.tables import go_text
from hmapdev.testing import CallError, Harness
from tests.plugins import KERNEL_TOOL, project
from tests.released.stored import STORED, unpacked
from tests.runtime.services.calling import caller


def test_there_is_no_table_before_a_definition_and_no_value_before_a_key(
    kernel_bundle, start_plugin
):
    kernel = caller(start_plugin(kernel_bundle))
    for method in ("settings.get", "settings.set", "settings.list"):
        with pytest.raises(CallError, match="no such table: config_k"):
            kernel(method, key="city")
    assert kernel("settings.plugins") == {"plugins": ["core"]}
    kernel("settings.registerDef", definition={"key": "count", "default": 3, "min": 1})
    kernel("settings.registerDef", definition={"key": "city", "default": None})
    assert [kernel("settings.get", key=key)["value"] for key in ("count", "city")] == ["3", ""]
    with pytest.raises(CallError, match=r'config key "town" not found$'):
        kernel("settings.get", key="town")
    assert kernel("settings.list", prefix="c") == {"keys": ["city", "count"]}
    assert kernel("settings.plugins") == {"plugins": ["core", "k"]}
    [definition] = kernel("settings.defs", prefix="cou")["defs"]
    assert (definition["key"], definition["default"], "min" in definition) == ("count", "3", False)
    kernel("settings.set", key="count", value=2198972886)
    assert kernel("settings.get", key="count") == {"value": "2.198972886e+09"}


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (True, "true"),
        (None, "<nil>"),
        (0, "0"),
        (999999, "999999"),
        (1000000, "1e+06"),
        (-0.0001, "-0.0001"),
        (0.000015, "1.5e-05"),
        ([1, "a b", [2.5]], "[1 a b [2.5]]"),
        ({"b": 1, "a": None}, "map[a:<nil> b:1]"),
    ],
)
def test_a_value_is_stored_as_go_prints_it(value, text):
    assert go_text(value) == text


def test_values_from_the_files_are_text_too(kernel_bundle, start_plugin):
    given = {"id": 2198972886, "on": True, "ids": [1, "2"], "db": {"port": 5}, "tags": ["a,b"]}
    kernel = caller(start_plugin(kernel_bundle, config={"plugins": {"k": given}}))
    for key in ("ids", "tags"):
        kernel("settings.registerDef", definition={"key": key, "type": "string"})
    texts = {"id": "2198972886", "on": "true", "ids": "1,2", "db.port": "5", "tags": '["a,b"]'}
    assert {key: kernel("settings.get", key=key)["value"] for key in texts} == texts


def test_a_long_key_works_with_one_warning(kernel_bundle, start_plugin):
    plugin = start_plugin(kernel_bundle)
    kernel = caller(plugin)
    kernel("settings.registerDef", definition={"key": "plugin.k.city", "default": "北京"})
    assert kernel("settings.get", key="city") == {"value": "北京"}
    plugin.set("city", "上海")
    assert kernel("settings.getCore", key="plugin.k.city") == {"value": "上海"}
    assert plugin.logs == (
        "the setting plugin.k.city has a long key, which works here but not in HomeAgent. "
        "Call it city."
    )


def test_the_core_table_has_the_data_folder(kernel_bundle, start_plugin):
    kernel = caller(start_plugin(kernel_bundle))
    data = kernel("settings.getCore", key="daemon.data_dir")["value"]
    assert kernel("settings.dataDir") == {"dir": f"{data}/k"}
    kernel("settings.setCore", key="a", value=1)
    assert kernel("settings.listCore", prefix="core.a") == {"keys": ["core.a"]}
    assert kernel("settings.dump") == {"core.a": "1", "core.daemon.data_dir": data}
    with pytest.raises(CallError, match="cannot be changed"):
        kernel("settings.setCore", key="core.daemon.data_dir", value="elsewhere")


def test_no_plugin_gets_another_s_secret_even_while_that_one_is_down(kernel_bundle, tmp_path):
    home = tmp_path / "home"
    config = {"plugins": {"v": {"db": {"hosts": [{"password": "nested"}]}, "apiKey": "named"}}}
    config["plugins"]["v"]["credentials"] = {"user": "inside"}
    secrets = {"plugins": {"v": {"filed": "in the file"}}}
    with Harness(project(tmp_path, "v", KERNEL_TOOL), home=home, config=config) as first:
        first.configure(secrets=secrets)
        vault = caller(first, "v")
        vault("settings.registerDef", definition={"key": "city", "default": "北京"})
        vault("settings.registerDef", definition={"key": "pin", "type": "password", "default": 1})
        vault("settings.registerDef", definition={"key": "code", "secret": True})
        vault("settings.set", key="code", value="declared")
        vault("settings.setSecret", key="blob", value="marked")
        assert vault("settings.getSecret", key="blob") == {"value": "marked"}
    with Harness(kernel_bundle, home=home) as second:
        kernel = caller(second)
        assert kernel("settings.getPlugin", plugin="v", key="city") == {"value": "北京"}
        for key in ("pin", "code", "blob", "filed", "db", "db.hosts", "apiKey", "credentials.user"):
            with pytest.raises(CallError, match="is secret"):
                kernel("settings.getPlugin", plugin="v", key=key)
        with pytest.raises(CallError, match="is secret"):
            kernel("settings.getCore", key="plugin.v.code")
        with pytest.raises(CallError, match="no other plugin may change"):
            kernel("settings.setPlugin", plugin="v", key="city", value="x")
        assert list(kernel("settings.dump")) == ["core.daemon.data_dir"]


def test_a_plugin_that_has_not_declared_its_secrets_yet_is_closed(kernel_bundle, tmp_path):
    with Harness(kernel_bundle, home=unpacked("home", tmp_path)) as home:
        kernel = caller(home)
        with pytest.raises(CallError, match="has not started yet"):
            kernel("settings.getPlugin", plugin="keeper", key="city")
        home.run(home.runtime.supervisor.reload(["keeper"]))
        assert kernel("settings.getPlugin", plugin="keeper", key="city") == {"value": "上海"}


def test_rotating_a_secret_takes_no_more_memory_each_time():
    with Harness() as harness:
        settings, journal = harness.runtime.settings, harness.runtime.journal

        def rotate(numbers):
            for number in numbers:
                settings.store("p", "token", f"{number}-{'x' * 2000}")
                assert journal.redact(f"{number}-{'x' * 2000}") == "*" * 8
            gc.collect()  # Python keeps freed tuples for reuse until then.
            return tracemalloc.get_traced_memory()[0]

        tracemalloc.start()
        try:
            early, late = harness.do(lambda: (rotate(range(20)), rotate(range(20, 220))))
        finally:
            tracemalloc.stop()
    assert late - early < 100_000


def test_a_snapshot_brings_back_values_definitions_and_secrecy(kernel_bundle, start_plugin):
    plugin = start_plugin(kernel_bundle)
    kernel, settings = caller(plugin), plugin.runtime.settings
    kernel("settings.registerDef", definition={"key": "city", "default": "北京"})
    kernel("settings.setSecret", key="blob", value="first")
    saved = json.dumps(plugin.do(lambda: settings.snapshot("k")))
    plugin.do(lambda: settings.erase("k"))
    plugin.set("later", 1)
    assert plugin.do(lambda: settings.shown("k")) == {"later": 1}
    plugin.do(lambda: settings.restore("k", json.loads(saved)))
    assert plugin.do(lambda: settings.shown("k")) == {"blob": "*" * 8, "city": "北京"}
    assert kernel("settings.get", key="blob") == {"value": "first"}


def test_core_rows_from_the_first_release_are_moved_to_where_they_are_read(tmp_path):
    home = unpacked("home", tmp_path)
    rows = [("plugin.keeper.city", '"杭州"'), ("plugin.keeper.count", "7"), ("llm.source", '"m"')]
    with closing(sqlite3.connect(home / "runtime.db")) as database, database:
        database.executemany("INSERT INTO settings VALUES ('', ?, ?)", rows)
    with Harness(STORED / "keeper.hmap", home=home) as keeper:
        found = keeper.call("keeper_settings")
        assert (found["city"], found["count"]) == ("杭州", 2198972886)
        assert keeper.do(lambda: keeper.runtime.settings.shown("")) == {"core.llm.source": "m"}
