"""The SDK, in real processes."""

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from hmapdev.testing import CallError, Harness, StartError
from tests.plugins import project
from tests.pythons import python_3
from tests.support import EXAMPLES


@pytest.fixture(scope="module")
def probe(how_started):
    with Harness(EXAMPLES / "probe") as harness:
        yield harness


@pytest.mark.parametrize("size", [0, 70_000, 3 << 20])
def test_large_values_travel_both_ways(probe, size):
    text, before = "你" * size, len(probe.injections)
    assert probe.call("probe_echo", text=text) == {"content": text}
    probe.call("probe_inject", text=text)
    # Like the kernel, the runtime skips empty input.
    assert [given["text"] for given in probe.injections[before:]] == ([text] if text else [])
    probe.settle()
    assert not probe.runtime.supervisor.slot("probe").process.memory.live_blocks


def test_an_exception_is_an_error_and_a_traceback_in_the_authors_file(probe):
    with pytest.raises(CallError, match="RuntimeError: boom"):
        probe.call("probe_fail")
    probe.wait_for(lambda: f'File "{EXAMPLES}/probe/plugin.py", line' in probe.logs)


def test_own_tools_scope(probe):
    call = {"id": "1", "name": "t", "arguments": {}}
    assert (
        probe.stage("before_toolcall", tool_calls=[call | {"plugin": "probe"}])["response"]
        == "blocked"
    )
    assert "response" not in probe.stage("before_toolcall", tool_calls=[call | {"plugin": "x"}])


def test_events_keep_their_payloads_long_after_the_space_has_filled(probe):
    for n in range(12):
        text = f"{n}:" + "x" * (1 << 19)
        probe.publish("system", text=text)
        probe.wait_for(
            lambda text=text: any(i["text"] == f"event:{text}" for i in probe.injections)
        )


def test_output_of_any_kind_goes_to_stderr(tmp_path, start_plugin):
    code = """
        print("at import")
        @plugin.tool
        def noisy():
            print("python")
            os.write(1, b"descriptor\\n")
            os.system("echo child; cat")
            return "done"
    """
    plugin = start_plugin(project(tmp_path, "p", code))
    assert plugin.call("p_noisy") == {"content": "done"}
    plugin.wait_for(
        lambda: plugin.logs.split("\n") == ["at import", "python", "descriptor", "child"]
    )


def test_plain_functions_leave_the_loop_free(tmp_path, start_plugin):
    code = """
        import threading
        released = threading.Event()
        @plugin.tool
        def block():
            plugin.wait(plugin.inject("waiting"))
            return str(released.wait())
        @plugin.tool
        async def release():
            released.set()
    """
    plugin = start_plugin(project(tmp_path, "p", code))
    with ThreadPoolExecutor() as pool:
        blocked = pool.submit(plugin.call, "p_block")
        plugin.wait_for(lambda: plugin.injections)
        plugin.call("p_release")
        assert blocked.result() == {"content": "True"}


def test_a_stage_handler_that_raises_loses_only_its_own_changes(tmp_path, start_plugin):
    code = """
        @plugin.stage("post_action")
        def first(context):
            context.llm_text += "1"
        @plugin.stage("post_action")
        async def broken(context):
            context.llm_text += "2"
            context.tool_calls.clear()
            raise ValueError("oops")
        @plugin.stage("post_action")
        async def last(context):
            context.llm_text += "3"
    """
    plugin = start_plugin(project(tmp_path, "p", code))
    after = plugin.stage("post_action", llm_text="0", tool_calls=[{"name": "t"}])
    assert (after["llm_text"], after["tool_calls"]) == ("013", [{"name": "t"}])
    assert "ValueError: oops" in after["errors"][0]


def test_settings_are_converted_and_checked(tmp_path, start_plugin):
    code = """
        port = plugin.setting("port", 80, max=65535)
        others = [plugin.setting(*each) for each in [("on", False), ("ids", ["1"]), ("qq", "")]]
        pin = plugin.setting("pin", 0, secret=True)
        @plugin.tool
        async def read():
            await pin.get()
            return {s.key: await s.get() for s in [port, *others]}
    """
    plugin = start_plugin(project(tmp_path, "p", code))
    assert plugin.call("p_read") == {"port": 80, "on": False, "ids": ["1"], "qq": ""}
    for key, value in {"port": 82.0, "on": "Yes", "ids": "2，3, 4", "qq": 12345.0}.items():
        plugin.set(key, value)
    assert plugin.call("p_read") == {"port": 82, "on": True, "ids": ["2", "3", "4"], "qq": "12345"}
    plugin.set("port", 70000)
    with pytest.raises(CallError, match="port must be at most 65535, not 70000"):
        plugin.call("p_read")
    plugin.set("pin", "hunter2")
    with pytest.raises(CallError, match=r"pin must be a whole number$"):
        plugin.call("p_read")


