"""Where a project's packages come from."""

import json
import subprocess
from http.server import SimpleHTTPRequestHandler

import pytest

from hmapdev.base.errors import HmapError
from hmapdev.build.builder import Options
from hmapdev.build.dependencies.poetry import as_requirement
from hmapdev.build.dependencies.pyproject import PoetryPackage
from hmapdev.families.local import snapshot
from hmapdev.families.registry import family_with, open_builder
from hmapdev.project.dates import Dates
from hmapdev.project.problems import Report
from hmapdev.project.scaffold import create
from tests.build.dependencies.bundles import locked, run_in
from tests.build.dependencies.test_manage import managing
from tests.build.dependencies.wheels import write_wheel
from tests.build.projects import build, build_one, make_project, plugin_code, problems
from tests.bundle.helpers import contents
from tests.support import hmapdev, write_tree

pytestmark = pytest.mark.usefixtures("wheels")

PROJECT = '[project]\nname = "demo"\nversion = "1"\n'
# It packs every file that it can see, as a careless backend would.
BACKEND = """
import pathlib, zipfile
def build_wheel(folder, *_, **__):
    name = pathlib.Path.cwd().joinpath("pyproject.toml").read_text().split('"')[1]
    info, wheel = f"{name}-1.dist-info", f"{name}-1-py3-none-any.whl"
    files = {str(path): path.read_text() for path in pathlib.Path(name).iterdir()}
    files[f"{info}/METADATA"] = f"Metadata-Version: 2.1\\nName: {name}\\nVersion: 1\\n"
    if name == "common":
        files[f"{info}/METADATA"] += f"Requires-Dist: inner @ {pathlib.Path.cwd().as_uri()}\\n"
    files[f"{info}/WHEEL"] = "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n"
    files[f"{info}/RECORD"] = "".join(f"{each},,\\n" for each in [*files, f"{info}/RECORD"])
    with zipfile.ZipFile(f"{folder}/{wheel}", "w") as archive:
        for member, text in files.items():
            archive.writestr(member, text)
    return wheel
"""


def library(folder, name="common", more=""):
    table = f'[project]\nname = "{name}"\nversion = "1"\n{more}\n'
    table += '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    files = {"pyproject.toml": table, "backend.py": BACKEND, f"{name}/__init__.py": "N = 1"}
    return write_tree(folder, files)


def declared(root, **options):
    return open_builder(root, Options(**options), Report()).declared()


@pytest.mark.parametrize("template", ["basic", "chat", "xiaoqing", "maibot"])
def test_every_family_reads_the_usual_files(tmp_path, template):
    create(tmp_path, "demo", family_with(template, "python"), template, None)
    root = tmp_path / "demo"
    write_tree(
        root, {"pyproject.toml": PROJECT + 'dependencies = ["a>1"]', "requirements.txt": "b"}
    )
    assert sorted(declared(root).requirements) == ["a>1", "b"]
    write_tree(root, {"pyproject.toml": '[tool.poetry.dependencies]\npython = "^3.9"\nc = "^2.1"'})
    assert sorted(declared(root).requirements) == ["b", "c>=2.1,<3"]


def test_files_for_development_leave_the_bundle_as_it_was(wheels, needing):
    write_wheel(wheels, "a")
    before = contents(build_one(root := needing("a>=1")))
    lock = root / "plg.lock"
    lock.write_text(lock.read_text().replace('"format": 3', '"format": 2'))
    table = PROJECT + 'dependencies = ["a", "pytest-cov", "Ruff", "homeagent", "faker"]\n'
    table += '[project.optional-dependencies]\nx = ["b"]\n[dependency-groups]\ndev = ["c"]\n'
    files = {
        "pyproject.toml": table + '[tool.uv]\nexclude-newer = "2020-01-01"',
        "requirements.txt": "-e .\n-e ../hmapdev\ngit+https://example.com/tool\nmypy",
        ".hmapignore": "pyproject.toml\nrequirements.txt",
    }
    assert contents(build_one(write_tree(root, files), frozen=True)) == before
    assert problems(root, frozen=True).keys() == {"dependency-skipped", "lock-undated"}
    write_wheel(wheels, "faker")
    assert managing(root).add(["faker"]) == ["+ faker 1.0"]
    assert (root / "pyproject.toml").read_text() == files["pyproject.toml"]


def test_maibot_s_sdk_is_not_chosen_by_a_pin_for_editors(tmp_path):
    create(tmp_path, "demo", family_with("maibot", "python"), "maibot", None)
    table = PROJECT + 'dependencies = ["maibot-plugin-sdk==2.0.0"]'
    assert declared(write_tree(tmp_path / "demo", {"pyproject.toml": table})).requirements == []


