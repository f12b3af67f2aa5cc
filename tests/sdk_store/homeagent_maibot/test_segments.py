from base64 import b64encode

from hypothesis import given, settings
from hypothesis import strategies as st

from homeagent.onebot.messages import segment, text
from homeagent_maibot.segments import from_onebot, to_onebot

words = st.text(min_size=1)
files = st.binary(min_size=1).map(lambda data: f"base64://{b64encode(data).decode()}")
simple = st.one_of(
    st.text().map(text),
    st.builds(segment, st.sampled_from(["image", "emoji", "record"]), file=files),
    st.builds(segment, st.just("at"), qq=words),
    st.builds(segment, st.sampled_from(["reply", "face", "file"]), id=words),
    st.builds(segment, st.just("custom"), type=st.just("command"), data=words),
)
contents = st.lists(simple, min_size=1, max_size=3)
nodes = st.builds(segment, st.just("node"), user_id=words, nickname=words, content=contents)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(simple) | st.lists(nodes, max_size=3))
def test_a_message_survives_the_trip_through_maibots_form(message):
    assert to_onebot(from_onebot(message)) == message
