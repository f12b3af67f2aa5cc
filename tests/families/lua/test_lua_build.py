import json
import sys
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hmapdev.base.errors import HmapError
from hmapdev.base.lupa import require_lupa
from hmapdev.families.lua.builder import long_string
from tests.support import hmapdev, run_pytest, write_tree

lua51 = pytest.importorskip("lupa.lua51")

MANIFEST = {"name": "demo", "version": "1", "entry": "main.lua", "sdk": "1.2.0", "targets": "lua"}


def project(root, files):
    return write_tree(root, {"plg.json": json.dumps(MANIFEST)} | files)


def test_the_skeleton_builds_and_passes_its_own_test(tmp_path):
    hmapdev("init", "demo", "--lua", cwd=tmp_path)
    root = tmp_path / "demo"
    run_pytest(root)
    hmapdev("build", root, "--target", "all", "--bundle")
    (bundle,) = root.glob("dist/*.hmap")
    assert bundle.name == "demo_lua.hmap"
    manifest = json.loads(zipfile.ZipFile(bundle).read("plugin.json"))
    assert (manifest["entry"], "platforms" in manifest) == ("main.lua", False)


def test_modules_are_inlined_and_keep_their_lines(tmp_path):
    main = """#!/usr/bin/lua
        local found = { require "a.b", require("a/b"), require("pack"), require("json") }
        found[5], found[6] = require("汉" .. "字"), require("sdk") == sdk
        found[7] = select(2, pcall(require("fails")))
        sdk.register_tool("found", {}, function() return found end)
    """
    files = {
        "main.lua": main.replace("\n", "\r\n").encode("utf-8-sig"),
        "a/b.lua": "return ...",
        "pack/init.lua": "return [==[]]]=]]==] -- no last line break",
        "thirdpart/json.lua": "return '小青'".encode("utf-16"),
        "thirdpart/pack.lua": "return 'hidden'",
        "汉字.lua": "return 5",
        "fails.lua": "\nreturn function() error('boom') end",
        "sdk.lua": "the offline mock",
        "rawfile/data.lua": "not code",
    }
    hmapdev("build", project(tmp_path, files), "--target", "lua")
    bundle = tmp_path / "dist/demo_lua.hmap"
    names = {name for name in zipfile.ZipFile(bundle).namelist() if name.endswith(".lua")}
    assert names == {"main.lua", "rawfile/data.lua"}
    found = json.loads(hmapdev("call", bundle, "found").stdout)
    assert found == ["a.b", "a/b", "]]]=]", "小青", 5, True, "fails.lua:2: boom"]
    assert hmapdev("check", bundle).stdout == "No problems\n"


def test_every_problem_has_its_file_and_line(tmp_path):
    files = {
        "main.lua": "-- require 'a'\nprint[[require 'b']] pcall(require, 'c')\nrequire 'gone'",
        "newer.lua": "\n\nreturn 7 // 2",
        "gbk.lua": "\nreturn '小青'".encode("gbk"),
        "lib.lua": "return function() return require('lpeg') end",
    }
    found = json.loads(hmapdev("check", project(tmp_path, files), "--json", status=1).stdout)
    assert {(p["severity"], p["code"], p["file"], p["line"]) for p in found["problems"]} == {
        ("error", "import-missing", "main.lua", 3),
        ("error", "syntax", "newer.lua", 3),
        ("error", "syntax", "gbk.lua", 2),
        ("warning", "import-missing", "lib.lua", 1),
    }
    (tmp_path / "main.lua").unlink()
    assert "main.lua: is missing" in hmapdev("build", tmp_path, status=1).stderr


def test_a_finished_bundle_is_checked_too(tmp_path):
    write_tree(tmp_path / "made", {"plugin.json": json.dumps(MANIFEST), "main.lua": "\nend"})
    hmapdev("pack", tmp_path / "made", "-o", tmp_path / "made.hmap")
    assert "main.lua:2:" in hmapdev("check", tmp_path / "made.hmap", status=1).stderr


def test_a_missing_lupa_names_its_fix(monkeypatch):
    monkeypatch.setitem(sys.modules, "lupa", None)
    with pytest.raises(HmapError, match="pip install lupa"):
        require_lupa()


@settings(derandomize=True, database=None, deadline=None)
@given(st.text("[]=\n\\\"'-青"))
def test_any_text_survives_as_a_long_string(text):
    assert lua51.LuaRuntime().eval(long_string(text)) == text