def test_a_tool_ships_if_it_is_imported_and_anything_can_be_excluded(tmp_path):
    files = {"requirements.txt": "black\nruff\nb\nc", "plugin.py": plugin_code(imports="black")}
    root = make_project(tmp_path / "demo", files, exclude_dependencies=["B"])
    assert declared(root).requirements == ["black", "c"]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"version": "^0.2.3"}, "a>=0.2.3,<0.3"),
        ({"version": "^0.0.3"}, "a>=0.0.3,<0.0.4"),
        ({"version": "^0"}, "a>=0,<1"),
        ({"version": "^2.0.0rc1"}, "a>=2.0.0rc1,<3"),
        ({"version": "~1.2.3"}, "a>=1.2.3,<1.3"),
        ({"version": "~1"}, "a>=1,<2"),
        ({"version": "~=1.2"}, "a~=1.2"),
        ({"version": "1.*"}, "a==1.*"),
        ({"version": ">= 1, < 2 !=1.5"}, "a>=1,<2,!=1.5"),
        ({"version": "^1 || ^2"}, "a>=2,<3"),
        ({"version": "^10 || ^9.1"}, "a>=10,<11"),
        ({"extras": ("x",), "python": "<3.11"}, "a[x] ; python_version < '3.11'"),
        (
            {"git": "git@example.com:me/a.git", "tag": "v1"},
            "a @ git+ssh://git@example.com/me/a.git@v1",
        ),
    ],
)
def test_poetry_s_spellings(given, expected):
    assert as_requirement("a", PoetryPackage(**given)) == expected


@pytest.mark.parametrize(
    ("file", "before", "after"),
    [
        ("requirements.txt", "a  # 网络\n", "a  # 网络\nb>=1.0\n"),
        (
            "pyproject.toml",
            PROJECT + 'dependencies = [\n  "a",  # 网络\n]\n',
            PROJECT + 'dependencies = [\n  "a",  # 网络\n  "b>=1.0",\n]\n',
        ),
        (
            "pyproject.toml",
            '[tool.poetry.dependencies]\npython = "^3.9"\na = "^1"  # 网络\n',
            '[tool.poetry.dependencies]\npython = "^3.9"\na = "^1"  # 网络\nb = ">=1.0"\n',
        ),
    ],
)
def test_the_list_in_use_is_the_one_edited(wheels, needing, file, before, after):
    def saved(text):
        return text.replace("\n", "\r\n").encode("utf-8-sig")

    for name in "ab":
        write_wheel(wheels, name)
    root = write_tree(needing(), {file: saved(before)})
    manifest = (root / "plg.json").read_bytes()
    assert managing(root).add(["b"]) == ["+ a 1.0", "+ b 1.0"]
    assert ((root / file).read_bytes(), problems(root, frozen=True)) == (saved(after), {})
    assert managing(root).remove(["b"]) == ["- b 1.0"]
    assert [(root / name).read_bytes() for name in (file, "plg.json")] == [saved(before), manifest]


@pytest.mark.parametrize(
    "files",
    [
        {"requirements.txt": "-e ../../共享 库"},
        {"pyproject.toml": '[tool.poetry.dependencies]\ncommon = {path = "../../共享 库"}'},
        {"pyproject.toml": PROJECT + 'dependencies = ["common @ {root:uri}/../../共享%20库"]'},
        {
            "pyproject.toml": PROJECT + 'dependencies = ["common>=1"]\n'
            '[tool.uv.sources]\ncommon = {path = "../../共享 库", editable = true}'
        },
        {
            "pyproject.toml": PROJECT + 'dependencies = ["common"]',
            "../../pyproject.toml": '[tool.uv.workspace]\nmembers = ["plugins/*", "共享 库"]\n'
            "[tool.uv.sources]\ncommon = {workspace = true}",
        },
    ],
)
def test_each_way_to_name_a_sibling(tmp_path, files):
    library(tmp_path / "共享 库", more='dependencies = ["a", "homeagent"]')
    found = declared(make_project(tmp_path / "plugins/demo", files))
    assert (found.folders, found.requirements) == ({"common": "../../共享 库"}, ["a"])


