import json

import pytest

from tests.support import hmapdev, write_tree

PYTHON = """from homeagent import Plugin
plugin = Plugin()  # Not plugin.memory.
search, recall = plugin.knowledge.search, plugin.documents.query
"""
GO = """package main
// Not s.Memory().
func recall(s *sdk.PluginSDK) { s.Knowledge(); s.DocMemory() }
"""
LUA = """local search = sdk.knowledge.search
-- Not sdk.memory.
sdk.text_memory.append {} sdk.memory.recall("twice")
"""


@pytest.mark.parametrize(
    ("file", "code", "service"),
    [
        ("plugin.py", PYTHON, "plugin.documents"),
        ("plugin.go", GO, "DocMemory()"),
        ("main.lua", LUA, "sdk.text_memory"),
    ],
    ids=["python", "go", "lua"],
)
def test_check_names_a_service_that_main_has_withdrawn(tmp_path, file, code, service):
    write_tree(tmp_path, {"plg.json": '{"name": "demo", "version": "1"}', file: code})
    problems = json.loads(hmapdev("check", tmp_path, "--json", status=None).stdout)["problems"]
    (found,) = (problem for problem in problems if problem["code"] == "service-withdrawn")
    assert (found["severity"], found["file"], found["line"]) == ("warning", file, 3)
    assert found["message"].startswith(service)
