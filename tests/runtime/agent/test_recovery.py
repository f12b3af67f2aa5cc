"""A turn goes on after a refusal, a silence or a change of model."""

import json

import pytest

from hmapdev.runtime.agent.conversation import Input
from hmapdev.runtime.agent.prompt import WITHHELD
from hmapdev.runtime.services.usage import Spender
from hmapdev.testing import CallError
from tests.plugins import bundle
from tests.runtime.agent.test_providers import STREAM, call, delta, events

TOOLS = """
runs = []
@plugin.tool
def ping(word: str = "none"):
    runs.append(word)
    return word[::-1]
@plugin.tool
def count():
    return {"runs": runs}
"""
PICTURE = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    return bundle(tmp_path_factory.mktemp("p"), "p", TOOLS)


@pytest.fixture
def agent(tools, start_plugin):
    return start_plugin(tools)


def with_spare(agent, model="spare", **route):
    agent.model.requests.clear()
    route |= {"models": ["scripted", "spare"], "retry_interval_seconds": 0}
    spare = {"provider": "scripted", "model": model}
    agent.configure({"ai": {"models": {"spare": spare}, "routes": {"default": route}}})


def refuse(agent, word, words="内容不合规"):
    agent.model.filters.append(lambda request: words if word in json.dumps(request) else "")


def answered(agent, text, reply="ok"):
    """The messages of the request that was answered."""
    agent.model.reply(reply)
    assert agent.turn(text) == reply
    return json.dumps(agent.model.requests[-1]["messages"])


def asked(agent):
    return [request["model"] for request in agent.model.requests]


def show(agent, text):
    async def turn():
        return await agent.runtime.agent.submit(Input(text, blocks=[PICTURE]))

    return agent.run(turn())


def test_a_history_that_has_grown_too_long_is_shed(agent):
    agent.model.filters.append(lambda request: "no" * (len(request["messages"]) > 6))
    sizes = [len(json.loads(answered(agent, str(n)))) for n in range(7)]
    assert sizes == [2, 4, 6, 2, 4, 6, 2]
    assert len(agent.model.requests) == 9
    assert "answered without the history" in agent.logs


def test_a_disliked_result_is_withheld_and_its_tool_is_not_run_again(agent):
    answered(agent, "earlier")
    refuse(agent, "nosiop")
    # Some providers give every step's call the same id.
    for word in ("fine", "poison", "poison"):
        agent.model.answer({"tool_calls": [call(json.dumps({"word": word}))]})
    messages = json.loads(answered(agent, "go"))
    assert [each["content"] for each in messages if each["role"] == "tool"] == [
        "enif",
        WITHHELD,
        WITHHELD,
    ]
    assert agent.call("p_count") == {"runs": ["fine", "poison"]}
    agent.model.requests.clear()
    assert "earlier" in answered(agent, "next")
    assert len(agent.model.requests) == 1


def test_a_refused_input_costs_no_history_and_does_not_return_from_memory(agent):
    answered(agent, "earlier")
    refuse(agent, "poison")
    with pytest.raises(CallError, match="内容不合规"):
        agent.turn("zebra poison")
    assert "earlier" in answered(agent, "zebra")
    assert "without notes and recalled memory" in agent.logs


@pytest.mark.parametrize("status", [400, 403, 413, 422, 451])
def test_a_refusal_is_known_by_its_status(agent, status):
    answered(agent, "earlier")
    agent.model.respond("?", status)
    assert "earlier" not in answered(agent, "next")


@pytest.mark.parametrize("status", [200, 429, 500])
def test_what_may_be_an_outage_costs_the_history_only_if_nothing_else_helps(agent, status):
    answered(agent, "earlier")
    agent.configure({"ai": {"routes": {"default": {"max_retry": 0}}}})

    def fail(times):
        for _ in range(times):
            agent.model.respond({"error": "sensitive words"}, status)

    for requests in (1, 2):
        fail(requests)
        with pytest.raises(CallError, match="sensitive"):
            agent.turn("during")
    assert "earlier" in answered(agent, "after")
    fail(2)
    with pytest.raises(CallError, match="sensitive"):
        agent.turn("first")
    assert "earlier" not in answered(agent, "second")


def test_memory_that_is_refused_under_500_fails_no_turn(agent):
    answered(agent, "zebra one")
    for _ in range(2):
        agent.model.respond({"error": "sensitive words"}, 500)
    messages = answered(agent, "zebra two")
    assert "From memory" in str(agent.model.requests[-2])
    assert ("From memory" in messages, "zebra one" in messages) == (False, True)


def test_reset_empties_the_history_without_a_model_call(agent):
    answered(agent, "earlier")
    assert agent.turn("/reset") == "已清空对话记录"
    assert "earlier" not in answered(agent, "next")
    assert len(agent.model.requests) == 2


def test_a_spare_that_takes_no_pictures_gets_a_placeholder(agent):
    with_spare(agent)
    models = agent.runtime.agent.models
    agent.model.respond({}, 402)
    agent.model.reply("ok")
    assert (show(agent, "look"), models.takes_images) == ("ok", True)
    first, second = (request["messages"][-1]["content"] for request in agent.model.requests)
    assert (first[-1], second) == (PICTURE, "look\n[image not shown]")
    agent.configure({"ai": {"routes": {"default": {"models": ["spare"]}}}})
    assert not models.takes_images


