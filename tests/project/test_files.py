import os
import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hmapdev.project.files import list_files
from hmapdev.project.problems import Report
from tests.support import git, write_tree

KEY = f"-----BEGIN {'PRIVATE'} KEY-----\n{'A' * 64}\n"


def listed(root, files=()):
    files = files if isinstance(files, dict) else dict.fromkeys(files, "")
    report = Report()
    names = set(list_files(write_tree(root, files), report))
    return names, {(problem.code, problem.file) for problem in report}


def test_defaults_leave_out_tooling_and_outputs(tmp_path):
    kept = {"plugin.py", "assets/图 1.png", "lib/build/step.py", "rawfile/tests/a.hmap"}
    dropped = [".git/HEAD", "env2/pyvenv.cfg", "env2/lib/x.py", "lib/__pycache__/a.pyc", "plg.json"]
    dropped += ["tests/x.py", "test_x.py", "dist/a", "build/a", "out/a.hmap", "rawfile/.gitkeep"]
    assert listed(tmp_path, [*kept, *dropped]) == (kept, set())


def test_secrets_stay_out_and_are_reported(tmp_path):
    secrets = {".env": "", "a/.env.prod": "", "rawfile/secrets.json": "", "innocent.txt": KEY}
    others = {"ca.pem": KEY.replace("PRIVATE KEY", "CERTIFICATE"), ".gitignore": ".env"}
    reported = {("secret-skipped", name) for name in secrets}
    assert listed(tmp_path, secrets | others) == ({"ca.pem"}, reported)


def test_a_sample_of_the_environment_stays_out_quietly(tmp_path):
    assert listed(tmp_path, {".env.example": "KEY=", "a.py": ""}) == ({"a.py"}, set())


def test_only_its_very_name_ships_a_secret(tmp_path):
    files = dict.fromkeys([".env", ".env.example", "secrets.json"], "")
    files[".hmapignore"] = "!*.json\n!.env.example\n.env"
    assert listed(tmp_path, files) == ({".env.example"}, {("secret-skipped", "secrets.json")})


def test_a_list_of_what_to_keep_brings_back_neither_history_nor_output(tmp_path):
    files = dict.fromkeys(["a/b.py", "a/c.txt", ".git/hook.py", "build/a/b.py"], "")
    assert listed(tmp_path, files | {".hmapignore": "*\n!*/\n!*.py"})[0] == {"a/b.py"}


