import gzip
import io
import itertools
import json
import os
import random
import shutil
import sqlite3
import subprocess
import tarfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.server import BaseHTTPRequestHandler

import pytest

from hmapdev.base.errors import HmapError
from hmapdev.base.files import locked
from hmapdev.runtime.backup import archive
from hmapdev.runtime.backup.restoring import restore
from hmapdev.runtime.home import trees
from hmapdev.runtime.home.folder import Home
from hmapdev.testing import Harness
from tests.plugins import Service
from tests.released.stored import unpacked
from tests.runtime.install.ledger import MIGRATES, counts, ledger, rows
from tests.runtime.install.test_odd_folders import nest
from tests.support import eventually, hmapdev, write_tree

# A daemon of the plugin's, which no held call keeps from writing. It moves a row back and forth.
SHUFFLES = """\
    import subprocess
    subprocess.Popen([sys.executable, "-c", SHUFFLE, await plugin.data_dir()], start_new_session=1)
SHUFFLE = '''
import sqlite3, sys, itertools
database = sqlite3.connect(sys.argv[1] + "/busy.db")
database.executescript("PRAGMA synchronous = OFF; CREATE TABLE IF NOT EXISTS t (n, filling)")
database.executemany("INSERT INTO t VALUES (0, randomblob(4000))", [()] * 500)
database.commit()
for n in itertools.count():
    with database:
        database.execute("UPDATE t SET n = ?", [n])
'''
"""


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    return ledger(tmp_path_factory.mktemp("ledger"), "1")


@pytest.fixture(scope="module")
def backup(tmp_path_factory, first):
    """Of a stopped home."""
    root = tmp_path_factory.mktemp("backup")
    with Harness(first, home=root / "home") as plugin:
        plugin.call("ledger_add", first=0, count=1000)
        plugin.install(ledger(root, "2", MIGRATES))
    hmapdev("backup", root / "home.tar.gz", "--home", root / "home")
    return root / "home.tar.gz"


@contextmanager
def writing(service):
    """Gives the rows that have been acknowledged."""
    done, acknowledged = threading.Event(), []

    def write():
        for number in itertools.takewhile(lambda _: not done.is_set(), itertools.count()):
            service.call("ledger_add", first=number)
            acknowledged.append(number)

    with ThreadPoolExecutor() as threads:
        writer = threads.submit(write)
        try:
            yield acknowledged
        finally:
            done.set()
            writer.result()


def test_a_running_home_is_backed_up_at_one_moment(tmp_path):
    home, file = tmp_path / "home", tmp_path / "备份 1.tar.gz"
    with Service(home, ledger(tmp_path, "1", SHUFFLES)) as service, writing(service) as written:
        pid = service.api.get("/plugins/ledger").json()["pid"]
        with closing(sqlite3.connect(home / "runtime.db")) as database:
            database.executescript("CREATE TABLE later (n); INSERT INTO later VALUES (7)")
        for number in range(4):
            before = len(written)
            hmapdev("backup", file, "--home", home)
            restore(file, Home(copy := tmp_path / f"新 {number}"))
            data, local, private = rows(copy)
            assert data == local == private == list(range(len(data)))
            assert len(data) >= before
            with closing(sqlite3.connect(copy / "data/ledger/busy.db")) as database:
                assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
                assert len(database.execute("SELECT DISTINCT n FROM t").fetchall()) == 1
        assert service.api.get("/plugins/ledger").json()["pid"] == pid
        assert "is using" in hmapdev("restore", file, "--home", home, status=1).stderr
    assert not list(home.glob(".work/**/backup"))
    assert file.stat().st_mode & 0o777 == (copy / "secrets.json").stat().st_mode & 0o777 == 0o600
    with closing(sqlite3.connect(copy / "runtime.db")) as database:
        assert database.execute("SELECT n FROM later").fetchall() == [(7,)]
    with Service(copy) as restored:
        assert restored.secrets == service.secrets
        restored.call("ledger_add", first=0)


def test_a_restored_home_still_rolls_back(backup, tmp_path):
    (tmp_path / "plugins").mkdir()  # As a volume is.
    hmapdev("restore", backup, "--home", tmp_path)
    with Service(tmp_path):
        hmapdev("plugins", "rollback", "ledger", "--with-data", "--home", tmp_path)
    assert counts(tmp_path) == [1000] * 3


