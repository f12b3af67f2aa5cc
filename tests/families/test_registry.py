import json
import subprocess
import sys

import pytest

from hmapdev.base.errors import HmapError
from hmapdev.families.registry import family_of, open_project
from hmapdev.project.problems import Report
from tests.support import write_tree


def write_manifest(folder, **keys):
    write_tree(folder, {"plg.json": json.dumps({"name": "demo", "version": "1.0"} | keys)})


@pytest.mark.parametrize(
    ("keys", "files", "kind"),
    [
        ({}, ["plugin.py"], "python"),
        ({"entry": "plugin.so"}, ["plugin.go"], "go"),
        ({"entry": "main.lua"}, ["main.lua", "tool.go"], "lua"),
        ({"language": "python"}, ["plugin.py", "tool.go"], "python"),
    ],
)
def test_the_language_comes_from_the_manifest_or_the_files(tmp_path, keys, files, kind):
    write_manifest(write_tree(tmp_path, dict.fromkeys(files, "")), **keys)
    assert open_project(tmp_path, Report()).kind == kind


def test_an_ambiguous_language_is_asked_for(tmp_path):
    write_manifest(write_tree(tmp_path, {"plugin.py": "", "plugin.go": ""}))
    with pytest.raises(HmapError, match="python or go"):
        open_project(tmp_path, Report())


@pytest.mark.parametrize(
    ("files", "family"),
    [
        ({"plg.json": "{}", "plugin.json": '{"entry": "plugin.bin"}'}, "python"),
        ({"plg.json": "{}", "plugin.json": '{"name": "echo"}'}, "xiaoqing"),
        ({"plg.json": "{}", "_manifest.json": "{}"}, "maibot"),
    ],
)
def test_families_are_told_apart(tmp_path, files, family):
    assert family_of(write_tree(tmp_path, files)).name == family


@pytest.mark.parametrize(
    ("files", "advice"),
    [
        ({"plugin.py": ""}, "hmapdev init"),
        ({"plugin.json": '{"entry": "main.lua"}'}, "hmapdev pack"),
    ],
)
def test_a_folder_that_is_no_project(tmp_path, files, advice):
    with pytest.raises(HmapError, match=advice):
        family_of(write_tree(tmp_path, files))


def test_detecting_a_family_loads_no_builder():
    code = "import sys, hmapdev.families.registry; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not [name for name in loaded if name.startswith(("hmapdev.build", "jinja2"))]
    assert not [name for name in loaded if name.count(".") > 2 and ".families." in name]
