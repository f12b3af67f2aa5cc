"""Kill the runtime, or the command, at any moment, while rows are being written."""

import itertools
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest

from hmapdev.runtime.backup.restoring import restore
from hmapdev.runtime.home.folder import Home
from hmapdev.runtime.home.snapshots import read_notes
from hmapdev.testing import Harness
from tests import mounts
from tests.plugins import Service
from tests.runtime.install.ledger import FAILS, MIGRATES, ledger, rows
from tests.support import HMAPDEV, eventually, hmapdev

ACTIONS = ("upgrade", "with data", "with data", "broken", "rollback", "backup")


def write(service, numbers, acknowledged):
    """Until the runtime is killed."""
    with suppress(httpx.TransportError):
        for number in numbers:
            if service.api.post("/tools/ledger_add", json={"first": number}).is_success:
                acknowledged.add(number)


def assert_holds(home, acknowledged):
    """In all three places: those of the plugin itself, or of what a restore has set aside."""
    found = [set(each) for each in rows(home)]
    for kept in home.glob("snapshots/ledger/*[0-9]"):
        if not read_notes(kept).is_set_aside:
            continue
        aside = rows(kept, ("data-copy", "folder", "private-copy/home"))
        for each, more in zip(found, aside, strict=True):
            each.update(more)
    assert [acknowledged - each for each in found] == [set()] * 3


def test_no_acknowledged_write_is_lost(tmp_path):
    chance, numbers, acknowledged = random.Random(5), itertools.count(), set()
    home, file, broken = tmp_path / "home", tmp_path / "b.tar.gz", ledger(tmp_path, "x", FAILS)
    releases = itertools.cycle([ledger(tmp_path, version) for version in "123"])
    backing_up = [HMAPDEV, "backup", file, "--home", home]

    def act(service, action):
        with suppress(httpx.TransportError):
            if action == "backup":
                before = set(acknowledged)
                if subprocess.run(backing_up, capture_output=True).returncode == 0:
                    backed_up.update(before)
            elif action in ("upgrade", "broken"):
                service.install(broken if action == "broken" else next(releases), overwrite="true")
            else:
                params = {"with_data": action == "with data"}
                service.api.post("/plugins/ledger/rollback", params=params)

    seconds, backed_up = {}, set()
    with Service(home, next(releases)) as service:
        for action in ACTIONS:  # Left to finish, which tells how long each takes.
            start = time.monotonic()
            act(service, action)
            seconds[action] = time.monotonic() - start
    for action in ACTIONS * 3:
        with Service(home) as service, ThreadPoolExecutor() as threads:
            try:
                assert service.api.get("/plugins/ledger").json()["state"] == "running", service.log
                assert_holds(home, acknowledged)
                before = len(acknowledged)
                work = [threads.submit(write, service, numbers, acknowledged)]
                eventually(lambda before=before: len(acknowledged) > before)
                work.append(threads.submit(act, service, action))
                time.sleep(chance.random() * 1.3 * seconds[action])
            finally:
                service.kill()
            for each in work:
                each.result()
    with Service(home):
        assert_holds(home, acknowledged)
    assert acknowledged
    restore(file, Home(tmp_path / "restored"))
    with Service(tmp_path / "restored"):
        assert_holds(tmp_path / "restored", backed_up)


DIES_AT_A_RENAME = """
import itertools, os, sys
from hmapdev.cli.main import main
count, fatal = itertools.count(), int(sys.argv.pop(1))
sys.addaudithook(lambda event, _: event == "os.rename" and next(count) == fatal and os._exit(9))
main()
"""


@pytest.mark.parametrize("volume", ["", "data", "plugins"])
def test_a_rollback_with_data_can_be_cut_short_at_every_step(tmp_path, request, volume):
    if volume and mounts.is_rerun_with_mounts(request):
        return
    (home := tmp_path / "home").mkdir()
    if volume:
        mounts.small_disk(home / volume)
    with Harness(ledger(tmp_path, "1"), home=home) as plugin:
        plugin.call("ledger_add", first=1)
        plugin.install(ledger(tmp_path, "2", MIGRATES))
        plugin.call("ledger_add", first=2)
    for step in itertools.count():
        command = [str(step), "plugins", "rollback", "ledger", "--with-data", "--home", home]
        status = subprocess.run([sys.executable, "-c", DIES_AT_A_RENAME, *command]).returncode
        with Harness(home=home) as plugin:
            version = plugin.runtime.supervisor.add("ledger").version()
            note = plugin.runtime.settings.get("ledger", "note").value
        assert (rows(home), bool(note)) == ([[int(version)]] * 3, version == "2")
        if version == "1":
            assert_holds(home, {1, 2})
        if status != 9:
            break
    assert (status, step > 10) == (0, True)


def test_a_killed_backup_or_restore_leaves_nothing_that_passes_for_whole(tmp_path):
    chance, home, file = random.Random(7), tmp_path / "home", tmp_path / "b.tar.gz"

    def killed(*arguments):
        """Once it has begun to write, and before it would end."""
        with subprocess.Popen([HMAPDEV, *arguments]) as command:
            while command.poll() is None and not (set(tmp_path.glob(".*.tmp")) - drafts):
                if (new / ".restoring").exists():
                    break
            time.sleep(chance.random() * 0.3)
            command.kill()

    with Service(home, ledger(tmp_path, "1")) as service:
        service.call("ledger_add", first=0, count=1000)
        (home / "data/ledger/large").write_bytes(chance.randbytes(8 << 20))
        hmapdev("backup", file, "--home", home)
        for number in range(3):
            new, drafts = tmp_path / f"new {number}", set(tmp_path.glob(".*.tmp"))
            killed("backup", file, "--home", home)
            service.call("ledger_add", first=0)
            drafts = set(tmp_path.glob(".*.tmp"))
            killed("restore", file, "--home", new)
            if (new / ".restoring").exists():
                restore(file, Home(new))
            assert min(map(len, rows(new))) >= 1000
            assert (new / "data/ledger/large").stat().st_size == 8 << 20
        hmapdev("backup", file, "--home", home)
    assert not list(tmp_path.glob(".*.tmp"))