def test_a_home_of_0_1_0_is_backed_up_as_it_is(tmp_path):
    hmapdev("backup", tmp_path / "b", "--home", unpacked("home", tmp_path))
    hmapdev("restore", tmp_path / "b", "--home", tmp_path / "new")
    with Service(tmp_path / "new") as service:
        assert service.call("keeper_kept")["folder"] == "in folder"


def test_links_holes_pipes_and_deep_folders(first, tmp_path):
    home, new, file = tmp_path / "home", tmp_path / "new", tmp_path / "b.tar.gz"
    disk = write_tree(tmp_path / "disk", {"file": "on another disk"})
    (home / "data").mkdir(parents=True)
    (home / "data/ledger").symlink_to(disk)
    (disk / "link").symlink_to(write_tree(tmp_path / "outside", {"secret": "s"}))
    (disk / os.fsdecode(b"\xb4\xca")).touch()
    os.mkfifo(disk / "pipe")
    with open(disk / "holes", "wb") as holes:
        holes.seek(1 << 39)
        holes.write(b"middle")
        holes.truncate(1 << 40)
    try:
        with Service(home, first):
            nest(disk, "d")
            nest(home / "private/ledger/home", "too long for a path")
            said = hmapdev("backup", file, "--home", home, status=1).stderr
        assert said.endswith("lacks what is nested deepest in private/ledger\n")
        hmapdev("restore", file, "--home", new)
        data = new / "data/ledger"
        assert (data / "file").read_text() == "on another disk"
        assert not data.is_symlink()
        assert (data / "link").readlink() == tmp_path / "outside"
        assert (data / ("d/" * 1500)).is_dir()
        assert (data / os.fsdecode(b"\xb4\xca")).exists()
        with open(data / "holes", "rb") as holes:
            holes.seek(1 << 39)
            assert (holes.read(7), holes.seek(0, os.SEEK_END)) == (b"middle\0", 1 << 40)
        assert file.stat().st_size < 1 << 20
    finally:
        for folder in (home, new, disk):
            trees.remove(folder)  # They are too deep for pytest.


def test_tar_reads_a_backup(backup):
    listing = subprocess.run(["tar", "-tzf", backup], capture_output=True, text=True, check=True)
    assert "data/ledger/rows.db" in listing.stdout.splitlines()


def test_plugins_that_do_not_fit_the_machine_are_named(backup, tmp_path):
    restore(backup, Home(home := tmp_path / "home"))
    listed = json.loads((path := home / "plugins/ledger/.hmap/files.json").read_bytes())
    shutil.copytree(home / "plugins/ledger", home / "plugins/fine", symlinks=True)
    path.write_text(json.dumps(listed | {"targets": ["plan9/mips"]}))
    hmapdev("backup", tmp_path / "b", "--home", home)
    said = hmapdev("restore", tmp_path / "b", "--home", tmp_path / "new", "--json")
    assert list(json.loads(said.stdout)["misfits"]) == ["ledger"]
    assert "ledger is built for plan9/mips" in said.stderr


def test_what_would_lose_files_is_refused(backup, tmp_path):
    home = write_tree(tmp_path / "home", {"data/mine": "kept"})
    assert "not empty" in hmapdev("restore", backup, "--home", home, status=1).stderr
    assert "not a runtime's" in hmapdev("backup", tmp_path / "b", "--home", home, status=1).stderr
    assert (home / "data/mine").read_text() == "kept"
    real = backup.with_name("home")
    assert "inside" in hmapdev("backup", real / "config.json", "--home", real, status=1).stderr
    said = hmapdev("backup", home / "data/mine", "--home", real, status=1).stderr
    assert ("is not a backup" in said, (home / "data/mine").read_text()) == (True, "kept")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can write in another's folder")
def test_root_does_not_restore_into_another_users_folder(backup, tmp_path):
    os.chown(tmp_path, 12345, -1)
    assert_refused(backup, tmp_path, match="sudo -u '#12345'")


def test_the_copy_goes_with_the_command_that_asked_for_it(tmp_path):
    with Service(tmp_path) as service:
        with locked(tmp_path / ".work"):
            service.api.post("/backup").raise_for_status()
            assert (tmp_path / ".work/backup").exists()
        eventually(lambda: not (tmp_path / ".work/backup").exists())
        eventually(lambda: not os.listdir(tmp_path / ".work/scratch"))


