"""The bytes on the wire, written out, so that the two ends cannot drift together."""

import pytest

from homeagent.wire import WireError, frames, ring, stage
from homeagent.wire.handshake import MAIN, RELEASED, offered_wire
from homeagent.wire.references import TABLE_ROOM, HandleTable, references_of
from homeagent.wire.region import Layout

both_wires = pytest.mark.parametrize("wire", [RELEASED, MAIN], ids=lambda wire: wire.name)


def test_frames():
    assert frames.encode({"id": 1, "method": "m", "params": {"a": "青"}}) == (
        b'{"id":1,"method":"m","params":{"a":"\xe9\x9d\x92"}}\n'
    )
    assert frames.encode_answer(2, None) == b'{"id":2}\n'
    assert frames.encode(frames.failure(3, "")) == b'{"id":3,"error":"failed"}\n'


@pytest.mark.parametrize(("wire", "version"), [(RELEASED, "01000000"), (MAIN, "00000000")])
def test_the_regions_header(wire, version):
    header = bytes.fromhex(
        f"52534d55 {version} 0000000000000000 40070000 40000000 00010000"
        "40010000 00020000 40030000 00040000"
    )
    memory = bytearray(len(header))
    Layout.plan(stage_size=256, ring_size=512, arena_size=1024).write(memory, wire)
    assert memory == header
    assert Layout.read(bytearray(header), wire) == (0, 1856, 64, 256, 320, 512, 832, 1024)


@pytest.mark.parametrize(
    ("wire", "header", "flags"),
    [
        (RELEASED, "48534148 01000000 d8000000 28030000 03000000 40000000 0100000000000000", 208),
        (MAIN, "48534148 13000000 e0000000 20030000 03000000 40000000 0100000000000000", 216),
    ],
)
def test_a_stage_segment(wire, header, flags):
    memory = bytearray(1024)
    segment = stage.StageSegment(memory, 0, 1024, wire)
    segment.reset()
    segment.write({"user_id": "", "response": "no"})
    assert memory[:32] == bytes.fromhex(header)
    assert memory[72:80] == bytes.fromhex("01000000 00000000")
    assert memory[112:120] == bytes.fromhex("01000000 02000000")
    assert memory[flags : flags + 11] == b"\0\1\0\0\0\0\0\0\0no"
    segment.write({"no_memory": True})
    assert memory[flags] == 1


@both_wires
def test_each_stage_field_has_its_own_place(wire):
    texts = "raw_message user_id group_id llm_text reasoning_content final_text response phase"
    values = "context_msgs tool_calls tool_results memory token_usage errors media_blocks"
    names = f"{texts} {values} media_type input_source output_channel extra".split()
    for index, name in enumerate(names[: 19 if wire is MAIN else 18]):
        memory = bytearray(1024)
        segment = stage.StageSegment(memory, 0, 1024, wire)
        segment.reset()
        segment.write({name: "v"})
        length = "01" if index < 8 else "03"  # JSON has its quotes.
        assert memory[64 + 8 * index :][:8] == bytes.fromhex(f"01000000 {length}000000"), name


def test_the_event_ring():
    memory = bytearray(262_164 + 64)
    writer = ring.RingWriter(memory, 0, len(memory))
    kinds = "raw_input agent_output agent_llm_chain tool_call reasoning stage system"
    for kind in f"{kinds} reasoning_delta content_delta skill_detected".split():
        writer.publish(kind, b"{}")
    assert memory[:20] == bytes.fromhex("54564548 01000000 0a00000000000000 00200000")
    assert memory[52:72] == bytes.fromhex("0100000000000000 01000000 16000400 02000000")
    assert [memory[28 + 32 * slot] for slot in range(10)] == list(range(10))
    assert memory[262_164:][:4] == b"{}{}"


def test_a_reference_by_offset():
    memory = bytearray(b"....abcd....")
    arena = references_of(memory, Layout.plan(0, 0, 0), RELEASED)
    frame = {"offset": 4, "length": 8, "generation": 7}
    arena.write(frame, 2, b"XY")
    assert arena.read(frame, 4) == b"abXY"
    assert arena.part(frame, 2, 2, 1) == b'{"offset":6,"length":2,"generation":7,"flags":1}'


def arena_with_one_block():
    """The arena is at 64, its table of two entries at 96, and handle 1's data at 176."""
    memory = bytearray(256)
    memory[84:92] = bytes.fromhex("20000000 02000000")
    memory[128:152] = bytes.fromhex("b0000000 08000000 01000000 efbeadde 00000000 01000000")
    memory[168:184] = bytes.fromhex("efbeadde 00000000") + b"abcdefgh"
    return memory, references_of(memory, Layout.plan(0, 0, 192), MAIN)


def test_a_reference_by_handle_follows_a_block_that_moves():
    memory, arena = arena_with_one_block()
    frame = {"handle": 1, "inner_offset": 2, "length": 6}
    assert arena.read(frame, 3) == b"cde"
    memory[200:216], memory[168:184], memory[128] = memory[168:184], bytes(16), 208
    arena.write(frame, 4, b"XY")
    assert memory[208:216] == b"abcdefXY"
    assert arena.part(frame, 4, 2, 1) == b'{"handle":1,"inner_offset":6,"length":2,"flags":1}'


@pytest.mark.parametrize(
    ("damage", "ref"),
    [
        ({148: 0}, {"handle": 1}),
        ({168: 0}, {"handle": 1}),
        ({}, {"handle": 1, "inner_offset": 5}),
        ({}, {"handle": 2}),
        ({}, {}),
    ],
    ids=["freed", "check value", "past its end", "past the table", "never live"],
)
def test_a_bad_handle_is_not_written_through(damage, ref):
    memory, arena = arena_with_one_block()
    for offset, value in damage.items():
        memory[offset] = value
    before = bytes(memory)
    with pytest.raises(WireError, match="handle"):
        arena.write(ref, 0, b"1234")
    assert memory == before


def test_the_table_that_a_host_makes():
    memory = bytearray(TABLE_ROOM + 16)
    table = HandleTable.create(memory, 0)
    table.place(1, TABLE_ROOM + 8, 5)
    assert memory[20:28] == bytes.fromhex("40000000 00100000")
    assert memory[96:120] == bytes.fromhex("48000200 05000000 01000000 49000200 00000000 01000000")
    assert memory[TABLE_ROOM:][:4] == bytes.fromhex("49000200")
    table.clear(1)
    assert memory[116] == 0


def test_the_handshake_tells_the_wire():
    assert offered_wire({"protocol": 2, "shm_version": 1, "core_version": "1.4.0"}) is RELEASED
    assert offered_wire({"field_count": 19, "arena_version": 3, "core_version": "v1.4.0"}) is MAIN
    assert RELEASED.is_agreed({"protocol": 2})
    assert MAIN.is_agreed({"arena_version": 3, "sdk_version": "1.3.0"})
    assert not MAIN.is_agreed({"arena_version": 3, "sdk_version": "2.0.0"})
    assert not MAIN.is_agreed({"protocol": 2, "sdk_version": "1.3.0"})


@pytest.mark.parametrize(
    "offer",
    [
        {"protocol": 2, "shm_version": 2},
        {"field_count": 19},
        {"field_count": 20, "arena_version": 3},
        {"field_count": 19, "arena_version": 3, "core_version": "2.0.0"},
    ],
)
def test_any_other_form_is_refused_with_what_to_install(offer):
    with pytest.raises(WireError, match=r"Install HomeAgent 1\.2 or 1\.3, or a build of its main"):
        offered_wire({"core_version": "1.4.0"} | offer)
