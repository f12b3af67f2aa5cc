import sqlite3

import pytest

from hmapdev.base.errors import HmapError
from hmapdev.runtime.services import texts
from hmapdev.runtime.supervise.ordering import in_waves
from hmapdev.testing import CallError, Harness
from tests.plugins import KERNEL_TOOL, project
from tests.runtime.services.calling import caller


@pytest.fixture
def kernel(kernel_bundle, start_plugin):
    return caller(start_plugin(kernel_bundle))


def triples(*statements):
    return [
        dict(zip(("subject", "relation", "object"), s.split(), strict=True)) for s in statements
    ]


def test_recall_goes_as_deep_as_asked_and_purging_hides(kernel):
    kernel("memory.commit", triples=triples("小明 认识 小红", "小红 住在 北京", "北京 属于 中国"))

    def recalled(depth):
        found = kernel("memory.recall", query=["小明"], depth=depth)
        return [entity["name"] for entity in found["entities"]], len(found["relations"])

    assert [recalled(0), recalled(2)] == [(["小明"], 0), (["小明", "小红", "北京"], 2)]
    assert kernel("memory.purge", criteria={"relation": "住在"}, mode="soft") == {"purged": 1}
    assert recalled(3) == (["小明", "小红"], 1)
    for criteria in ({}, {"subjcet": "小明"}, {"subject_contains": ""}):
        with pytest.raises(CallError, match="non-empty criteria"):
            kernel("memory.purge", criteria=criteria, mode="hard")


def test_a_bad_triple_commits_none(kernel):
    with pytest.raises(CallError, match="needs a subject"):
        kernel(
            "memory.commit",
            triples=[*triples("a b c"), {"subject": "", "relation": "r", "object": "o"}],
        )
    assert kernel("memory.introspect")["entity_count"] == 0


def test_search_finds_chinese_words_and_treats_syntax_as_text(kernel):
    documents = {"a": "今天北京的天气很好", "b": "我养了一只猫", "c": "Ｐython插件 NEAR docs"}
    for name, text in documents.items():
        kernel("doc.insert", doc={"id": name, "content": text})
    expected = {
        "天气": "a",
        "北京天气怎么样": "a",
        "猫": "b",
        "python": "c",
        "插件": "c",
        '" NEAR(* -': "c",
    }
    for query, name in (expected | {"京北": "", "?": ""}).items():
        assert (
            "".join(doc["id"] for doc in kernel("doc.query", text=query, top_k=5)["docs"]) == name
        )


def test_a_common_term_only_fills_up_the_results(kernel, monkeypatch):
    monkeypatch.setattr(texts, "COMMON_FROM", 2)
    for name, text in enumerate(["rare tea", "tea", "tea", "tea", "tea", "milk"]):
        kernel("doc.insert", doc={"id": str(name), "content": text})
    found = [doc["id"] for doc in kernel("doc.query", text="tea rare", top_k=9)["docs"]]
    assert (found[0], sorted(found[1:])) == ("0", ["3", "4"])


def test_wrong_params_and_unknown_methods_are_errors(kernel):
    with pytest.raises(CallError, match=r"Expected `int`, got `str` - at `\$.depth`"):
        kernel("memory.recall", query=["x"], depth="1")
    with pytest.raises(CallError, match=r"unknown method: memory\.forget"):
        kernel("memory.forget")
    assert kernel("memory.recall", query=None) == {"entities": [], "relations": []}


def test_capabilities_are_enforced(tmp_path, start_plugin):
    kernel = caller(start_plugin(project(tmp_path, "k", KERNEL_TOOL, capabilities=["knowledge"])))
    assert kernel("knowledge.list") == {"names": []}
    assert kernel("settings.defs") == {"defs": []}
    refused = {"io.injectText": "io", "settings.dump": "settings_cross", "doc.stats": "doc_memory"}
    for method, group in refused.items():
        with pytest.raises(CallError, match=f'needs "{group}"'):
            kernel(method)


def test_secrets_are_never_printed(tmp_path, start_plugin):
    code = """
        token = plugin.setting("token", "", secret=True)
        plugin.setting("key", "")
        @plugin.tool
        async def leak():
            print("using", await token.get(), await plugin.settings.get("key"))
    """
    secrets = {"plugins": {"p": {"key": "from-the-file"}}}
    plugin = start_plugin(
        project(tmp_path, "p", code), settings={"token": "hunter2"}, secrets=secrets
    )
    plugin.call("p_leak")
    assert plugin.wait_for(lambda: plugin.logs) == "using ******** ********"
    assert plugin.call("plugin_status", name="p")["stderr"] == plugin.logs
    assert plugin.do(lambda: plugin.runtime.settings.shown("p")) == dict.fromkeys(
        ("key", "token"), "*" * 8
    )


def test_a_home_keeps_what_was_stored_and_refuses_a_newer_format(tmp_path):
    plugin, home = project(tmp_path, "k", KERNEL_TOOL), tmp_path / "我的 home"
    with Harness(plugin, home=home, settings={"once": 1}) as first:
        caller(first)("settings.registerDef", definition={"key": "k"})
        caller(first)("settings.set", key="kept", value=[1])
        with pytest.raises(HmapError, match="another runtime"):
            Harness(home=home)
    with Harness(plugin, home=home) as second:
        caller(second)("settings.registerDef", definition={"key": "k"})
        assert caller(second)("settings.list") == {"keys": ["k", "kept"]}
    assert (home / "runtime.db").stat().st_mode & 0o777 == 0o600
    with sqlite3.connect(home / "runtime.db") as database:
        database.execute("PRAGMA user_version = 2")
    database.close()
    with pytest.raises(HmapError, match="format 2"):
        Harness(plugin, home=home)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_config_as_people_save_it(tmp_path, encoding):
    (tmp_path / "config.json").write_text('{\r\n"bot_name": "小青", "ai": null}', encoding=encoding)
    with Harness(home=tmp_path) as harness:
        assert harness.runtime.settings.config.bot_name == "小青"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"bot_name": "小青"}'.encode("gbk"), "config.json:1: the text is not UTF-8"),
        (b'{\n"a": 1,\n}', "trailing comma"),
        (b'{"session_timeout": -1}', r"\$.session_timeout"),
        (b'{"ai": {"models": {"m": {"provider": "p", "model": "x"}}}}', "no provider 'p'"),
        (b'{"timezone": "Mars/Base"}', "timezone"),
        (b'{"version": 2}', "format 2"),
    ],
)
def test_a_broken_config_names_the_cause(tmp_path, content, message):
    (tmp_path / "config.json").write_bytes(content)
    with pytest.raises(HmapError, match=message):
        Harness(home=tmp_path)


def test_plugins_start_after_those_they_require_and_cycles_are_named():
    waves, refused = in_waves(
        {"a": {"b": ""}, "b": {}, "x": {"y": ""}, "y": {"x": ""}, "z": {"x": ""}}
    )
    assert waves == [["b", "z"], ["a"]]
    assert refused == dict.fromkeys("xy", "plugins require each other: x -> y -> x")
