import asyncio

import pytest

from hmapdev.runtime.agent import conversation, turn
from hmapdev.runtime.process import link
from hmapdev.testing import CallError
from hmapdev.workbench.model import ScriptedModel
from homeagent.wire.stage import STAGES
from tests.loopback import free_port
from tests.plugins import KERNEL_TOOL, project
from tests.support import EXAMPLES


def results(model):
    return [m["content"] for m in model.requests[-1]["messages"] if m["role"] == "tool"]


def test_a_turn_runs_the_seven_stages_and_replies_to_nobody(start_plugin):
    probe = start_plugin(EXAMPLES / "probe")
    probe.model.call_tool("probe_echo", text="hi")
    probe.model.call_tool("output_send__probe_help")
    probe.model.call_tool("plugin_status", name="nobody")
    probe.model.reply("done")
    assert probe.turn("hello") == "done!"
    stages = [entry.text for entry in probe.journal if entry.kind == "stage"]
    assert list(dict.fromkeys(stages)) == list(STAGES)
    assert results(probe.model)[:2] == ["blocked", "blocked"]
    assert probe.outputs == []


CHANNEL = """
@plugin.output(kinds=["text", "image"], description="A room.")
async def send(output):
    if output.payload == "slow":
        await asyncio.Event().wait()
    if output.payload == "boom":
        raise PluginError("no such room")
    return {"status": "queued"} if output.payload == "later" else None
@plugin.stage("before_output")
async def censor(context):
    if context.final_text == "rude":
        context.response = "censored"
"""


def test_a_send_is_sent_an_error_or_unconfirmed(tmp_path, start_plugin):
    plugin = start_plugin(project(tmp_path, "p", CHANNEL))
    statuses = {
        "hi": "sent",
        "later": "unconfirmed",
        "boom": "error",
        "rude": "error",
    }
    assert {
        text: plugin.call("output_send__p", payload=text)["status"] for text in statuses
    } == statuses
    assert [output["payload"] for output in plugin.outputs] == ["hi", "later", "boom"]
    assert "Takes: text, image" in plugin.call("output_send__p_help")["content"]


def test_a_send_that_times_out_is_unconfirmed(tmp_path, start_plugin):
    config = {"plugin_execution": {"timeout_seconds": 0.1}}
    plugin = start_plugin(project(tmp_path, "p", CHANNEL), config=config)
    assert plugin.call("output_send__p", payload="slow")["status"] == "unconfirmed"
    assert [output["payload"] for output in plugin.outputs] == ["slow"]


def test_stages_can_answer_rewrite_and_deny(tmp_path, start_plugin):
    code = """
        plugin.tool(name="t")(lambda word: word)
        @plugin.stage("on_input")
        def shortcut(context):
            if context.raw_message == "ping":
                context.response = "pong"
        @plugin.stage("before_toolcall", own_tools=True)
        def guard(context):
            context.tool_calls[0]["arguments"]["word"] += "+before"
        @plugin.stage("after_toolcall")
        def rewrite(context):
            if context.tool_results[0]["success"]:
                context.tool_results[0]["result"]["content"] += "+after"
    """
    plugin = start_plugin(project(tmp_path, "p", code))
    assert (plugin.turn("ping"), plugin.turn("anyone?")) == ("pong", None)
    plugin.model.call_tool("p_t", word="w")
    plugin.model.call_tool("p_t")
    plugin.model.call_tool("nothing")
    plugin.model.reply("done")
    plugin.turn("go")
    first, second, third = results(plugin.model)
    assert (first, third) == ("w+before+after", "There is no tool nothing.")
    assert second == "Denied, because a guard of p failed."


def test_interrupts_go_first_and_then_priority(tmp_path, start_plugin):
    code = """
        @plugin.on_start
        async def fill():
            await plugin.inject("plain")
            await plugin.inject("plain too", priority="L3")
            for level in ("", "L1", "L4", "L2", "L3"):
                await plugin.kernel.call("io.injectInterrupt", text=level or "none", priority=level)
    """
    plugin = start_plugin(project(tmp_path, "p", code))
    plugin.settle()
    order = [entry.data["raw_message"] for entry in plugin.journal if entry.text == "on_input"]
    assert order == ["L4", "L3", "L2", "none", "L1", "plain", "plain too"]
    assert plugin.logs == "the priority L3 does nothing: L1 to L3 order interrupts"


def test_asking_media_cleaners_and_pruning(tmp_path, start_plugin):
    code = """
        image = {"type": "image_url", "image_url": {"url": "data:,"}}
        plugin.input(cleaner=lambda text: text.replace("zebra", ""), context_policy="prune")
        @plugin.tool
        async def ask(text: str, no_memory: bool = False):
            return await plugin.ask(text, blocks=[image], no_memory=no_memory)
        @plugin.tool
        async def look():
            await plugin.set_tool_blocks(image)
    """
    plugin = start_plugin(project(tmp_path, "p", code))
    with pytest.raises(CallError, match="no model is configured"):
        plugin.call("p_ask", text="walrus", no_memory=True)
    plugin.model.call_tool("p_look")
    plugin.model.reply("seen")
    assert plugin.call("p_ask", text="zebra giraffe") == {"content": "seen"}
    assert plugin.model.requests[-1]["messages"][-1]["content"][0]["type"] == "image_url"
    memory = plugin.runtime.agent.texts.memory
    found = plugin.do(lambda: [memory.search(word, 5) for word in ("walrus", "zebra", "giraffe")])
    assert [[event["content"] for event, _ in hits] for hits in found] == [
        [],
        [],
        ["zebra giraffe"],
    ]
    plugin.model.reply("again")
    plugin.turn("next")
    assert "zebra" not in str(plugin.model.requests[-1])


