import random
import subprocess
import sys
from contextlib import closing

import pytest

from hmapdev.runtime.logs import files
from hmapdev.runtime.logs.files import LogLine, append
from hmapdev.runtime.logs.journal import LEVELS, Journal
from hmapdev.runtime.logs.keeping import keeping_logs
from hmapdev.runtime.logs.search import LogReader, Search
from hmapdev.runtime.process.printed import Printed

CHAINED = """
import logging, traceback
from homeagent.logs import set_up_logging
set_up_logging()
logging.info("before")
for _ in range(2):
    try:
        try:
            {}["city"]
        except KeyError:
            raise ValueError("no forecast")
    except ValueError:
        REPORT
logging.info("after")
"""
GO_PANIC = """panic: runtime error: index out of range

goroutine 1 [running]:
main.(*Bot).answer(0x0)
\t/src/bot.go:12 +0x1d
main.main()
\t/src/main.go:5 +0x25"""


def found(folder, count=200, **search):
    with closing(LogReader(folder, Search(**search))) as reader:
        return reader.last(count)


def keep_printed(folder, output):
    with keeping_logs(journal := Journal(), folder):
        Printed("a", journal, lambda line: None).feed(output)


@pytest.mark.parametrize("report", ["logging.exception('it failed')", "traceback.print_exc()"])
def test_any_line_of_a_traceback_finds_all_of_it(tmp_path, report):
    script = [sys.executable, "-c", CHAINED.replace("REPORT", report)]
    keep_printed(tmp_path, subprocess.run(script, capture_output=True, check=True).stderr)
    before, first, second, after = found(tmp_path)
    assert (before.text, after.text, first.text) == ("before", "after", second.text)
    assert (first.level, first.plugin) == ("error", "a")
    assert first.text.startswith(("it failed\nTraceback", "Traceback"))
    assert first.text.endswith("\nValueError: no forecast")
    for search in ({"text": "keyerror: 'city'"}, {"text": 'File "<string>"'}, {"level": "error"}):
        assert found(tmp_path, **search) == [first, second]


def test_the_runtime_s_note_of_one_failure_does_not_take_the_next_traceback(tmp_path):
    texts = ["request 1: timed out", "ERROR Traceback (most recent call last):", "ERROR   File"]
    append(tmp_path, [LogLine(1e9, "error", "a", text) for text in texts])
    assert [entry.text.count("\n") for entry in found(tmp_path)] == [0, 1]


@pytest.mark.parametrize(("label", "level"), [("ERROR ", "error"), ("", "info")])
def test_an_exception_keeps_the_later_lines_of_its_message(tmp_path, label, level):
    start = ["Traceback (most recent call last):", '  File "a.py"', "ValueError: first"]
    rest = ["second", "", "third"]
    for time in (1e9, 1e9 + 0.1):
        append(tmp_path, [LogLine(time, "error", "a", label + text) for text in start])
        append(tmp_path, [LogLine(time, level, "a", label + text) for text in rest])
    append(tmp_path, [LogLine(1e9 + 0.2, level, "a", label + "news")])
    whole = "\n".join(start + rest)
    assert [entry.text for entry in found(tmp_path)] == [whole, whole, "news"]
    assert [entry.text for entry in found(tmp_path, text="third", level="error")] == [whole] * 2


def test_a_go_panic_is_one_error(tmp_path):
    keep_printed(tmp_path, f"fine\n{GO_PANIC}\n".encode())
    [panic] = found(tmp_path, text="bot.go")
    assert (panic.level, panic.text) == ("error", GO_PANIC)


def test_colours_hide_no_level_and_are_dropped_from_what_0_2_0_stored(tmp_path):
    (tmp_path / "plugins").mkdir()
    (tmp_path / "plugins/a.log.1").write_text(
        '{"format": 1, "time": "2020-01-05T09:12:03.114000+08:00", "level": "warning", '
        '"plugin": "a", "text": "WARNING \\u001b[31mlow\\u001b[0m on disk"}\n'
    )
    keep_printed(tmp_path, b"\x1b[1;31mERROR\x1b[0m low on disk\n")
    shown = [(entry.level, entry.text) for entry in found(tmp_path, text="low on disk")]
    assert shown == [("warning", "low on disk"), ("error", "low on disk")]


def test_a_search_gives_what_reading_every_line_would(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_SIZE", 15_000)
    chance, words = random.Random(1), ["KeyError", "天气", 'a "b"', "C:\\tmp", "École", "100%", "-"]
    lines = [
        LogLine(
            1e9 + n,
            chance.choice(LEVELS),
            chance.choice(["", "a", "b"]),
            " ".join(chance.sample(words, 2)),
        )
        for n in range(600)
    ]
    for start in range(0, len(lines), 20):
        append(tmp_path, lines[start : start + 20])
    assert (tmp_path / "plugins/a.log.1").exists()
    for _ in range(100):
        plugin, count = chance.choice([None, "", "a"]), chance.choice([1, 30, 1000])
        text, lowest = chance.choice([*words, "", "absent"]), chance.randrange(len(LEVELS))
        since, until = 1e9 + chance.randrange(300), 1e9 + chance.randrange(200, 700)
        expected = [
            line
            for line in lines
            if plugin in (None, line.plugin) and text in line.text and since <= line.time <= until
            if line.level in LEVELS[lowest:]
        ]
        search = {"plugin": plugin, "text": text.upper(), "level": LEVELS[lowest]}
        assert found(tmp_path, count, since=since, until=until, **search) == expected[-count:]
