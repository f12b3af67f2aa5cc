"""A build ships what the author has, or says why not."""

import ast
import json
import posixpath
import subprocess

import pytest

from hmapdev.build import pipeline
from hmapdev.project.search_path import added_folders
from tests.build.dependencies.bundles import python_needed
from tests.build.projects import build_one, make_project, plugin_code, problems
from tests.bundle.helpers import contents
from tests.project.test_imports import scanned
from tests.support import hmapdev, write_tree

POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'4d7a' * 16}\nsize 12345\n"


def checked(root):
    return problems(root, action=pipeline.check)


def git(folder, *arguments):
    settings = ["-c", "user.name=A", "-c", "user.email=a@example.com"]
    settings += ["-c", "protocol.file.allow=always"]
    subprocess.run(["git", *settings, *arguments], cwd=folder, check=True, capture_output=True)


@pytest.mark.parametrize(
    ("code", "folders"),
    [
        ("sys.path.insert(0, os.path.dirname(__file__))", ["pkg"]),
        ("sys.path.append(join(dirname(abspath(__file__)), '..', 'lib'))", ["lib"]),
        ("ROOT: Path = Path(__file__).resolve().parents[1]\nsys.path[:0] = [str(ROOT)]", ["."]),
        ("def f():\n  d = Path(__file__).parent\n  sys.path += [f'{d}/a']", ["pkg/a"]),
        ("sys.path = [dirname(__file__) + '/a'] + sys.path", ["pkg/a"]),
        ("for n in 'a', 'b':\n  site.addsitedir(Path(__file__).parent / n)", ["pkg/a", "pkg/b"]),
        ("if __name__ == '__main__':\n  sys.path.append(dirname(__file__))", []),
        ("sys.path.append('lib'); sys.path.append(os.getcwd()); other.append(__file__)", []),
    ],
)
def test_what_is_put_on_the_path(code, folders):
    found = added_folders(ast.parse(code))
    assert [posixpath.normpath(f"pkg/a.py{each}") for each in found] == folders


def test_imports_are_followed_through_the_path_that_another_file_sets(tmp_path):
    files = {
        "plugin.py": "from . import setup\nimport helper, local, stray, core.base",
        "setup.py": "sys.path.append(os.path.dirname(__file__) + '/lib')",
        "lib/helper.py": "import needed",
        "lib/local.py": "",
        "lib/core/own.py": "",
        ".gitignore": "local.py",
        "tools/script.py": "sys.path.append(os.path.dirname(__file__))",
        "tools/stray.py": "",
    }
    scan, found = scanned(tmp_path, files, packages=["demo"])
    assert {use.module for use in scan.imports if use.reached} == {"needed", "stray", "core.base"}
    assert ("error", "import-ignored", "plugin.py", 2) in found


@pytest.mark.parametrize(
    ("template", "entry", "command"),
    [("maibot", "plugin.py", "/hello"), ("xiaoqing", "main.py", "/demo")],
)
def test_a_chat_plugin_that_puts_its_folder_on_the_path_runs(tmp_path, template, entry, command):
    hmapdev("init", "demo", "--template", template, cwd=tmp_path)
    root = write_tree(tmp_path / "demo", {"helper.py": "print('the helper ran')"})
    with (root / entry).open("a") as file:
        file.write("import os, sys\nsys.path.insert(0, os.path.dirname(__file__))\nimport helper\n")
    done = hmapdev("say", root, command)
    assert done.stdout
    assert "the helper ran" in done.stderr


def test_a_guess_can_be_overruled_and_a_fact_cannot(tmp_path):
    code = plugin_code() + "def later():\n    import made, other, itertools\n    itertools.batched"
    files = {"plugin.py": code, "template.py": "{{ name }} = )"}
    root = make_project(tmp_path, files, python=["3.10", "3.11"])
    found = checked(root)
    entries = ["import-missing:other", "syntax:template.py", "python-version:itertools.batched"]
    assert all(any(f'"{entry}"' in text for text in found.values()) for entry in entries)
    make_project(root, files, ignore_checks=entries)
    assert "module made" in checked(root)["import-missing"]
    make_project(root, files, ignore_checks=[*entries, "import-missing:plugin.py"])
    bundle = build_one(root)
    assert (checked(root), python_needed(bundle)[:4]) == ({}, "3.10")
    hmapdev("check", bundle)
    make_project(root, {"plugin.py": "("}, ignore_checks=["syntax"])
    assert checked(root).keys() == {"syntax"}


@pytest.mark.parametrize(
    ("files", "entry"),
    [
        ({"main.lua": "require('made')"}, "import-missing:made"),
        (
            {"plugin.json": '{"name": "demo", "version": "1.0.0"}', "main.py": "import core.app"},
            "unsupported:main.py",
        ),
    ],
)
def test_other_families_are_overruled_in_the_same_way(tmp_path, files, entry):
    settings = {"name": "demo", "version": "1.0.0", "sdk": "1.2.0"}
    root = write_tree(tmp_path, files | {"plg.json": json.dumps(settings)})
    assert f'"{entry}"' in checked(root)[entry.partition(":")[0]]
    write_tree(root, {"plg.json": json.dumps(settings | {"ignore_checks": [entry]})})
    assert checked(root) == {}