def test_steps_and_history_are_bounded(start_plugin, tmp_path):
    plugin = start_plugin(project(tmp_path, "p", ""))
    for _ in range(turn.MAX_STEPS):
        plugin.model.call_tool("plugin_list")
    with pytest.raises(CallError, match="after 16 steps"):
        plugin.turn("loop")
    for n in range(conversation.MAX_TURNS_KEPT + 3):
        plugin.model.reply("ok")
        plugin.turn(str(n))
    assert len(plugin.model.requests[-1]["messages"]) == 2 * conversation.MAX_TURNS_KEPT + 2


@pytest.fixture
def routed(tmp_path, start_plugin):
    model = ScriptedModel()
    providers = {
        "up": {"api_base": model.url},
        "down": {"api_base": f"http://127.0.0.1:{free_port()}"},
    }
    models = {
        "dead": {"provider": "down", "model": "d"},
        "text": {"provider": "up", "model": "t", "request_defaults": {"seed": 1, "temperature": 1}},
        "eyes": {"provider": "up", "model": "e", "modalities": ["text", "image"]},
    }
    route = {"models": list(models), "temperature": 0.5, "retry_interval_seconds": 0}
    config = {
        "ai": {"providers": providers, "models": models},
        "plugins": {"k": {"ai": {"routes": {"r": route}}}},
    }
    secrets = {"ai": {"providers": {"up": {"api_key": "sk-secret"}}}}
    plugin = start_plugin(project(tmp_path, "k", KERNEL_TOOL), config=config, secrets=secrets)

    def call(method="x.model.call", **params):
        params = {"route": "r", "body": {"messages": []}} | params
        return plugin.call("k_kernel", method=method, params=params)["result"]

    yield model, call
    model.close()


def test_a_route_retries_and_then_falls_back(routed):
    model, call = routed
    model.respond({}, 429)
    model.reply("")
    model.reply("at last")
    answer = call()
    assert (answer["profile"], answer["attempts"]) == ("eyes", 5)
    assert model.requests[0] == {
        "messages": [],
        "model": "t",
        "seed": 1,
        "temperature": 0.5,
        "stream": False,
    }
    assert model.headers[0]["authorization"] == "Bearer sk-secret"


def test_a_404_says_what_to_check(routed):
    model, call = routed
    for _ in range(2):
        model.respond({"error": "no route"}, 404)
    with pytest.raises(CallError, match=r"HTTP 404 .*no route.* api_base"):
        call(pinned_model="text")


def test_errors_that_retrying_cannot_fix_reach_the_plugin(routed):
    model, call = routed
    model.respond({"error": "bad key sk-secret"}, 401)
    with pytest.raises(
        CallError, match=r"\(authentication\): HTTP 401 Check .* secrets.json$"
    ) as info:
        call(pinned_model="text")
    assert "bad key" not in str(info.value)
    with pytest.raises(CallError, match=r"plugins\.k\.ai\.routes\.other"):
        call(route="other")
    with pytest.raises(CallError, match="transport"):
        call(overrides={"fallback_on": ["timeout"]})
    assert len(model.requests) == 1


def test_modalities_and_sources_choose_the_model(routed):
    model, call = routed
    model.reply("a cat")
    assert call(modalities=["image"])["model"] == "e"
    call("llm.setSource", name="text")
    assert call("llm.currentSource") == {"source": "text"}
    model.reply("hi")
    assert call(route="missing", or_default=True)["model"] == "t"


@pytest.mark.parametrize("asks", [False, True])
def test_what_a_plugin_injects_as_it_starts_waits_for_its_tools(tmp_path, start_plugin, asks):
    code = f"""
        @plugin.tool
        def hello(): pass
        @plugin.on_start
        async def backlog():
            await plugin.inject("missed")
            if {asks}:
                await plugin.ask("and this")
            await plugin.kernel.call("plugin.listLoaded")  # By now the agent has had its chance.
    """
    host = start_plugin(project(tmp_path, "other", ""))
    host.model.reply("one")
    host.model.reply("two")
    host.install(project(tmp_path, "early", code))
    host.settle()
    assert len(host.model.requests) == 1 + asks
    assert asks or "early_hello" in str(host.model.requests[0]["tools"])


def test_a_tools_picture_reaches_only_the_call_that_it_belongs_to(tmp_path, start_plugin):
    code = """
        both = asyncio.Semaphore(0)
        @plugin.tool
        async def look(url: str):
            await plugin.set_tool_blocks({"type": "image_url", "image_url": {"url": url}})
            both.release() if url == "data:,b" else await both.acquire()
    """
    plugin = start_plugin(project(tmp_path, "p", code))

    async def look(url):
        link.shown.set(media := [])
        await plugin.runtime.call("p_look", {"url": url})
        return [block["image_url"]["url"] for block in media]

    async def at_once():
        return await asyncio.gather(look("data:,a"), look("data:,b"))

    assert plugin.run(at_once()) == [["data:,a"], ["data:,b"]]
