import hashlib
import json
import os
import random
import shutil
import subprocess
import sys
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hmapdev.base.errors import HmapError
from hmapdev.base.files import SETTLED_NS, locked
from hmapdev.bundle import blobs, rules
from hmapdev.bundle.entries import Entry
from hmapdev.bundle.filelist import Record
from hmapdev.bundle.unpack import unpack
from hmapdev.bundle.writer import Plan, Writer
from tests.bundle.helpers import contents, entries, modes, plugin, write_bundle
from tests.support import REPOSITORY, write_tree

NOISE = random.Random(0).randbytes(300_000)
PROSE = b"".join(b"line %d\n" % number for number in range(90_000))

parts = st.text("abcxyz019 _-小青é🙂", min_size=1, max_size=6)
names = st.builds(lambda *p: "/".join([*p[0], p[1] + ".f"]), st.lists(parts, max_size=3), parts)
data = st.binary(max_size=200) | st.builds(bytes.__mul__, st.binary(max_size=9), st.just(9000))


@settings(derandomize=True, deadline=None, max_examples=40, database=None)
@given(st.dictionaries(names, st.tuples(data, st.booleans()), max_size=8))
def test_any_tree_round_trips(tmp_path_factory, tree):
    folder = tmp_path_factory.mktemp("tree")
    files = [*entries(), *(Entry(name, *rest) for name, rest in tree.items())]
    path = Writer(folder).write(folder / "a.hmap", files).path
    read, read_modes = contents(path), modes(path)
    assert set(read) == {entry.name for entry in files} | {".hmap/files.json"}
    unpack(path, folder / "out")
    for name, content, executable in files:
        assert read[name] == content == (folder / "out" / name).read_bytes()
        assert read_modes[name] == (0o755 if executable else 0o644)


def test_reports_what_it_wrote_and_lists_the_files(tmp_path):
    record = Record(targets=("linux/arm64",), sdk_digest="abc")
    written = Writer(tmp_path).write(tmp_path / "dist/a.hmap", entries({"a": PROSE}), record)
    archive = written.path.read_bytes()
    assert written[1:] == (len(archive), hashlib.sha256(archive).hexdigest())
    listed = json.loads(contents(written.path)[".hmap/files.json"])
    assert listed["files"] == {
        name: hashlib.sha256(content).hexdigest() for name, content in plugin({"a": PROSE}).items()
    }
    assert (listed["format"], listed["targets"]) == (1, ["linux/arm64"])


@pytest.mark.skipif(not shutil.which("unzip"), reason="needs unzip")
@pytest.mark.parametrize("count", [3, 66_000])
def test_unzip_accepts_it_even_past_65535_files(tmp_path, count):
    files = {"小青/noise": NOISE, "prose": PROSE} | {f"d/{n}": b"" for n in range(count)}
    path = write_bundle(tmp_path / "a.hmap", files)
    subprocess.run(["unzip", "-tq", path], check=True, capture_output=True)
    totals = subprocess.run(["unzip", "-Zt", path], capture_output=True, text=True).stdout
    assert totals.startswith(f"{count + 5} files")


def test_compressed_content_is_stored_whatever_its_name(tmp_path):
    files = {"noise.txt": NOISE, "prose.png": PROSE, "mixed": NOISE + PROSE}
    with zipfile.ZipFile(write_bundle(tmp_path / "a.hmap", files)) as archive:
        assert [archive.getinfo(name).compress_type for name in files] == [0, 8, 8]


def test_bytes_do_not_depend_on_path_order_time_or_mode(tmp_path):
    files, digests = plugin({"b/c": PROSE, "a": b"1"}), set()
    for index, folder in enumerate([tmp_path / "one", tmp_path / "另 一个"]):
        write_tree(folder, files)
        (folder / "a").chmod(0o600 + index * 0o64)
        os.utime(folder / "a", (index, index))
        listing = [Entry(name, folder / name) for name in sorted(files, reverse=bool(index))]
        digests.add(Writer(folder).write(folder / "out.hmap", listing).sha256)
    assert len(digests) == 1


