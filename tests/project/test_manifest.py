import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hmapdev.project.manifest import ProjectManifest, read_manifest
from hmapdev.project.problems import Report
from hmapdev.project.scaffold import schema_text
from tests.support import REPOSITORY, write_tree


def read(folder, **keys):
    write_tree(folder, {"plg.json": json.dumps({"name": "demo", "version": "1.0"} | keys)})
    report = Report()
    return read_manifest(folder, report), list(report)


def test_upstreams_oddities_load(tmp_path):
    manifest, problems = read(
        tmp_path,
        name_en="Memo/Notes",
        entry="plugin.so",
        Author="someone",
        tags=None,
        targets="linux/amd64,windows/amd64",
        bundle=True,
        replaces={},
        source_dirs=[],
        rawfiles=[],
        go_version="1.21",
    )
    assert problems == []
    assert (manifest.author, manifest.tags, manifest.name_en) == ("someone", (), "Memo/Notes")


def test_every_wrong_field_is_reported_with_its_fix(tmp_path):
    manifest, problems = read(
        tmp_path,
        name="my plugin",
        version=1,
        python=3.12,
        capabilities=["io", "net"],
        proxies=[{"name": "ui"}],
        description="kept",
    )
    hints = {problem.field: problem.hint for problem in problems}
    assert list(hints) == ["name", "version", "python", "capabilities[1]", "proxies[0]"]
    assert {(problem.file, problem.code) for problem in problems} == {
        ("plg.json", "manifest-field")
    }
    assert "in quotes" in hints["python"]
    assert "settings_cross" in hints["capabilities[1]"]
    assert manifest.description == "kept"


@pytest.mark.parametrize("name", ["", "../up", "a.b", "名字", "-x", "a\n", "n" * 52])
def test_a_name_must_do_as_a_path_and_a_tool_name(tmp_path, name):
    assert [problem.field for problem in read(tmp_path, name=name)[1]] == ["name"]


def test_a_misspelt_key_warns_with_the_nearest(tmp_path):
    (problem,) = read(tmp_path, dependancies=["httpx"])[1]
    assert (problem.severity, problem.hint) == ("warning", 'Did you mean "dependencies"?')


def test_plugin_json_keeps_what_the_kernel_reads(tmp_path):
    proxy = {"target": "127.0.0.1:8000", "websocket": True}
    keys = {"capabilities": ["io"], "license": "MIT", "auto_start": False, "proxies": [proxy]}
    manifest, _ = read(tmp_path, outdir="out", dependencies=["httpx"], **keys)
    always = dict.fromkeys(["name_zh", "name_en", "description", "author"], "")
    assert json.loads(manifest.plugin_json("plugin.bin", sdk="1.2.0", platforms=[])) == (
        {"name": "demo", "version": "1.0", "entry": "plugin.bin", "sdk": "1.2.0"} | always | keys
    )


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(st.characters(), max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("target"), inner),
    max_leaves=3,
)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(keys=st.dictionaries(st.sampled_from(ProjectManifest.__struct_fields__), VALUES, max_size=4))
def test_any_value_is_taken_or_explained(tmp_path_factory, keys):
    manifest, problems = read(tmp_path_factory.getbasetemp() / "fuzzed", **keys)
    assert all(problem.hint and problem.field for problem in problems)
    assert json.loads(manifest.plugin_json("plugin.bin"))["name"] == manifest.name


def test_the_published_schema_is_current():
    assert (REPOSITORY / "docs/plg.schema.json").read_text() == schema_text()