def test_a_runtime_of_0_2_0_is_asked_for_nothing_that_it_cannot_do(tmp_path, web_server):
    class Earlier(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            status = b'{"total": 0, "unhealthy": 0, "plugins": []}'
            self.wfile.write(status if self.path == "/status" else b"[]")

    with (home := Home(tmp_path / "home")).occupied():
        home.address_file.write_text(web_server(Earlier))
        for command in (["backup", tmp_path / "b"], ["plugins", "rollback", "p", "--with-data"]):
            assert "Restart the runtime" in hmapdev(*command, "--home", home.path, status=1).stderr
    assert not (tmp_path / "b").exists()


def test_a_restore_that_was_cut_short_is_not_run_and_can_be_repeated(backup, tmp_path):
    write_tree(tmp_path, {".restoring": "", "data/ledger/half": ""})
    with pytest.raises(HmapError, match="cut short"):
        Harness(home=tmp_path)
    restore(backup, Home(tmp_path))
    assert not (tmp_path / "data/ledger/half").exists()
    Harness(home=tmp_path).close()


def assert_refused(file, home, match="damaged"):
    with pytest.raises(HmapError, match=match):
        restore(file, Home(home))
    assert os.listdir(home) == []


def test_a_damaged_backup_is_refused(backup, tmp_path):
    chance, whole = random.Random(1), backup.read_bytes()
    # Cut between two of gzip's members, it is a whole gzip file of a tar that lacks its end.
    endless = gzip.compress(gzip.decompress(whole)[: -2 * tarfile.BLOCKSIZE])
    damaged = [b"", whole[:-1], gzip.compress(b"no tar"), endless]
    for _ in range(15):
        place = chance.randrange(10, len(whole))
        damaged += [whole[:place], whole[:place] + bytes([whole[place] ^ 255]) + whole[place + 1 :]]
    for data in damaged:
        (tmp_path / "b").write_bytes(data)
        assert_refused(tmp_path / "b", tmp_path / "home")


def test_a_large_backup_is_read_whole_by_restore_and_by_tar(tmp_path):
    Harness(home=(home := tmp_path / "home")).close()
    files = {f"data/p/{n}": random.Random(n).randbytes(700_001 * n) for n in range(4)}
    hmapdev("backup", tmp_path / "b", "--home", write_tree(home, files))
    restore(tmp_path / "b", Home(tmp_path / "ours"))
    (tmp_path / "tars").mkdir()
    subprocess.run(["tar", "xzf", tmp_path / "b"], cwd=tmp_path / "tars", check=True)
    for copy in ("ours", "tars"):
        assert {name: (tmp_path / copy / name).read_bytes() for name in files} == files


FOLDER, LINK = {"type": tarfile.DIRTYPE}, {"type": tarfile.SYMTYPE, "linkname": "OUTSIDE"}
DATA = [("data", FOLDER), ("data/p", FOLDER)]


@pytest.mark.parametrize(
    "members",
    [
        [("../outside/file", {})],
        [("OUTSIDE/file", {})],
        [*DATA, ("data/p/..", FOLDER)],
        [*DATA, ("data/p/link", LINK), ("data/p/link/file", {})],
        [*DATA, ("data/p/link", LINK), ("data/p/link", FOLDER)],
        [*DATA, ("data/p/link", LINK | {"linkname": "OUTSIDE/file"}), ("data/p/link", {})],
        [("data", FOLDER), ("data/p", LINK)],
        [("secrets.json", LINK)],
        [*DATA, ("data/p/hard", {"type": tarfile.LNKTYPE, "linkname": "OUTSIDE/secret"})],
        [*DATA, ("data/p/device", {"type": tarfile.CHRTYPE})],
        [("huge", {"type": tarfile.XHDTYPE, "size": 1 << 32})],
        [("late", {"pax_headers": {"mtime": "1e99"}})],
    ],
)
def test_a_hostile_backup_is_refused(tmp_path, members):
    outside = write_tree(tmp_path / "outside", {"secret": "s"})
    with tarfile.open(tmp_path / "b", "w:gz") as file:
        for name in (archive.LABEL, ".hmapdev-home"):
            (label := tarfile.TarInfo(name)).size = 13
            file.addfile(label, io.BytesIO(b'{"format": 1}'))
        for name, facts in members:
            member = tarfile.TarInfo(name.replace("OUTSIDE", str(outside)))
            for key, value in facts.items():
                setattr(member, key, value)
            member.linkname = member.linkname.replace("OUTSIDE", str(outside))
            file.fileobj.write(member.tobuf(tarfile.PAX_FORMAT))
    assert_refused(tmp_path / "b", tmp_path / "home")
    assert os.listdir(outside) == ["secret"]