@pytest.mark.parametrize(
    ("epoch", "expected"),
    [("1700000000", (2023, 11, 14, 22, 13, 20)), ("0", (1980, 1, 1, 0, 0, 0))],
)
def test_source_date_epoch(tmp_path, monkeypatch, epoch, expected):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", epoch)
    with zipfile.ZipFile(write_bundle(tmp_path / "a.hmap")) as archive:
        assert {info.date_time for info in archive.infolist()} == {expected}


def test_bad_source_date_epoch(tmp_path, monkeypatch):
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "yesterday")
    with pytest.raises(HmapError, match="SOURCE_DATE_EPOCH"):
        write_bundle(tmp_path / "a.hmap")


def test_one_bad_bundle_leaves_all_the_old_ones(tmp_path):
    write_tree(tmp_path, {"a.hmap": "old", "blocked": "a file, not a folder"})
    good = Plan(tmp_path / "a.hmap", entries())
    with pytest.raises(HmapError, match=r"a\.\.b"):
        Writer(tmp_path).write_all([good, Plan(tmp_path / "b.hmap", entries({"a..b": b""}))])
    with pytest.raises(FileExistsError):
        Writer(tmp_path).write_all([good, Plan(tmp_path / "blocked/b.hmap", entries())])
    assert sorted(os.listdir(tmp_path)) == ["a.hmap", "blocked"]
    assert (tmp_path / "a.hmap").read_text() == "old"


@pytest.mark.parametrize("megabytes", [101, 201])
def test_too_large_names_the_largest_file(tmp_path, megabytes):
    with pytest.raises(HmapError, match=rf"limit of 100 MiB. Largest: model \({megabytes}"):
        write_bundle(tmp_path / "a.hmap", {"model": os.urandom(1 << 20) * megabytes})
    assert not os.listdir(tmp_path)


def test_a_killed_run_s_draft_is_cleared_and_a_live_one_is_not(tmp_path):
    dead, live, other = ".a.hmap.0000dead.tmp", ".a.hmap.00001234.tmp", ".a.hmap.notes.tmp"
    write_tree(tmp_path, dict.fromkeys([dead, live, other], "half"))
    with locked(tmp_path / live):
        write_bundle(tmp_path / "a.hmap")
    assert set(os.listdir(tmp_path)) == {"a.hmap", live, other}


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(50 * rules.MAX_UNPACKED_SIZE)
    with pytest.raises(HmapError, match="Largest: huge"):
        write_bundle(tmp_path / "a.hmap", {"huge": tmp_path / "huge"})


def test_digests_describe_what_is_written_despite_a_later_edit(tmp_path):
    source = write_tree(tmp_path, {"a": "before"}) / "a"
    writer, files = Writer(tmp_path), entries({"a": source})
    digest = writer.digests(files)["a"]
    source.write_text("after")
    packed = contents(writer.write(tmp_path / "a.hmap", files).path)["a"]
    assert hashlib.sha256(packed).hexdigest() == digest


def test_one_digest_covers_names_contents_and_modes(tmp_path):
    a, b = Entry("a", b"1"), Entry("b", b"2")
    others = [Entry("c", b"2"), Entry("b", b"3"), Entry("b", b"2", True)]
    writer = Writer(tmp_path)
    assert writer.digest([a, b]) == writer.digest([b, a])
    assert len({writer.digest([a, other]) for other in [b, *others]}) == 4


def test_progress_ends_at_the_total(tmp_path):
    calls = []
    files = entries({"a": PROSE, "b": PROSE + b"!", "c": NOISE})
    Writer(tmp_path, lambda *call: calls.append(call)).write(tmp_path / "a.hmap", files)
    total = sum(entry.size() for entry in files)
    assert calls == sorted(calls)
    assert calls[-1] == (total, total)