def test_hmapignore_overrules_gitignore_and_the_defaults(tmp_path):
    files = dict.fromkeys(["a.bin", "b.bin", "rawfile/c.bin", "notes.md", "tests/data.txt"], "")
    files |= {
        "tests/__pycache__/x": "",
        ".gitignore": "*.bin",
        ".hmapignore": "!a.bin\n*.md\n!tests/",
    }
    assert listed(tmp_path, files)[0] == {"a.bin", "rawfile/c.bin", "tests/data.txt"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_ignore_files_as_people_save_them(tmp_path, encoding):
    files = {".gitignore": "私密.txt\r\nlogs/ \r\n".encode(encoding), "私密.txt": "", "logs/a": ""}
    assert listed(tmp_path, files | {"kept": ""}) == ({"kept"}, set())


def test_an_ignore_file_in_gbk_is_refused_unless_only_comments_are(tmp_path):
    assert listed(tmp_path, {".gitignore": "# 注释\na".encode("gbk"), "a": ""}) == (set(), set())
    files = {".gitignore": "私密.txt".encode("gbk")}
    assert listed(tmp_path, files)[1] == {("ignore-file", ".gitignore")}


@pytest.mark.parametrize(
    ("rules", "kept"), [("*.db\n/plugins/demo/b", {"c"}), ("*.db\nplugins/*", {"a.db", "b", "c"})]
)
def test_the_repositorys_rules_apply_unless_they_ignore_the_project(tmp_path, rules, kept):
    write_tree(tmp_path, {".git/HEAD": "", ".gitignore": rules})
    assert listed(tmp_path / "plugins/demo", ["a.db", "b", "c"])[0] == kept


def test_links(tmp_path):
    root = write_tree(tmp_path, {"outside": "", "p/real/a": "", "p/.env": ""}) / "p"
    links = {"out": "../outside", "gone": "nothing", "real/loop": "..", "ok": "real/a"}
    for name, target in (links | {"config": ".env", ".venv": "/"}).items():
        (root / name).symlink_to(target)
    os.mkfifo(root / "pipe")
    names, problems = listed(root)
    assert names == {"real/a", "ok"}
    assert {file for code, file in problems if code == "symlink"} == {"out", "gone", "real/loop"}
    assert ("secret-skipped", "config") in problems


def test_an_ignored_folder_is_never_entered(tmp_path):
    write_tree(tmp_path, {"node_modules/a/b": "", "big/a/b": "", ".gitignore": "big"})
    assert list_files(tmp_path, Report()).folders == [str(tmp_path)]


def test_what_is_remembered_yields_to_an_edit_that_keeps_size_and_time(tmp_path, monkeypatch):
    monkeypatch.setattr("hmapdev.base.files.SETTLED_NS", 0)
    assert listed(tmp_path, {"notes": "x" * len(KEY)})[0] == {"notes"}
    before = (tmp_path / "notes").stat()
    while (tmp_path / "notes").stat().st_ctime_ns == before.st_ctime_ns:
        (tmp_path / "notes").write_text(KEY)
        os.utime(tmp_path / "notes", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert listed(tmp_path)[0] == set()


TREE = ["a/a/a", "a/a/b.x", "a/b/a", "a/c.x", "b/a", "b/b/b", "b.x", "c"]
PATTERNS = st.builds(
    lambda lead, parts, tail: lead + "/".join(parts) + tail,
    st.sampled_from(["", "", "!", "/", "!/"]),
    st.lists(
        st.sampled_from(
            [
                "a",
                "b",
                "*",
                "**",
                "*.x",
                "[ac]",
                "?",
                "[!a]*",
                "*.*x",
                "b.x",
                "[a-b]",
                "\\a",
                "[[:alpha:]]",
                "[a",
            ]
        ),
        min_size=1,
        max_size=3,
    ),
    st.sampled_from(["", "", "/"]),
)
RULES = st.lists(PATTERNS, max_size=4).map("\n".join)


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(top=RULES, nested=RULES)
def test_gitignore_means_what_it_means_to_git(tmp_path_factory, top, nested):
    root = tmp_path_factory.getbasetemp() / "like_git"
    if not root.exists():
        subprocess.run(["git", "init", "-q", write_tree(root, dict.fromkeys(TREE, ""))], check=True)
    ours, _ = listed(root, {".gitignore": top, "a/.gitignore": nested})
    command = ["git", "ls-files", "--others", "--exclude-per-directory=.gitignore"]
    assert ours == set(subprocess.check_output(command, cwd=root, text=True).split()) & set(TREE)


@pytest.fixture
def repository(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.delenv("GIT_CONFIG_GLOBAL", raising=False)
    git(tmp_path, "init", "-q", "repo")
    return tmp_path / "repo"


def test_all_of_gits_ignore_sources_apply_in_gits_order(tmp_path, repository):
    write_tree(tmp_path, {".config/git/ignore": "*.mine\n", "other": "c\n"})
    write_tree(repository, {".git/info/exclude": "/p/a\n!kept.mine\nb\n", ".gitignore": "!b\n"})
    names = ["a", "b", "c", "x.mine", "kept.mine"]
    assert listed(repository / "p", names) == ({"b", "c", "kept.mine"}, set())
    git(repository, "config", "--global", "core.excludesFile", "~/other")
    assert listed(repository / "p")[0] == {"b", "x.mine", "kept.mine"}
    git(repository, "config", "core.ignoreCase", "true")
    assert "C" not in listed(repository / "p", ["C"])[0]


def test_a_linked_work_tree_shares_the_exclude_file_and_a_committed_loss_is_told(repository):
    write_tree(repository, {".git/info/exclude": "notes\nlib/\n", "lib/words": ""})
    git(repository, "add", "-f", ".")
    git(repository, "commit", "-qm", "first")
    git(repository, "worktree", "add", "-q", "../linked")
    assert listed(repository.parent / "linked", ["notes", "a"]) == (
        {"a"},
        {("ignored-here", "lib")},
    )


def test_logs_and_backups_stay_out_but_code_about_logs_ships(tmp_path):
    kept = {"logs/__init__.py", "catalog.txt", "a.log.py", "rawfile/sample.log"}
    dropped = ["logs/chat.log", "logs/2027/01.jsonl", "bot.log.1", "plugin.py.old", "a.toml.bak"]
    assert listed(tmp_path, [*kept, *dropped]) == (kept, set())
