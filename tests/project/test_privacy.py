"""One policy for `build`, `pack`, source archives and `check BUNDLE`."""

import json
import subprocess

import pytest

from hmapdev.build.builder import Options
from hmapdev.build.pack import BuiltPlugin
from hmapdev.bundle.unpack import unpack
from hmapdev.bundle.writer import Writer
from hmapdev.families.go.privacy import screen_compiled_files
from hmapdev.families.registry import open_builder, private_files_in_bundle
from hmapdev.project.problems import CheckError, Report
from tests.build.projects import build_one, make_project, problems
from tests.build.test_audit import found
from tests.bundle.helpers import contents, plugin
from tests.families.maibot import helpers as maibot
from tests.families.xiaoqing import helpers as xiaoqing
from tests.project.test_files import KEY, listed
from tests.support import git, hmapdev, write_tree

RANDOM = "q7Zt3Lw9Rk2Vb8Nc5Hs1Jd6Mf4Gp0YaEuTi"
OPENAI, GITHUB = "sk-" + f"proj-{RANDOM}", "ghp" + f"_{RANDOM}A"
PRIVATE = {
    "secrets.toml": "",
    "credentials.json": "",
    "token.txt": "",
    "cookies.txt": "",
    "Secrets - 副本 (2).yaml": "",
    "config/config.toml": f'[model]\nkey = "{OPENAI}"',
    "notes.md": f"Authorization: Bearer {GITHUB}".encode("utf-16"),
    "late.txt": "filler\n" * 20_000 + "sk-" + RANDOM,
    "app.yaml": "napcat:\n  access_token: hunter2hunter2",
    "db.ini": "url = postgres://bot:s3cr3tword@db/chat",
    "jar": "# Netscape HTTP Cookie File\n",
    "users.db": b"SQLite format 3\0\0" + GITHUB.encode(),
}
ORDINARY = {
    "tokens.txt": "a 1",
    "fortune_cookies.json": "[]",
    "secrets.example.toml": 'api_key = "your-key-123"\ntoken = ""',
    "README.md": f"Use sk-{'x' * 40}, sk-proj-YOUR_KEY_GOES_RIGHT_HERE or AKIAIOSFODNN7EXAMPLE.",
    "zh.json": '{"password": "Password", "bos_token": "<|reserved_0|>", "max_tokens": 12345678}',
    "env.yaml": "token: ${BOT_TOKEN_2}\ntoken_url: https://example.org/v2",
    "style.css": ".sk-toggleable-label-arrow-before-something-long {}",
    "tokens.py": f"task-{RANDOM}\nhead = '-----BEGIN RSA {'PRIVATE'} KEY-----'",
}


def pack(folder):
    report = Report()
    built = BuiltPlugin(folder, private_files_in_bundle, None, report)
    return built.write(Writer(folder), folder.with_suffix(".hmap")).path


def test_build_pack_and_check_agree(tmp_path):
    files = PRIVATE | ORDINARY
    reported = {("secret-skipped", name) for name in PRIVATE}
    assert listed(tmp_path / "project", files) == (set(ORDINARY), reported)
    packed = contents(pack(write_tree(tmp_path / "built", plugin(files))))
    assert files.keys() & packed.keys() == ORDINARY.keys()
    assert found(tmp_path / "a.hmap", plugin(files)) == {("secret-packed", n) for n in PRIVATE}


@pytest.mark.parametrize("secret", [OPENAI, GITHUB, KEY])
def test_in_code_it_is_an_error_with_its_line_and_is_not_repeated(tmp_path, secret):
    code = {"keys.py": f'import os\nKEY = """{secret}"""'}
    said = problems(make_project(tmp_path / "p", code))
    assert list(said) == ["secret-in-code"]
    assert said["secret-in-code"].startswith("keys.py:2: holds a")
    assert secret not in said["secret-in-code"]
    assert not (tmp_path / "p/dist").exists()
    with pytest.raises(CheckError, match=r"keys\.py:2"):
        pack(write_tree(tmp_path / "built", plugin(code)))


def test_what_the_author_names_ships_and_passes_until_someone_edits_it(tmp_path):
    files = {"keys.py": f"KEY = '{OPENAI}'", "token.txt": "demo"}
    bundle = build_one(
        make_project(tmp_path / "p", files | {".hmapignore": "!keys.py\n!/token.txt"})
    )
    assert files.keys() <= contents(bundle).keys()
    assert found(bundle) == set()
    unpack(bundle, tmp_path / "out")
    write_tree(tmp_path / "out", {".hmap/temp/upload.png": "", ".hmap/added.json": ""})
    assert pack(tmp_path / "out").read_bytes() == bundle.read_bytes()
    assert "token.txt" not in contents(pack(write_tree(tmp_path / "out", {"token.txt": "real"})))


