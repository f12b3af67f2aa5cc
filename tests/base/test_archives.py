import bz2
import gzip
import io
import sys
import tarfile
import tracemalloc
import zipfile
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hmapdev.base.archives import members, open_archive, zips
from hmapdev.base.archives.members import ArchiveError
from tests.bundle.helpers import raw_zip, stored, write_zip

TEXT = b"".join(b"%d " % number for number in range(20_000)) + bytes(3 << 20)


def write_tar(path, files, mode="w:gz", **fields):
    with tarfile.open(path, mode) as archive:
        for name, content in files:
            info = tarfile.TarInfo(name)
            info.size = len(content)
            for key, value in fields.items():
                setattr(info, key, value)
            archive.addfile(info, io.BytesIO(content))
    return path


def read_all(path, **options):
    with open_archive(path, **options) as archive:
        return {name: archive.read(name) for name in archive.members}


def refusal(path, **options):
    with pytest.raises(ArchiveError) as caught:
        read_all(path, **options)
    return str(caught.value)


def deflated(content):
    return zlib.compress(content, wbits=-15)


@pytest.mark.parametrize("method", [0, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_zip_methods(tmp_path, monkeypatch, method):
    files = {"小青/a": TEXT, "empty": b"", "short": b"text"}
    monkeypatch.setattr(zips, "_LARGEST_AT_ONCE", 1000)
    assert read_all(write_zip(tmp_path / "a", files, method)) == files


@pytest.mark.parametrize("mode", ["w", "w:gz", "w:bz2", "w:xz"])
def test_tar_compressions(tmp_path, mode):
    path = write_tar(tmp_path / "a", [("./小青/a", TEXT), ("b", b"")], mode)
    assert read_all(path) == {"小青/a": TEXT, "b": b""}


def test_deflate64(tmp_path, monkeypatch):
    pytest.importorskip("zipfile_deflate64")
    packer = zlib.compressobj(wbits=-15, strategy=zlib.Z_HUFFMAN_ONLY)
    path = raw_zip(tmp_path / "a", (b"a", 9, packer.compress(TEXT) + packer.flush(), TEXT, 0))
    assert read_all(path) == {"a": TEXT}
    monkeypatch.setitem(sys.modules, "zipfile_deflate64.deflate64", None)
    assert "`deflate64` extra" in refusal(path)


@pytest.mark.parametrize("write", [write_zip, write_tar])
@pytest.mark.parametrize(
    ("names", "reason"),
    [
        (["../a"], "outside"),
        (["a/../../b"], "outside"),
        (["..\\a"], "outside"),
        (["/etc/a"], "outside"),
        (["C:\\a"], "outside"),
        (["a/" * 200 + "b"], "cannot be a file's name"),
        (["a", "a"], "twice"),
        (["a/b", "./a\\b"], "twice"),
        (["a", "a/b"], "twice"),
        (["a/b", "a"], "twice"),
    ],
)
def test_bad_names(tmp_path, write, names, reason):
    assert reason in refusal(write(tmp_path / "a", [(name, b"") for name in names]))


def test_names_are_repaired_only_on_request(tmp_path):
    path = write_zip(tmp_path / "a", {"a\\b": b""})
    assert list(read_all(path)) == ["a/b"]
    assert "hmapdev pack" in refusal(path, tidy=False)


@pytest.mark.parametrize("kind", [tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE])
def test_tar_links(tmp_path, kind):
    assert "link" in refusal(write_tar(tmp_path / "a", [("a", b"")], type=kind, linkname="b"))


def test_zip_links_passwords_and_unknown_methods(tmp_path):
    path = tmp_path / "a"
    assert "link" in refusal(write_zip(path, {"a": b"b"}, mode=0o120777))
    assert "encrypted" in refusal(raw_zip(path, (b"a", 0, b"x", b"x", 1)))
    assert "method 93" in refusal(raw_zip(path, (b"a", 93, b"x", b"x", 0)))


@pytest.mark.parametrize(("method", "compress"), [(0, bytes), (8, deflated), (12, bz2.compress)])
@pytest.mark.parametrize("declared", [b"", b"abc", b"abcdefgh", b"ABCDEF"])
def test_sizes_and_checksums_that_lie(tmp_path, method, compress, declared):
    message = refusal(raw_zip(tmp_path / "a", (b"a", method, compress(b"abcdef"), declared, 0)))
    assert ("checksum" if declared.isupper() else "declared size") in message


@pytest.mark.parametrize(("method", "compress"), [(8, deflated), (12, bz2.compress)])
def test_a_bomb_is_not_inflated(tmp_path, method, compress):
    path = raw_zip(tmp_path / "a", (b"a", method, compress(bytes(30 << 20)), b"\0", 0))
    tracemalloc.start()
    assert "declared size" in refusal(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 << 20


@pytest.mark.parametrize("write", [write_zip, write_tar])
def test_limits(tmp_path, monkeypatch, write):
    monkeypatch.setattr(members, "MAX_UNPACKED_SIZE", 1 << 20)
    monkeypatch.setattr(members, "MAX_ENTRIES", 3)
    assert "over 1 MiB" in refusal(write(tmp_path / "a", [(n, bytes(600_000)) for n in "ab"]))
    assert "over 3 entries" in refusal(write(tmp_path / "a", [(n, b"") for n in "abcd"]))


def test_a_huge_listing_is_not_parsed(tmp_path, monkeypatch):
    path = raw_zip(tmp_path / "a", stored(b"a", b""))
    data = path.read_bytes()
    start, end = data.index(b"PK\1\2"), data.index(b"PK\5\6")
    listing = data[start:end] * (members.MAX_ENTRIES + 1)
    tail = data[end : end + 12] + len(listing).to_bytes(4, "little") + data[end + 16 :]
    path.write_bytes(data[:start] + listing + tail)
    monkeypatch.delattr(zipfile, "ZipInfo")
    assert "over 250,000 entries" in refusal(path)


def test_a_huge_tar_header_is_not_read(tmp_path):
    path = write_tar(tmp_path / "a", [("a", b"")], pax_headers={"comment": "x" * (2 << 20)})
    assert "damaged" in refusal(path)


def test_damaged_tars(tmp_path):
    whole = write_tar(tmp_path / "a", [("a", b"1"), ("b", b"2")], "w").read_bytes()
    bad_header = whole[:1030] + b"?" + whole[1031:]
    for data in (b"", b"<html>", gzip.compress(whole)[:-5], whole[:1600], bad_header):
        (tmp_path / "a").write_bytes(data)
        assert "damaged" in refusal(tmp_path / "a")


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(
    st.sampled_from([0, 8, 12, 14, "w", "w:gz"]),
    st.lists(st.tuples(st.integers(0, 1200), st.integers(0, 255)), min_size=1, max_size=4),
)
def test_damage_is_refused_or_harmless(tmp_path_factory, kind, edits):
    path, files = tmp_path_factory.getbasetemp() / "fuzz", [("小青/a", b"text " * 9)]
    (write_tar if isinstance(kind, str) else write_zip)(path, files, kind)
    data = bytearray(path.read_bytes())
    for position, value in edits:
        data[position % len(data)] = value
    path.write_bytes(data)
    try:
        found = read_all(path)
    except ArchiveError:
        return
    assert all(content == files[0][1] for content in found.values())
