"""Lua here, against the recorded answers of the kernel's gopher-lua."""

import json
import tomllib
from pathlib import Path

import pytest

from hmapdev.families.lua.sources import check_sources
from hmapdev.project.problems import Report
from hmapdev.runtime.errors import CallError
from hmapdev.testing import Harness
from tests.support import hmapdev, write_tree

vm = pytest.importorskip("homeagent_lua.vm")

ANSWERS = tomllib.loads(Path(__file__).with_name("gopher_answers.toml").read_text())
SHOW = """
local function show(ok, ...)
  if not ok then return "error" end
  local shown = {}
  for i = 1, select("#", ...) do shown[i] = tostring((select(i, ...))) end
  return table.concat(shown, ", ")
end
return show(pcall(assert(loadstring([==[%s]==]))))
"""
MANIFEST = {"name": "demo", "version": "1", "sdk": "1.2.0"}


def answer(code):
    return vm.Machine().run((SHOW % code).encode(), "show").decode()


def findings(code):
    check_sources({"main.lua": code}, report := Report())
    return [problem.code for problem in report]


@pytest.mark.parametrize(("code", "there"), ANSWERS["same"].items())
def test_the_same_answer(code, there):
    assert (answer(code), findings(code)) == (there, [])


@pytest.mark.parametrize(("code", "there"), ANSWERS["refused"].items())
def test_nonsense_is_refused(code, there):
    assert answer(code) == "error" != there


@pytest.mark.parametrize(("code", "there"), ANSWERS["caught"].items())
def test_check_catches_another_answer(code, there):
    assert answer(code) != there
    assert set(findings(code)) == {"lua-differs"}


def test_a_running_plugin_is_told_where_and_why(tmp_path):
    files = {
        "plg.json": json.dumps(MANIFEST),
        "main.lua": "for name, f in pairs(require 'tools') do sdk.register_tool(name, {}, f) end",
        "tools.lua": """return {
          mean = function() return "about " .. 1 / 3 .. os.date("%j") end,
          parse = function() return tonumber(("a"):match("%d")) end,
          deep = function() local function f() return 1 + f() end return f() end,
        }""",
    }
    with Harness(write_tree(tmp_path, files)) as plugin:
        assert plugin.call("mean") == "about 0.3333333333333333%j"
        plugin.wait_for(lambda: "os.date gets %j wrong" in plugin.logs)
        with pytest.raises(CallError, match=r"tools\.lua:3: bad argument #1 to 'tonumber'"):
            plugin.call("parse")
        with pytest.raises(CallError, match=r"tools\.lua:4: stack overflow"):
            plugin.call("deep")


def test_a_finding_stops_the_build_until_it_is_overruled(tmp_path):
    files = {"plg.json": json.dumps(MANIFEST), "main.lua": "local a, b = 1, 2\na, b = b, a"}
    assert "main.lua:2:" in hmapdev("build", write_tree(tmp_path, files), status=1).stderr
    overruled = MANIFEST | {"ignore_checks": ["lua-differs:main.lua"]}
    hmapdev("build", write_tree(tmp_path, {"plg.json": json.dumps(overruled)}))