def test_a_guarded_import_gets_a_line_that_names_add(tmp_path):
    code = "try:\n    import PIL, tomllib\nexcept ImportError:\n    import fallback\n"
    code += "if sys.platform == 'win32':\n    try: import win32api\n    except: pass\n"
    root = make_project(tmp_path, {"plugin.py": code})
    assert list(checked(root)) == ["import-optional"]
    assert "`hmapdev add pillow`" in checked(root)["import-optional"]
    assert checked(make_project(root, {"plugin.py": code}, exclude_dependencies=["pillow"])) == {}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_lfs_pointer_is_refused_wherever_it_would_ship_from(tmp_path, newline):
    files = {"fonts/main.ttf": POINTER.replace("\n", newline).encode()}
    root = make_project(tmp_path, files)
    assert "fonts/main.ttf: is a Git LFS pointer" in problems(root)["checkout-incomplete"]
    assert not (root / "dist").exists()
    assert checked(write_tree(root, {".hmapignore": "fonts"})) == {}
    assert "checkout-incomplete" in checked(make_project(root, rawfiles=["fonts"]))


def test_go_does_not_embed_an_ignored_pointer(tmp_path):
    files = {"main.go": "//go:embed a.ttf\n", "a.ttf": POINTER, ".hmapignore": "a.ttf"}
    assert "checkout-incomplete" in checked(make_project(tmp_path, files, language="go"))


def test_a_submodule_must_have_been_fetched(tmp_path):
    write_tree(tmp_path / "art", {"a.txt": "a"})
    make_project(tmp_path / "origin/demo")
    for name in ("art", "origin"):
        git(tmp_path / name, "init")
        if name == "origin":
            git(tmp_path / name, "submodule", "add", tmp_path / "art", "demo/图 片")
        git(tmp_path / name, "add", ".")
        git(tmp_path / name, "commit", "-m", "Add")
    git(tmp_path, "clone", "origin", "clone")
    git(tmp_path, "clone", "--recursive", "origin", "whole")
    (tmp_path / "whole/demo/empty").mkdir()
    assert checked(tmp_path / "whole/demo") == {}
    root = tmp_path / "clone/demo"
    for hidden in (".git", ".gitmodules"):
        (root.parent / hidden).rename(tmp_path / "aside")
        assert "图 片: is a submodule" in checked(root)["checkout-incomplete"]
        (tmp_path / "aside").rename(root.parent / hidden)
    assert checked(write_tree(root, {".hmapignore": "图 片"})) == {}


def test_a_sparse_checkout_must_have_all_that_would_ship(tmp_path):
    files = {"资 源/a.txt": "a", "docs/b.md": "b", "tests/c.py": "", ".hmapignore": "docs"}
    root = make_project(tmp_path / "demo", files)
    write_tree(tmp_path, {"other/d.txt": "d"})
    for command in (["init"], ["add", "."], ["commit", "-m", "Add"]):
        git(tmp_path, *command)
    git(tmp_path, "sparse-checkout", "set", "--cone", "demo/docs")
    assert "资 源: is committed, but this sparse" in checked(root)["checkout-incomplete"]
    git(tmp_path, "sparse-checkout", "set", "--cone", "demo/资 源")
    assert checked(root) == {}


def test_a_link_that_git_wrote_as_text_is_refused(tmp_path):
    origin = make_project(tmp_path / "origin", {"a.txt": "a"})
    (origin / "b.txt").symlink_to("a.txt")
    for command in (["init"], ["add", "."], ["commit", "-m", "Add"]):
        git(origin, *command)
    git(tmp_path, "clone", "-c", "core.symlinks=false", "origin", "clone")
    assert "b.txt: is a link" in checked(tmp_path / "clone")["checkout-incomplete"]
    assert checked(write_tree(tmp_path / "clone", {"b.txt": "a"})) == {}


@pytest.mark.parametrize("name", ["requirements.txt", "requirements/prod.in", "uv.lock"])
def test_an_index_s_password_does_not_ship(tmp_path, name):
    root = make_project(tmp_path, {name: "-i https://me:hunter22pw@example.com/simple"})
    assert name not in contents(build_one(root))
    assert name in contents(build_one(write_tree(root, {name: "# azure-secrets==4.8.0b12"})))


def test_a_built_in_s_name_is_warned_of(tmp_path):
    assert "built-in's name" in hmapdev("init", "timer", cwd=tmp_path).stderr
    assert list(checked(tmp_path / "timer")) == ["name-built-in"]
    assert "name-built-in" in hmapdev("check", build_one(tmp_path / "timer")).stderr
    assert "built-in" not in hmapdev("init", "files", "--template=maibot", cwd=tmp_path).stderr