def test_a_refused_picture_fails_no_turn(agent):
    answered(agent, "earlier")
    for _ in range(2):
        agent.model.respond({"error": "cannot decode"}, 500)
    for text in ("under 500", "under 400"):
        agent.model.reply("ok")
        assert show(agent, text) == "ok"
        messages = agent.model.requests[-1]["messages"]
        assert messages[-1]["content"] == f"{text}\n[image not shown]"
        assert messages[1]["content"] == "earlier"
        refuse(agent, "base64")


def test_a_model_that_thinks_too_long_is_then_asked_for_a_stream(slow_models, agent):
    agent.model.respond("\n" * 100)
    agent.model.respond(events(delta(content="so")), headers=STREAM)
    agent.configure({"ai": {"routes": {"default": {"timeout_seconds": 200, "max_retry": 1}}}})
    assert agent.turn("think") == "so"
    assert [request["stream"] for request in agent.model.requests] == [False, True]


def test_a_stream_may_last_longer_than_the_timeout(slow_models, agent):
    with_spare(agent, timeout_seconds=200)
    pieces = [events(delta(reasoning_content="hm"), end="")] * 25 + [events(delta(content="so"))]
    agent.model.respond("".join(pieces), headers=STREAM)
    assert (agent.turn("think"), asked(agent)) == ("so", ["scripted"])


@pytest.mark.parametrize(
    ("start", "filler", "route"),
    [
        ("", "\n", {"timeout_seconds": 200}),
        (events(delta(content="a"), end=""), ": keep-alive\n\n", {"timeout_seconds": 200}),
        ("", "\n", {"timeout_seconds": 600, "total_timeout_seconds": 400}),
    ],
)
def test_a_silent_model_leaves_the_spare_its_turn(slow_models, agent, start, filler, route):
    with_spare(agent, **route)
    agent.model.respond(start + filler * 100 + events(delta(content="late")), headers=STREAM)
    answered(agent, "hi")
    assert asked(agent) == ["scripted", "spare"]
    assert "(timeout): silent for" in agent.logs


def test_the_owner_can_rename_drop_and_override_what_a_plugin_gives(agent):
    settings = {
        "request_renames": {"max_tokens": "max_completion_tokens"},
        "request_overrides": {"temperature": None, "top_p": 1, "stream": False},
    }
    agent.model.reply("ok")
    route = {"temperature": 0.7, "max_tokens": 5}
    agent.configure({"ai": {"models": {"scripted": settings}, "routes": {"default": route}}})
    body = {"messages": [], "max_tokens": 9, "temperature": 0, "top_p": 0.1, "stream": True}
    agent.run(agent.runtime.agent.models.call("p", {"route": "default", "body": body}, Spender()))
    assert agent.model.requests == [
        {"model": "scripted", "messages": [], "stream": False}
        | {"max_completion_tokens": 9, "top_p": 1}
    ]


def test_upstream_is_not_stream(agent):
    agent.model.respond({"error": {"message": "bad request from upstream provider"}}, 400)
    with pytest.raises(CallError, match="upstream"):
        agent.turn("a")
    answered(agent, "b")
    assert [request["stream"] for request in agent.model.requests] == [False, False]


def test_gemini_takes_over_in_the_middle_of_a_turn(agent):
    with_spare(agent, "gemini-3-flash")
    own = {"google": {"thought_signature": "its own"}}
    agent.model.answer({"tool_calls": [call(id="a"), call(id="b")]})
    agent.model.respond({}, 402)
    agent.model.answer({"tool_calls": [call(id="c", extra_content=own)]})
    agent.model.respond({}, 402)
    messages = json.loads(answered(agent, "go"))
    calls = [each for message in messages for each in message.get("tool_calls", ())]
    stand_in = {"google": {"thought_signature": "skip_thought_signature_validator"}}
    assert [each.get("extra_content") for each in calls] == [stand_in, None, own]
    assert asked(agent).count("gemini-3-flash") == 3
    assert len(agent.call("p_count")["runs"]) == 3


@pytest.mark.parametrize(
    ("message", "is_refused", "words"),
    [
        (
            {"tool_calls": [call(extra_content={"google": {"thought_signature": "s"}})]},
            lambda sent: "extra_content" in sent["tool_calls"][0],
            "property 'extra_content' is unsupported",
        ),
        (
            {"tool_calls": [call()]},
            lambda sent: not sent.get("reasoning_content"),
            "The `reasoning_content` in the thinking mode must be passed back to the API.",
        ),
    ],
)
def test_other_spares_take_over_another_model_s_call(agent, message, is_refused, words):
    with_spare(agent)
    agent.model.filters.append(
        lambda request: words * (request["model"] == "spare" and is_refused(request["messages"][2]))
    )
    agent.model.answer(message)
    agent.model.respond({}, 402)
    assert "enon" in answered(agent, "go")