def test_published_packages_are_not_the_authors_secrets(tmp_path):
    vendored = {
        "lib/a-1.dist-info/RECORD": "a/keys.py,sha256=x,1\na/test.key,,\n",
        "lib/a/keys.py": GITHUB,
        "lib/a/test.key": KEY,
        "rawfile/node_modules/b/.npmrc": "",
        "vendor/modules.txt": "",
        "vendor/c/c.go": GITHUB,
    }
    own = {"lib/a/.env": ""}
    assert listed(tmp_path, vendored | own) == (set(vendored), {("secret-skipped", "lib/a/.env")})


def shipped(root):
    project = open_builder(root, Options(), Report()).project
    names = set(project.files) - {"_manifest.json", "plugin.py"}
    return names, {(problem.code, problem.file) for problem in project.report}


def test_a_maibot_plugins_live_files_stay_out(tmp_path):
    live = [
        "config.toml",
        "config.bak.toml",
        "config - 副本.toml",
        "config_back/a",
        "data/users.db",
    ]
    live += ["store.sqlite3", "store.sqlite3-wal"]
    own = {"config.example.toml", "config.py", "data/__init__.py", "pyproject.toml"}
    root = maibot.folder(tmp_path, files=dict.fromkeys([*live, *own], ""))
    (root / "settings").symlink_to("config.toml")
    (root / "kept").symlink_to("data")
    names, said = shipped(root)
    assert names == own | {"kept/__init__.py"}
    assert {code for code, _ in said} == {"config-skipped", "data-skipped"}
    assert shipped(write_tree(root, {".hmapignore": "!*.toml\n!*/"}))[0] == names


def test_a_committed_config_ships_while_it_is_unchanged_and_has_no_secret(tmp_path):
    files = {"config.toml": 'key = ""\n', "data/words.json": "[]", ".gitignore": "config.toml"}
    root = maibot.folder(tmp_path, files=files)
    git(tmp_path, "init", "-q")

    def commit(changes):
        git(write_tree(root, changes), "add", "-f", ".")
        git(root, "commit", "-qm", "change")

    assert shipped(root)[0] == set()
    commit({})
    write_tree(root, {"config.toml": 'key = ""\r\n'})
    assert shipped(root) == ({"config.toml", "data/words.json"}, set())
    subprocess.run(["git", "update-index", "--assume-unchanged", "config.toml"], cwd=root)
    write_tree(root, {"config.toml": "admin = 10001\n"})
    assert shipped(root) == ({"data/words.json"}, {("config-skipped", "config.toml")})
    git(root, "update-index", "--no-assume-unchanged", "config.toml")
    commit({"config.toml": f'api_key = "{RANDOM}"'})
    assert shipped(root) == ({"data/words.json"}, {("secret-skipped", "config.toml")})


@pytest.mark.parametrize(
    ("family", "live"),
    [("maibot", "plugins/demo/config.toml"), ("xiaoqing", "plugins/demo/data/a")],
)
def test_an_installed_folder_is_packed_without_its_live_files(tmp_path, family, live):
    files = plugin({f".hmap/{family}.json": "{}", live: "", "plugins/demo/main.py": ""})
    packed = contents(pack(write_tree(tmp_path / "demo", files)))
    assert files.keys() - packed.keys() == {live}
    assert found(tmp_path / "a.hmap", files) == {("secret-packed", live)}


def test_data_that_was_asked_for_is_recorded_by_its_place(tmp_path):
    root = xiaoqing.folder(tmp_path, files={"data/a": "", ".hmapignore": "!/data/"})
    bundle = build_one(root)
    assert json.loads(contents(bundle)[".hmap/files.json"])["approved"] == ["plugins/demo/data/a"]
    assert found(bundle) == set()


def test_what_go_would_compile_in_is_screened_though_it_is_ignored(tmp_path):
    embeds = '//go:embed "secrets.json" web all:more\nvar files embed.FS'
    files = {"plugin.go": embeds, "local.go": f'\nconst key = "{OPENAI}"', "a_test.go": OPENAI}
    files |= dict.fromkeys(["secrets.json", "web/.env", "web/a.html", "more/.env"], "")
    root = make_project(tmp_path, files | {".gitignore": "local.go\n*.html"}, language="go")
    project = open_builder(root, Options(), Report()).project
    screen_compiled_files(project)
    errors = {(problem.file, problem.line) for problem in project.report.errors}
    assert errors == {("local.go", 2), ("secrets.json", None), ("more/.env", None)}


def test_a_secret_is_found_at_the_end_of_much_text(tmp_path):
    filler = "an ordinary line\n" * 60_000
    private = {f"private{n}.txt": f"{filler * (1 + n % 2)}{'x' * n} {GITHUB}" for n in range(4)}
    ordinary = {f"ordinary{n}.txt": filler + "x" * n for n in range(4)}
    folder = write_tree(tmp_path / "built", plugin(private | ordinary))
    warned = hmapdev("pack", folder, "-o", tmp_path / "a.hmap").stderr
    for name, text in private.items():
        assert f"{name}: left out as a secret: line {len(text.splitlines())} holds" in warned
    assert contents(tmp_path / "a.hmap").keys() & {*private, *ordinary} == ordinary.keys()
