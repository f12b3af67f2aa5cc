import json
import re
import signal
import subprocess
import threading
from contextlib import closing

import httpx
import pytest

from hmapdev.runtime.logs import files, spool
from hmapdev.runtime.logs.files import LogLine, append
from hmapdev.runtime.logs.search import LogReader, Search
from hmapdev.runtime.logs.spool import Spool
from tests.plugins import Service, project
from tests.support import HMAPDEV, PATIENCE, eventually, hmapdev, write_tree

TALKER = """
    import logging
    @plugin.tool
    def say(text: str, times: int = 1):
        for _ in range(times):
            logging.warning(text)
"""


def write(folder, plugin, *numbers):
    append(folder, [LogLine(1e9 + number, "info", plugin, f"行 {number}") for number in numbers])


def numbers(lines):
    return [int(line.text.split()[1]) for line in lines]


def test_files_are_bounded_and_a_follower_misses_no_line(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_FILE_SIZE", 1000)
    write(tmp_path, "quiet", 0)
    with closing(LogReader(tmp_path, Search())) as follower:
        seen = follower.last(10)
        for number in range(1, 60, 2):
            write(tmp_path, "loud", number, number + 1)
            seen += follower.new()
    assert numbers(seen) == list(range(61))
    assert sum(path.stat().st_size for path in tmp_path.rglob("loud*")) < 3000
    for plugin, count, expected in [("quiet", 5, [0]), (None, 11, range(50, 61)), (None, 0, [])]:
        with closing(LogReader(tmp_path, Search(plugin))) as reader:
            assert numbers(reader.last(count)) == list(expected)


def test_a_line_that_a_crash_cut_short_spoils_no_other(tmp_path):
    write(tmp_path, "", 1)
    with (tmp_path / "runtime.log").open("ab") as file:
        file.write(b'[]\n{"format": 1, "ti')
    write(tmp_path, "", 2)
    with closing(LogReader(tmp_path, Search())) as reader:
        assert numbers(reader.last(9)) == [1, 2]


def test_a_spool_counts_what_a_stuck_writer_missed(monkeypatch):
    monkeypatch.setattr(spool, "MAX_WAITING_BYTES", 10_000)
    written, freed = [], threading.Event()

    def write_slowly(batch):
        written.extend(batch)
        freed.wait()

    with closing(Spool(write_slowly, lambda count: -count)) as queue:
        queue.put(0, 1)
        eventually(lambda: written)
        for number in range(1, 6):
            queue.put(number, 5000)
        freed.set()
    assert written == [0, 1, 2, -3]


def test_a_runtime_whose_stderr_is_never_read_serves_and_stops(tmp_path):
    home = tmp_path / "home"
    command = [HMAPDEV, "run", project(tmp_path, "a", TALKER), "--home", home, "--no-auth"]
    with subprocess.Popen([*command, "--manage", "127.0.0.1:0"], stderr=subprocess.PIPE) as run:
        try:
            log = home / "logs/runtime.log"
            eventually(lambda: log.exists() and '"ready"' in log.read_text())
            url = f"{(home / '.address').read_text()}/tools/a_say"
            for _ in range(3):
                arguments = {"text": "x" * 400, "times": 300}
                httpx.post(
                    url, json=arguments, trust_env=False, timeout=PATIENCE
                ).raise_for_status()
            run.terminate()
            assert run.wait(PATIENCE) == 0
        finally:
            run.kill()


def follow(*args):
    command = [HMAPDEV, "plugins", "logs", "a", "-f", *map(str, args)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8")


def test_logs_of_a_running_and_a_stopped_home(tmp_path):
    secrets = {"plugins": {"a": {"key": "s3cr3t/+key="}}}
    home = write_tree(tmp_path / "home", {"secrets.json": json.dumps(secrets)})
    with Service(home, project(tmp_path, "a", TALKER), project(tmp_path, "b", TALKER)) as service:
        with follow("--home", home) as near, follow("--home", home, "--to", service.url) as far:
            for follower in (near, far):
                assert "[a] started" in follower.stdout.readline()
            service.call("b_say", text="from b")
            service.call("a_say", text="?key=s3cr3t%2F%2Bkey%3D 你好\x1b[2J")
            for follower in (near, far):
                line = follower.stdout.readline()
                assert re.match(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3} WARNING \[a\] ", line)
                assert line.endswith("?key=******** 你好\\u001b[2J\n")
                follower.send_signal(signal.SIGINT)
                assert follower.wait() == 0
        (record,) = map(json.loads, service.api.get("/logs?plugin=b&lines=1").iter_lines())
        assert (record["level"], record["plugin"]) == ("warning", "b")
        for query, status in [("plugin=../../secrets", 404), ("plugin=c", 404), ("lines=-1", 400)]:
            assert service.api.get(f"/logs?{query}").status_code == status
        for where in ([], ["--to", service.url]):
            search = ["plugins", "logs", "--home", home, *where, "--search"]
            assert hmapdev(*search, "FROM B").stdout.endswith(" WARNING [b] from b\n")
            assert hmapdev(*search, "from b", "--level", "error").stdout == ""
    shown = hmapdev("plugins", "logs", "--home", home).stdout
    assert shown.index("INFO    ready") < shown.index("from b") < shown.index("你好")


@pytest.mark.parametrize(
    ("folder", "problem"), [("nowhere", "not a runtime's"), (".", "no plugin")]
)
def test_a_wrong_home_or_name(tmp_path, folder, problem):
    (tmp_path / "plugins").mkdir()
    assert problem in hmapdev("plugins", "logs", "x", "--home", tmp_path / folder, status=1).stderr
