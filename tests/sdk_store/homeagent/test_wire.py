import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from homeagent.onebot import messages
from homeagent.wire import WireError, frames, ring, stage
from homeagent.wire.region import Layout

seeded = settings(derandomize=True, max_examples=100, deadline=None, database=None)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3)
    ),
    max_leaves=6,
)


@seeded
@given(st.lists(values, max_size=5), st.integers(1, 40))
def test_frames_survive_any_chunking(results, size):
    sent = [{"id": n + 1, "result": value} for n, value in enumerate(results)]
    stream, reader = b"".join(map(frames.encode, sent)), frames.FrameReader()
    chunks = [stream[at : at + size] for at in range(0, len(stream), size)]
    assert [frame for chunk in chunks for frame in reader.feed(chunk)] == sent


@seeded
@given(st.binary() | values.map(frames.dumps) | st.just(b"[" * 100_000))
def test_anything_else_comes_out_as_noise(data):
    assert list(frames.FrameReader().feed(data + b"\n")) == data.split(b"\n")


def test_a_line_is_refused_as_soon_as_it_is_too_long():
    reader = frames.FrameReader()
    assert not list(reader.feed(b"x" * (frames.MAX_FRAME - 1)))
    with pytest.raises(WireError):
        list(reader.feed(b"x"))


def test_what_the_kernel_cannot_decode_is_never_written():
    with pytest.raises(ValueError, match="not JSON compliant"):
        frames.dumps(float("nan"))
    assert json.loads(frames.dumps("a\udc80")) == "a?"


def test_another_layout_is_refused():
    memory = bytearray(64)
    Layout.plan(256, 256, 256).write(memory)
    assert Layout.read(memory).arena_offset == 576
    memory[4] = 2
    with pytest.raises(WireError, match="version 2"):
        Layout.read(memory)


def segment(size=4096):
    memory = bytearray(size + 64)
    made = stage.StageSegment(memory, 64, size)
    made.reset()
    return made, memory


changes = st.dictionaries(
    st.sampled_from(stage.TEXT_FIELDS), st.text(max_size=9)
) | st.dictionaries(st.sampled_from(stage.JSON_FIELDS), values)


@seeded
@given(st.lists(changes, max_size=4))
def test_stage_fields_read_back_as_last_written(writes):
    (fields, _), expected = segment(1 << 16), {"no_memory": False}
    for change in writes:
        fields.write(change)
        expected |= change
    assert fields.read() == expected
    assert fields.sequence == sum(map(bool, writes))


def test_a_stage_write_that_does_not_fit_changes_nothing():
    fields, memory = segment()
    before = bytes(memory)
    with pytest.raises(WireError, match="no room"):
        fields.write({"user_id": "u", "final_text": "x" * 4000})
    assert memory == before


@seeded
@given(st.lists(st.tuples(st.integers(64, 400), st.integers(0, 255)), max_size=8))
def test_a_damaged_stage_segment_is_read_or_refused(damage):
    fields, memory = segment()
    fields.write({"raw_message": "你好", "tool_calls": [{"id": "1"}]})
    for at, value in damage:
        memory[at] = value
    try:
        assert set(fields.read()) <= {*stage.FIELDS, "no_memory"}
    except WireError as error:
        message = str(error)
        assert "stage" in message


def event_ring(room):
    memory = bytearray(ring.PAYLOAD_START + room)
    return ring.RingWriter(memory, 0, len(memory)), ring.RingReader(memory, 0)


@seeded
@given(st.lists(st.lists(st.binary(min_size=1, max_size=40), min_size=1, max_size=9), max_size=9))
def test_a_reader_gets_each_event_whole_or_without_payload(bursts):
    writer, reader = event_ring(100)
    for burst in bursts:
        for payload in burst:
            writer.publish("system", payload)
        got = [payload for _, payload in reader.drain()]
        assert all(seen in (sent, b"") for sent, seen in zip(burst, got, strict=True))
        assert got[-1] == burst[-1]


def test_a_slow_reader_skips_what_was_overwritten():
    writer, reader = event_ring(1 << 20)
    for n in range(ring.CAPACITY + 10):
        writer.publish("stage", b"%d" % n)
    assert [int(payload) for _, payload in reader.drain()] == list(range(10, ring.CAPACITY + 10))


awkward = st.text("a你[],&=;#:CQ\n91amp", max_size=12)


@seeded
@given(st.lists(st.tuples(awkward.filter(bool), awkward), max_size=4))
def test_cq_strings_round_trip(pairs):
    segments = [s for t, v in pairs for s in (messages.text(t), messages.segment("image", file=v))]
    assert messages.parse_cq(messages.to_cq(segments)) == segments


def test_cq_values_split_at_the_first_equals_sign():
    assert messages.parse_cq("[CQ:image,url=http://h/?a=1&amp;b=2][CQ:broken") == [
        messages.segment("image", url="http://h/?a=1&b=2"),
        messages.text("[CQ:broken"),
    ]


@seeded
@given(
    st.lists(awkward.map(messages.text) | st.just(messages.segment("face", id="1"))),
    st.integers(1, 9),
)
def test_splitting_loses_nothing(segments, limit):
    chunks = messages.split(segments, limit)
    assert messages.to_cq(s for chunk in chunks for s in chunk) == messages.to_cq(segments)
    assert all(len(messages.plain_text(chunk)) <= limit for chunk in chunks)