def test_equal_files_are_compressed_once(tmp_path, monkeypatch):
    real, compressed = blobs.compress, []

    def spy(content, digest):
        compressed.append(content)
        return real(content, digest)

    monkeypatch.setattr(blobs, "compress", spy)
    copies = dict.fromkeys("abcd", PROSE[:5000])
    write_tree(tmp_path, copies)
    bundle = write_bundle(tmp_path / "a.hmap", {name: tmp_path / name for name in copies})
    assert compressed.count(PROSE[:5000]) == 1
    assert contents(bundle).items() >= copies.items()


class TestCache:
    @pytest.fixture
    def build(self, tmp_path, monkeypatch):
        """Builds, and returns the bundle's bytes. Its `compressed` has the large contents."""
        monkeypatch.setenv("HMAPDEV_CACHE_DIR", str(tmp_path / "cache"))
        write_tree(tmp_path, {"prose": PROSE, "noise": NOISE})
        real = blobs.compress

        def spy(content, digest):
            if len(content) > 1000:
                build.compressed.append(content)
            return real(content, digest)

        def build():
            build.compressed = []
            files = {name: tmp_path / name for name in ("prose", "noise")}
            return write_bundle(tmp_path / "a.hmap", files).read_bytes()

        monkeypatch.setattr(blobs, "compress", spy)
        return build

    @pytest.mark.parametrize("settled_ns", [SETTLED_NS, -(10**9)])
    def test_only_an_edited_file_is_compressed_again(
        self, build, tmp_path, monkeypatch, settled_ns
    ):
        monkeypatch.setattr("hmapdev.base.files.SETTLED_NS", settled_ns)
        cold = build()
        assert build() == cold
        assert build.compressed == []

        before, edited = (tmp_path / "prose").stat(), PROSE.replace(b"line 7\n", b"LINE 7\n")
        (tmp_path / "prose").write_bytes(edited)
        os.utime(tmp_path / "prose", ns=(before.st_atime_ns, before.st_mtime_ns))
        build()
        assert build.compressed == [edited]
        assert contents(tmp_path / "a.hmap")["prose"] == edited

    def test_an_edit_that_the_disk_s_clock_misses(self, build, tmp_path, monkeypatch):
        monkeypatch.setattr("hmapdev.base.found.stamp_of", lambda status: str(status.st_size))
        build()
        (tmp_path / "prose").write_bytes(PROSE.upper())
        build()
        assert contents(tmp_path / "a.hmap")["prose"] == PROSE.upper()

    @pytest.mark.parametrize(
        "damage", [lambda d: b"", lambda d: d[:-7], lambda d: d[:99] + b"????" + d[103:]]
    )
    def test_a_damaged_cache_changes_nothing(self, build, tmp_path, damage):
        cold = build()
        [file] = (tmp_path / "cache/compressed").iterdir()
        file.write_bytes(damage(file.read_bytes()))
        assert build() == cold

    def test_an_unusable_cache_changes_nothing(self, build, tmp_path, monkeypatch):
        cold = build()
        monkeypatch.setenv("HMAPDEV_CACHE_DIR", str(tmp_path / "prose/below a file"))
        assert build() == cold


def test_a_small_build_imports_nothing_heavy(tmp_path):
    code = """if True:
        import sys
        from pathlib import Path
        from hmapdev.bundle.writer import Entry, Writer
        from hmapdev.sdk import store
        store.resolve("1.2.0", "python")
        manifest = Entry("plugin.json", b'{"name": "a", "version": "1", "entry": "main.lua"}')
        Writer(Path()).write(Path(sys.argv[1]), [manifest, Entry("main.lua", b"")])
        print(*sys.modules)
    """
    command = [sys.executable, "-c", code, tmp_path / "a.hmap"]
    loaded = subprocess.check_output(command, text=True, cwd=REPOSITORY).split()
    heavy = {"zipfile", "httpx", "rich", "packaging", "cryptography"}
    assert not heavy.intersection(loaded)