def test_every_client_reaches_its_service(tmp_path, start_plugin):
    code = """
        @plugin.tool
        async def tour():
            people = dict(subject_type="person", object_type="person")
            await plugin.memory.commit(
                dict(subject="An", relation="knows", object="Bo", **people),
                dict(subject="An", relation="likes", object="tea"),
            )
            await plugin.documents.insert({"id": "d", "content": "green tea"})
            stored = await plugin.documents.insert_with_media({"id": "e"}, {"data": "aGk="})
            await plugin.documents.remove("e")
            await plugin.knowledge.add("k", "x" * 2_000_000)
            await plugin.knowledge.add("k", "black tea")
            await plugin.text_memory.append("user", "hello")
            await plugin.settings.set_core("a", 1)
            await plugin.settings.set("b", 2)
            await plugin.register_api("api")
            return [
                len((await plugin.memory.recall("An"))["relations"]),
                (await plugin.memory.introspect())["entity_count"],
                (await plugin.social.person("An"))["traits"],
                await plugin.social.trait("An", "hates"),
                await plugin.social.relations("Bo"),
                len(await plugin.social.network("An")),
                await plugin.social.persons(),
                await plugin.memory.merge("Bo", "Bob"),
                await plugin.memory.purge({"object": "tea"}, hard=True),
                [doc["id"] for doc in await plugin.documents.query("tea")],
                len(stored["media_digests"]),
                (await plugin.documents.stats())["doc_count"],
                await plugin.knowledge.search("tea"),
                await plugin.knowledge.names(),
                [await plugin.llm.sources(), await plugin.llm.current()],
                [await plugin.plugins.loaded(), await plugin.plugins.is_disabled("p")],
                [await plugin.settings.core_keys("a"), await plugin.settings.plugin_keys("p")],
                [await plugin.settings.get_plugin("p", "b"),
                 "p" in await plugin.settings.plugins()],
                (await plugin.settings.dump())["core.a"],
                (await plugin.data_dir()).is_dir(),
            ]
    """
    assert start_plugin(project(tmp_path, "p", code)).call("p_tour") == [
        *(2, 3, {"likes": "tea"}, None, [{"person": "An", "relation": "knows"}], 2, ["An", "Bo"]),
        *(1, 1, ["d"], 1, 1, [{"name": "k", "content": "black tea"}], ["k"], [[], ""]),
        *([["p"], False], [["core.a"], ["b"]], ["2", True], "1", True),
    ]


def test_stop_handlers_run_last_first_even_if_one_fails(tmp_path):
    code = """
        plugin.on_stop(lambda: print("first"))
        plugin.on_stop(lambda: 1 / 0)
        plugin.on_stop(lambda: print("last"))
    """
    with Harness(project(tmp_path, "p", code)) as plugin:
        pass
    assert [line for line in plugin.logs.split("\n") if line in ("first", "last")] == [
        "last",
        "first",
    ]


def test_a_failure_at_import_is_the_reason_given(tmp_path):
    with pytest.raises(StartError, match="NameError: name 'nothing'"):
        Harness(project(tmp_path, "p", "nothing"))


def test_bytecode_is_never_stale(tmp_path):
    for answer in "aba":
        code = f"plugin.tool(name='t')(lambda: '{answer}')"
        with Harness(project(tmp_path, "p", code)) as plugin:
            assert plugin.call("p_t") == {"content": answer}


def test_the_hosts_packages_are_out_of_sight(tmp_path, start_plugin, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", os.path.dirname(pytest.__path__[0]))
    code = """
        from importlib.util import find_spec
        plugin.tool(name="t")(lambda: str(find_spec("pytest")))
    """
    assert start_plugin(project(tmp_path, "p", code)).call("p_t") == {"content": "None"}


def test_the_oldest_supported_python(monkeypatch):
    monkeypatch.setenv("HOMEAGENT_PYTHON", python_3(10))
    with Harness(EXAMPLES / "probe") as plugin:
        assert plugin.call("probe_setting", value="v") == {"content": "v"}


def test_each_call_has_a_task_and_a_context_of_its_own(tmp_path, start_plugin):
    code = """
        import contextvars
        mark, waited = contextvars.ContextVar("mark", default="clean"), []
        @plugin.tool
        async def use(wait: bool, stain: bool):
            seen, task = mark.get(), asyncio.current_task()
            assert task and task not in waited
            if stain:
                mark.set("stained")
            if wait:
                waited.append(task)
                await asyncio.sleep(0)
            return seen
    """
    plugin = start_plugin(project(tmp_path, "p", code))
    for wait, stain in [(False, False), (False, True), (True, False), (True, True)] * 3:
        assert plugin.call("p_use", wait=wait, stain=stain) == {"content": "clean"}
