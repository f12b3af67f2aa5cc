import pytest

from hmapdev.base.errors import HmapError
from hmapdev.bundle import rules
from hmapdev.bundle.manifest import read_manifest
from tests.bundle.helpers import manifest, plugin
from tests.support import write_tree


def codes(files):
    files = plugin(files)
    return [found.code for found in rules.content_violations(files, files.get("plugin.json"))]


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["a.b/小青 c.txt", "a.b/.d"], []),
        (["wait...txt"], ["name-dot-dot"]),
        (["/a", "b//c", "./d", "e/"], ["name-malformed"] * 4),
        (["a\\b", "a\nb"], ["name-backslash", "name-control"]),
        (["\udcd0\udca1"], ["name-not-utf8"]),
        (["青" * 86, "a/" * 400 + "b"], ["name-too-long"] * 2),
        (["README", "readme"], ["name-collision"]),
        (["Lib/a", "lib/b"], ["name-collision"]),
        (["\u00e9", "e\u0301"], ["name-collision"]),
        (["a", "a"], ["name-duplicate"]),
        (["a/b", "a"], ["name-duplicate"]),
        (["a", "a/b"], ["name-duplicate"]),
    ],
)
def test_names(names, expected):
    assert [violation.code for violation in rules.name_violations(names)] == expected


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (manifest(tags=None, extra=[1], capabilities=["io"]), []),
        (b'{"Name": "a", "VERSION": "1", "entry": "plugin.bin"}', []),
        (None, ["manifest-missing"]),
        (b"{,}", ["manifest-invalid"]),
        (b"[]", ["manifest-invalid"]),
        (b"\xef\xbb\xbf" + manifest(), ["manifest-encoding"]),
        (manifest().decode().encode("utf-16"), ["manifest-encoding"]),
        (b"{}", ["manifest-missing-field"] * 3),
        (manifest(version=1, deprecated="no", tags="a"), ["manifest-wrong-type"] * 3),
        (manifest(auto_start=0, handshake_timeout_sec=1.5), ["manifest-wrong-type"] * 2),
        (manifest(entry="plugin.so"), ["entry-unknown"]),
        (manifest(entry="main.lua"), ["entry-missing"]),
        (manifest(platforms=["linux"]), ["platforms-without-binary"]),
    ],
)
def test_manifest(content, expected):
    assert codes({"plugin.json": content}) == expected


@pytest.mark.parametrize("name", ["../x", "a/b", ".", ".hidden", "-rf", "a\0", "a.bak", "a" * 65])
def test_a_name_must_be_safe_as_a_folder(tmp_path, name):
    with pytest.raises(HmapError, match="becomes a folder"):
        read_manifest(write_tree(tmp_path, {"plugin.json": manifest(name=name)}))


def test_all_violations_come_at_once():
    found = codes({"plugin.bin": None, "a..b": b"", "A": b"", "a": b""})
    assert sorted(found) == ["entry-missing", "name-collision", "name-dot-dot"]


def test_read_manifest(tmp_path):
    with pytest.raises(HmapError, match="not a built plugin"):
        read_manifest(tmp_path)
    write_tree(tmp_path, {"plugin.json": manifest(name="小青", capabilities=["io"])})
    read = read_manifest(tmp_path)
    assert (read.name, read.capabilities, read.platforms) == ("小青", ("io",), ())


@pytest.mark.parametrize(("declared", "seconds"), [(None, 10), (-1, 10), (45, 45), (86400, 300)])
def test_the_handshake_timeout_is_mended_as_the_kernel_does(tmp_path, declared, seconds):
    write_tree(
        tmp_path, {"plugin.json": manifest(handshake_timeout_sec=declared, auto_start=False)}
    )
    read = read_manifest(tmp_path)
    assert (read.handshake_timeout, read.auto_start) == (seconds, False)
