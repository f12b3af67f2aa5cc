import random

import pytest

from hmapdev.runtime.logs.journal import Journal
from hmapdev.runtime.process import pipes
from hmapdev.runtime.process.printed import BURST_LINES, LONGEST_LINE, Printed
from tests.plugins import project

NOISY = """
    import subprocess
    @plugin.tool
    def flood(): subprocess.Popen(["yes"])
    @plugin.tool
    async def ping(): pass
"""


@pytest.fixture
def entries():
    return []


@pytest.fixture
def printed(entries):
    journal = Journal()
    journal.watchers.append(entries.append)
    return Printed("a", journal, lambda line: None)


def test_lines_are_the_same_however_the_stream_is_cut(printed, entries):
    chance = random.Random(1)
    lines = ["".join(chance.choices("a 字", k=chance.randrange(9))) for _ in range(300)] + ["end"]
    stream = "\r\n".join(lines).encode()
    while stream:
        size = chance.randrange(1, 20)
        printed.feed(stream[:size])
        stream = stream[size:]
    printed.close()
    assert [entry.text for entry in entries] == lines


def test_levels(printed, entries):
    levels = {
        "plain": "info",
        "WARNING low on disk": "warning",
        "Traceback (most recent call last):": "error",
        '  File "plugin.py", line 1': "error",
        "ValueError: no": "error",
        "plain again": "info",
        "2027/01/01 10:00:00 DEBUG details": "debug",
    }
    printed.feed("\n".join([*levels, ""]).encode())
    assert {entry.text: entry.level for entry in entries} == levels


def test_a_flood_is_dropped_and_counted_but_its_last_line_is_kept(printed, entries):
    assert printed.feed(b"y\n" * 50_000 + b"last words\n")
    printed.close()
    assert len(entries) == BURST_LINES + 1
    assert f"dropped {50_001 - BURST_LINES:,} lines" in entries[-1].text
    assert printed.tail[-1] == "last words"


def test_an_endless_line_is_cut(printed, entries):
    for _ in range(100):
        printed.feed(b"x" * 65_536)
    printed.feed(b"\nnext\n")
    assert [entry.text for entry in entries] == ["x" * LONGEST_LINE, "next"]


def test_a_flood_is_left_unread_while_others_are_served(tmp_path, start_plugin, monkeypatch):
    monkeypatch.setattr(pipes, "_SHORTEST_REST", 600)
    add, floods = Printed.add, []
    monkeypatch.setattr(Printed, "add", lambda *given: floods.append(add(*given)) or floods[-1])
    both = start_plugin(project(tmp_path, "a", NOISY), project(tmp_path, "b", NOISY))
    both.call("a_flood")
    both.wait_for(lambda: any(floods))
    for _ in range(50):
        both.call("b_ping")
    assert sum(floods) == 1
