import json
import os
import struct
import sys
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hmapdev.base.errors import HmapError
from hmapdev.base.platforms import host_platform
from hmapdev.bundle.binaries import binary_platforms
from hmapdev.bundle.filelist import Record
from hmapdev.bundle.unpack import unpack
from tests.bundle.helpers import ELF, alter, contents, manifest, plugin, write_bundle, write_zip

HOST = host_platform()


def refused(bundle, match):
    with pytest.raises(HmapError, match=match):
        unpack(bundle, bundle.parent / "plugins/demo")
    assert os.listdir(bundle.parent) == [bundle.name]


def test_upstream_s_bundle_gets_its_execute_bit(tmp_path):
    bundle = write_zip(tmp_path / "a.hmap", plugin({"a/b": b"text"}))
    assert unpack(bundle, tmp_path / "plugins/demo").name == "demo"
    assert os.access(tmp_path / "plugins/demo/plugin.bin", os.X_OK)
    assert not os.access(tmp_path / "plugins/demo/a/b", os.X_OK)


@pytest.mark.parametrize("write", [write_bundle, write_zip])
def test_multi_platform_keeps_only_this_machine_s_binary(tmp_path, write):
    files = {
        "plugin.json": manifest(platforms=[HOST.os, "freebsd"]),
        "plugin.bin": None,
        f"plugin.bin.{HOST.os}.{HOST.arch}": b"ours",
        "plugin.bin.freebsd.arm": b"theirs",
    }
    unpack(write(tmp_path / "a.hmap", plugin(files)), tmp_path / "out")
    assert [(p.name, p.read_bytes()) for p in tmp_path.glob("out/plugin.bin*")] == [
        ("plugin.bin", b"ours")
    ]


def test_another_platform_is_refused(tmp_path):
    path, elsewhere = tmp_path / "a.hmap", f"built for linux/riscv64, and this machine is {HOST}"
    refused(write_bundle(path, record=Record(("linux/riscv64",))), elsewhere)
    refused(write_zip(path, plugin({"plugin.bin": ELF["riscv64"]})), elsewhere)
    several = {"plugin.json": manifest(platforms=["linux"]), "plugin.bin.linux.riscv64": b""}
    refused(write_zip(path, plugin(several)), elsewhere)


def test_headers():
    assert HOST in binary_platforms(Path(sys.executable).read_bytes())
    assert binary_platforms(b"\xcf\xfa\xed\xfe\x0c\0\0\1") == [("darwin", "arm64")]
    universal = struct.pack(">III16xI16x", 0xCAFEBABE, 2, 0x01000007, 0x0100000C)
    assert binary_platforms(universal) == [("darwin", "amd64"), ("darwin", "arm64")]
    assert binary_platforms(b"#!/bin/sh") == binary_platforms(b"") == []


@pytest.mark.parametrize(
    ("changes", "problem"),
    [({"a": b"2"}, "a: was changed"), ({"a": None}, "a: was removed"), ({"b": b""}, "b: was add")],
)
def test_an_altered_bundle_is_refused(tmp_path, changes, problem):
    refused(alter(write_bundle(tmp_path / "a.hmap", {"a": b"1"}), changes), problem)


def test_what_the_kernel_refuses_is_refused(tmp_path):
    path = tmp_path / "a.hmap"
    refused(write_zip(path, plugin(), method=12), "cannot read bzip2")
    refused(write_zip(path, plugin({"a..b": b""})), "contains '..'")
    refused(write_zip(path, plugin({"plugin.json": manifest(name="../up")})), "becomes a folder")


def test_a_later_format_is_refused(tmp_path):
    bundle = write_bundle(tmp_path / "a.hmap")
    listed = json.loads(contents(bundle)[".hmap/files.json"]) | {"format": 2}
    refused(alter(bundle, {".hmap/files.json": json.dumps(listed)}), "Upgrade hmapdev")


def test_an_existing_folder_is_left_alone(tmp_path):
    with pytest.raises(HmapError, match="already exists"):
        unpack(write_bundle(tmp_path / "a.hmap"), tmp_path)


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(st.lists(st.tuples(st.integers(0, 700), st.integers(0, 255)), min_size=1, max_size=3))
def test_damage_is_refused_or_harmless(tmp_path_factory, edits):
    folder = tmp_path_factory.mktemp("fuzz")
    bundle = write_bundle(folder / "a.hmap", {"a/b": b"text " * 50})
    data = bytearray(bundle.read_bytes())
    for position, value in edits:
        data[-position % len(data)] = value
    bundle.write_bytes(data)
    try:
        unpack(bundle, folder / "out")
    except HmapError:
        assert os.listdir(folder) == ["a.hmap"]
    else:
        assert (folder / "out/plugin.json").read_bytes() == manifest()
