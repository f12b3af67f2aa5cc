"""Events and outgoing messages of any shape."""

from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from hmapdev.bot.config import BotConfig
from hmapdev.bot.messages import events
from hmapdev.bot.messages.addressing import wording_of
from hmapdev.bot.messages.outgoing import Outgoing
from hmapdev.bot.outbound import forms
from homeagent.onebot.messages import segment, text
from homeagent.wire import extensions as x
from tests.napcat import message
from tests.qq_account import GROUP, Account

quick = settings(max_examples=150, derandomize=True, deadline=None, database=None)
scalars = st.none() | st.booleans() | st.integers() | st.sampled_from(["", "7", "at", "notice"])
values = st.recursive(
    scalars,
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["type", "data", "text", "role", "user_id"]), inner)
    ),
    max_leaves=5,
)
KEYS = [*message("hi", group=5), "platform", "dedupe_key", "plain_text"]


@quick
@given(st.dictionaries(st.sampled_from(KEYS), values, max_size=3))
def test_an_event_is_read_or_refused(changes):
    with suppress(events.BadEventError):
        event = events.read(message("hi", group=5) | changes, any_ids=True)
        if isinstance(event, events.MessageEvent):
            assert isinstance(wording_of(event, BotConfig()).clean_text, str)


def node(content):
    return segment("node", content=content)


texts = st.integers(1, 4000).map(lambda length: text("字" * length))
nodes = st.lists(texts | st.lists(texts, min_size=1, max_size=2).map(node), min_size=1).map(node)


def length_of(segments):
    return sum(
        length_of(each["data"]["content"]) if each["type"] == "node" else len(each["data"]["text"])
        for each in segments
    )


@quick
@given(st.lists(texts | nodes, min_size=1, max_size=4))
def test_napcat_takes_any_mix_of_text_and_nodes_and_loses_none(segments):
    account = Account()
    for action in forms.actions_for(Outgoing.of(x.message_to(None, GROUP, segments), {})):
        assert account.answer_frame(action)["status"] == "ok"
    assert sum(length_of(each.segments) for each in account.delivered) == length_of(segments)