def test_a_sibling_is_vendored_with_what_it_needs_and_without_its_secrets(tmp_path, wheels):
    for name in ("a", "inner"):
        write_wheel(wheels, name)
    more = 'dependencies = ["a", "inner"]\n[tool.uv.sources]\ninner = {path = "../inner"}'
    common = write_tree(library(tmp_path / "common", more=more), {"common/.env": "KEY=1"})
    library(tmp_path / "inner", "inner")
    root = make_project(tmp_path / "demo", {"plugin.py": plugin_code(imports="common")})
    said = hmapdev("add", "../common", cwd=root).stdout
    assert said == "+ a 1.0\n+ common ../common\n+ inner ../inner\n"
    before = snapshot(root).stamps
    (common / "common/__init__.py").write_text("N = 2")
    assert snapshot(root).stamps != before
    bundle = build_one(root, frozen=True)
    code = "import a, inner, common; print(a.VERSION, inner.N, common.N)"
    assert run_in(bundle, tmp_path / "unpacked", code) == "1.0 1 2"
    assert contents(bundle)[".hmap/lib/common-1.dist-info/METADATA"].endswith(b"Dist: inner\n")
    assert ".hmap/lib/common/.env" not in contents(bundle)
    assert "../common/common/.env" in problems(root)["secret-skipped"]
    (common / "common/__init__.py").write_text("N = 3")
    assert contents(build_one(root, frozen=True))[".hmap/lib/common/__init__.py"] == b"N = 3"


def test_a_wheel_in_the_repository_is_locked_by_its_relative_path(tmp_path):
    root = make_project(tmp_path / "demo", {"requirements.txt": "./my 轮/a-1.0-py3-none-any.whl"})
    write_wheel(root / "my 轮", "a")
    assert ".hmap/lib/a/__init__.py" in contents(build_one(root))
    assert str(tmp_path) not in (root / "plg.lock").read_text()


@pytest.mark.parametrize("line", ["../private", "x @ ./link", "-r ../list.txt", "-r linked.txt"])
def test_a_clone_reaches_nothing_outside_its_repository(tmp_path, line):
    library(tmp_path / "private")
    (tmp_path / "list.txt").write_text("private-word")
    root = make_project(tmp_path / "demo", {"requirements.txt": line, ".hmapignore": "link*"})
    (root / "link").symlink_to("../private")
    (root / "linked.txt").symlink_to("../list.txt")
    assert "outside" in problems(root, checkout=root)["dependency"]
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    assert "outside" in problems(root)["dependency"]


@pytest.mark.parametrize("scheme", ["file://", "FILE://localhost", "git+file://", ""])
def test_a_stranger_may_not_name_a_file_by_its_whole_address(tmp_path, needing, scheme):
    root = needing(f"a @ {scheme}{write_wheel(tmp_path / 'private', 'a')}")
    assert "outside" in problems(root, checkout=root)["dependency"]


def test_an_unknown_scheme_is_judged_as_the_path_that_it_is(tmp_path, needing):
    root = needing(f"a @ x:/../../private/{write_wheel(tmp_path / 'private', 'a').name}")
    (root / "x:").mkdir()
    assert "outside" in problems(root, checkout=root)["dependency"]


def test_a_build_may_not_ask_for_the_user_s_files(tmp_path, needing):
    wheel, common = write_wheel(tmp_path / "private", "a"), library(tmp_path / "common")
    table = (common / "pyproject.toml").read_text().replace("[]", f'["a @ {wheel.as_uri()}"]')
    write_tree(common, {"pyproject.toml": table})
    assert "not from an index" in problems(needing("common @ ../common"))["dependency"]


def test_a_private_name_is_not_asked_of_the_public_index(needing):
    table = PROJECT + 'dependencies = ["a"]\n[tool.uv.sources]\na = '
    root = write_tree(needing(), {"pyproject.toml": table + '{git = "https://example.com/a"}'})
    assert declared(root).requirements == ["a @ git+https://example.com/a"]
    table += '{index = "own"}\n[[tool.uv.index]]\nname = "own"\nexplicit = true'
    with pytest.raises(HmapError, match="an index of its own"):
        declared(write_tree(root, {"pyproject.toml": table}))


