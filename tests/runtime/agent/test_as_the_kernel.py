"""What a plugin sees of a turn is what the kernel would show it."""

import copy
from dataclasses import replace

import pytest

from hmapdev.runtime.agent.conversation import Conversation, Input
from hmapdev.runtime.agent.outputs import Channel
from hmapdev.runtime.agent.turn import Turn
from hmapdev.runtime.process.registrations import Offer
from homeagent.wire.records import is_failure
from tests.plugins import bundle, project

WITNESS = """
events, sends = [], []
for kind in ("raw_input", "stage", "agent_llm_chain", "reasoning", "tool_call", "agent_output"):
    plugin.event(kind)(lambda event: events.append([event.type, event.payload]))
plugin.tool(name="seen")(lambda: {"events": events})
plugin.tool(name="fail")(lambda: {"error": "no"})
plugin.output(kinds=["text"])(lambda output: None)
@plugin.stage("pre_action")
def add(context):
    context.context_msgs += [{"role": "system", "content": "note", "name": "x"}, {"content": "?"}]
@plugin.stage("before_toolcall")
def deny(context):
    if context.tool_calls[0]["name"] == "plgreload":
        context.response = "not now"
"""


@pytest.fixture(scope="module")
def witness(tmp_path_factory):
    return bundle(tmp_path_factory.mktemp("w"), "w", WITNESS)


def stages(plugin, name):
    return [entry.data for entry in plugin.journal if (entry.kind, entry.text) == ("stage", name)]


def test_the_fields_and_events_of_a_turn(witness, start_plugin):
    plugin = start_plugin(witness)
    plugin.model.call_tool("w_fail")
    plugin.model.call_tool("plgreload")
    plugin.model.answer({"content": "done", "reasoning_content": "hm"})
    plugin.turn("hi", source="qq")

    [note] = stages(plugin, "on_input")[0]["context_msgs"]
    assert (note["role"], "qq" in note["content"]) == ("system", True)
    assert plugin.model.requests[0]["messages"][1:] == [
        {"role": "user", "content": "hi"},
        {"role": "system", "content": "note"},
    ]
    usage = {"prompt_tokens": 12, "completion_tokens": 5, "total_tokens": 17}
    assert stages(plugin, "post_action")[0]["token_usage"] == usage
    [after] = stages(plugin, "after_toolcall")
    assert after["tool_results"][0]["success"] is False
    assert stages(plugin, "before_output") == [
        {"final_text": "done", "output_channel": "qq", "phase": "before_output"}
    ]

    last = ["stage", {"phase": "after_output", "channel": "qq"}]
    plugin.wait_for(lambda: last in plugin.call("w_seen")["events"])
    events = plugin.call("w_seen")["events"]
    call = {"plugin": "w", "args": {}, "channel": "qq"}
    chain = {"content": "done", "reasoning": "hm", "tool_calls": None, "phase": "intermediate"}
    for expected in (
        ["raw_input", {"content": "hi", "source": "qq"}],
        ["stage", {"phase": "before_toolcall", "channel": "qq", "tool": "w_fail"}],
        ["tool_call", call | {"tool": "w_fail", "result": '{"error":"no"}', "status": "ok"}],
        [
            "tool_call",
            call | {"tool": "plgreload", "plugin": "", "result": "not now", "status": "denied"},
        ],
        [
            "agent_llm_chain",
            chain | {"turn": 2, "usage": {"prompt": 12, "completion": 5, "total": 17}},
        ],
        ["reasoning", {"content": "hm", "channel": "qq"}],
        ["agent_output", {"content": "done", "channel": "qq", "source": "qq"}],
    ):
        assert expected in events


def test_a_send_has_its_stages_and_must_fit_the_channel(witness, start_plugin):
    plugin = start_plugin(witness)
    assert plugin.call("output_send__w", payload="a", meta={"to": 1})["status"] == "sent"
    extra = {"output_meta": '{"to":1}', "output_type": "text"}
    assert [stages(plugin, name)[0]["extra"] for name in ("before_output", "after_output")] == [
        extra,
        extra,
    ]
    refused = plugin.call("output_send__w", payload="a", type="image")
    assert refused["content"] == "Not sent: the channel w takes only text"


def test_a_python_plugin_has_extra_keys_and_is_warned_once(tmp_path, start_plugin):
    code = """
    plugin.output()(lambda output: {"said": output.payload})
    @plugin.stage("on_input")
    def keep(context):
        context.extra["asked"] = context.raw_message
    @plugin.stage("before_output")
    def show(context):
        context.final_text += context.extra.get("output_meta") or context.extra["asked"]
    """
    plugin = start_plugin(project(tmp_path, "e", code))
    for question in ("a", "b"):
        plugin.model.reply("you said ")
        assert plugin.turn(question) == f"you said {question}"
    assert plugin.call("output_send__e", payload="to ", meta="you")["said"] == "to you"
    plugin.wait_for(lambda: "a change to context.extra" in plugin.logs)
    assert plugin.logs.count("a change to context.extra") == 1


@pytest.mark.parametrize("answer", [False, {"ok": False}, {"status": "failure"}, {"error": "no"}])
def test_a_send_that_says_it_failed_is_an_error(bare_runtime, answer):
    async def send(arguments):
        return answer

    bare_runtime.runtime.agent.toolbox.outputs.own["room"] = Channel(Offer("room", caps=1), send)
    assert bare_runtime.call("output_send__room", payload="a")["status"] == "error"


@pytest.mark.parametrize(
    ("result", "failed"),
    [
        ({"isError": True}, True),
        ({"error": "no"}, True),
        ({"error": {}}, True),
        ({"error": " "}, False),
        ({"error": None, "isError": "yes"}, False),
        ("error", False),
    ],
)
def test_which_results_are_failures(result, failed):
    assert is_failure(result) is failed


def test_the_caller_of_a_turn_can_change_requests_and_add_a_channel(bare_runtime):
    agent, sent = bare_runtime, []

    async def send(arguments):
        sent.append(arguments)

    async def ask(call, send_to_model):
        call = copy.deepcopy(call)
        call["body"]["messages"][0]["content"] += " Be brief."
        answer = await send_to_model(call)
        return answer | {"text": answer["text"].upper()}

    toolbox = agent.runtime.agent.toolbox
    toolbox.outputs.own["room"] = Channel(Offer("room", caps=1), send)
    conversation = Conversation("", toolbox.outputs.tools, remembers=False)
    agent.model.call_tool("output_send__room", payload="hi")
    agent.model.reply("done")
    this_turn = replace(conversation, instructions="You are 小青.", ask=ask)
    assert agent.run(Turn(agent.runtime.agent.context, this_turn, Input("go")).run()) == "DONE"
    assert agent.model.requests[0]["messages"][0]["content"] == "You are 小青. Be brief."
    assert sent == [{"payload": "hi", "type": "text"}]
    assert conversation.history.messages()[-1] == {"role": "assistant", "content": "DONE"}