def test_packages_are_chosen_as_of_a_date(tmp_path, wheels, needing, web_server, monkeypatch):
    for name in "ab":
        for year in ("2021", "2022", "2023"):
            write_wheel(tmp_path / "index" / name, name, year)

    class Dated(SimpleHTTPRequestHandler):
        def __init__(self, *arguments):
            super().__init__(*arguments, directory=tmp_path / "index")

        def list_directory(self, path):
            names = [each.name for each in (tmp_path / "index" / self.path.strip("/")).iterdir()]
            times = {name: f"{name.split('-')[1]}-01-01T12:00:00Z" for name in names}
            files = [
                {"filename": n, "url": n, "hashes": {}, "upload-time": times[n]} for n in names
            ]
            body = json.dumps({"files": files}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/vnd.pypi.simple.v1+json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    monkeypatch.delenv("PIP_NO_INDEX")
    monkeypatch.setenv("TZ", "Asia/Kamchatka")
    monkeypatch.setenv("PIP_INDEX_URL", web_server(Dated))
    table = "[tool.uv]\nexclude-newer = 2022-01-01\nexclude-newer-package = {B = false}"
    build(root := write_tree(needing("a", "b"), {"pyproject.toml": table}))
    assert locked(root) == {"a": "2022", "b": "2023"}
    assert "lock-stale" in problems(root, frozen=True, dates=Dates("2021-06-01"))
    build(root, dates=Dates("2021-06-01", {"b": "2022-06-01T00:00:00Z"}))
    assert locked(root) == {"a": "2021", "b": "2022"}

    (root / "plg.lock").unlink()
    monkeypatch.setenv("PIP_INDEX_URL", web_server(SimpleHTTPRequestHandler) + "/index")
    monkeypatch.chdir(tmp_path)
    assert "gives no upload times" in problems(root)["dependency"]


def test_a_package_s_own_extras_are_not_asked_of_an_index(tmp_path):
    table = PROJECT + "dependencies = [\"Demo[All] ; os_name == 'posix'\"]\n"
    table += '[project.optional-dependencies]\nall = ["demo[x,all]"]\nx = ["a"]\ny = ["b"]'
    root = make_project(tmp_path / "demo", {"pyproject.toml": table})
    assert declared(root).requirements == ["a ; os_name == 'posix'"]


def test_a_workspace_s_member_needs_no_source(tmp_path):
    for name in ("common", "a"):
        library(tmp_path / name, name)
    write_tree(tmp_path, {"pyproject.toml": '[tool.uv.workspace]\nmembers=["*"]\nexclude=["a"]'})
    table = PROJECT + 'dependencies = ["common", "a"]'
    found = declared(make_project(tmp_path / "demo", {"pyproject.toml": table}))
    assert (found.folders, found.requirements) == ({"common": "../common"}, ["a"])


def test_constraints_bound_packages_and_require_none(wheels, needing):
    for version in ("1.0", "2.0", "3.0"):
        write_wheel(wheels, "a", version)
    files = {"requirements.txt": "-c pins.txt\na", "pins.txt": "a<3\nb==1"}
    build(root := write_tree(needing(), files))
    assert (locked(root), problems(root, frozen=True)) == ({"a": "2.0"}, {})
    build(write_tree(root, {"pins.txt": "a<2\nb @ ../b\n--no-index"}))
    assert (locked(root), list(problems(root))) == ({"a": "1.0"}, ["dependency-skipped"])


@pytest.mark.parametrize(
    ("table", "chosen", "needed"),
    [
        (PROJECT + 'requires-python = ">=3.19.2"', "3.19", ["3.19+"]),
        (PROJECT + 'requires-python = ">=3.8, <3.11"', "3.10", ["3.10"]),
        ('[tool.poetry.dependencies]\npython = "~3.18 || 3.20.*"', "3.18", ["3.18", "3.20+"]),
    ],
)
def test_the_pythons_that_a_project_supports_are_kept_to(tmp_path, table, chosen, needed):
    def needs():
        return json.loads(contents(build_one(root))[".hmap/launch.json"])["python"]

    root = make_project(tmp_path / "demo", {"pyproject.toml": table})
    assert open_builder(root, Options(), Report()).wanted(None).python == (chosen,)
    assert needs() == needed
    make_project(root, python="3.12")
    assert "rules out Python 3.12" in problems(root)["python-version"]
    assert needs() == ["3.10+"]
    make_project(root, ignore_checks=["python-version:requires-python"])
    assert needs() == ["3.10+"]


def test_what_git_ignores_in_a_sibling_s_package_is_named(tmp_path, needing):
    files = {".gitignore": "*_pb2.py\nnotes", "other/a_pb2.py": "", "notes": ""}
    common = write_tree(library(tmp_path / "other", "other"), files)
    root = needing("other @ ../other")
    assert "../other/other/a_pb2.py: is ignored" in problems(root)["dependency-skipped"]
    write_tree(common, {".hmapignore": "!/other/a_pb2.py"})
    assert ".hmap/lib/other/a_pb2.py" in contents(build_one(root))
    assert problems(root) == {}
