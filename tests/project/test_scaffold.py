import json
import re
import shutil
import subprocess
import sys
from importlib.metadata import Distribution

import pytest

from hmapdev.base.errors import HmapError
from hmapdev.families.registry import family_with
from hmapdev.project import scaffold
from tests.support import REPOSITORY, hmapdev, write_tree


def create(parent, name="demo", template="basic", sdk=None):
    scaffold.create(parent, name, family_with(template, "python"), template, sdk)
    return parent / name


def test_a_new_project_is_clean_and_passes_its_own_test(tmp_path):
    hmapdev("init", "my-bot", cwd=tmp_path)
    assert hmapdev("check", "my-bot", "--frozen", cwd=tmp_path).stdout == "No problems\n"
    command = [sys.executable, "-m", "pytest", "-q"]
    done = subprocess.run(command, cwd=tmp_path / "my-bot", capture_output=True, text=True)
    assert "1 passed" in done.stdout, done.stdout


@pytest.mark.parametrize(("version", "is_fetched"), [("1.3.0", False), ("1.9.0", True)])
def test_a_lua_workflow_installs_an_sdk_that_is_not_built_in(tmp_path, version, is_fetched):
    write_tree(tmp_path / "sdk", {"current": "main", "main/meta/meta.go": f'Version = "{version}"'})
    env = {"HOMEAGENT_SDK_DIR": str(tmp_path / "sdk")}
    hmapdev("init", "moon", "--lua", "--sdk", version, cwd=tmp_path, env=env)
    workflow = (tmp_path / "moon/.github/workflows/build.yml").read_text()
    assert re.findall("hmapdev sdk install (.*)", workflow) == (["main"] if is_fetched else [])


def test_a_failing_test_shows_the_authors_lines_and_none_of_ours(tmp_path):
    project = create(tmp_path)
    write_tree(project, {"tests/test_plugin.py": "def test(plugin): plugin.call('demo_helo')"})
    command = [sys.executable, "-m", "pytest", "-q"]
    shown = subprocess.run(command, cwd=project, capture_output=True, text=True).stdout
    assert "there is no tool 'demo_helo'" in shown
    assert set(re.findall(r"(\w+\.py):\d+", shown)) == {"test_plugin.py"}


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"name": "../up"}, "cannot name a plugin"),
        ({"name": "taken"}, "already exists"),
        ({"template": "nope"}, "no template nope"),
        ({"sdk": "1.2"}, '"1.2.0"'),
        ({"sdk": "9.9.0"}, "hmapdev sdk install v9.9.0"),
    ],
)
def test_a_refusal_writes_nothing(tmp_path, options, why):
    write_tree(tmp_path, {"taken/mine": ""})
    with pytest.raises(HmapError, match=why):
        create(tmp_path, **options)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["mine", "taken"]


@pytest.mark.parametrize(
    ("locale", "words"),
    [
        ({}, "A HomeAgent plugin"),
        ({"LANG": "zh_CN.UTF-8"}, "一个 HomeAgent 插件"),
        ({"LANG": "zh_CN.UTF-8", "LC_ALL": "en_US.UTF-8"}, "A HomeAgent plugin"),
        ({"LANG": "C.UTF-8", "LANGUAGE": "zh_TW:en"}, "一个 HomeAgent 插件"),
    ],
)
def test_the_locale_chooses_the_readme(tmp_path, monkeypatch, locale, words):
    for variable in ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"):
        monkeypatch.setenv(variable, locale.get(variable, ""))
    (readme,) = create(tmp_path).glob("README*")
    assert readme.name == "README.md"
    assert words in readme.read_text("utf-8")


def test_every_templates_readme_has_the_same_commands_and_names_in_chinese():
    def code(readme):
        spans = re.findall(r"```sh.*?```|`.*?`", readme.read_text("utf-8"), re.DOTALL)
        return {re.sub(r" +#.*|\.zh", "", span) for span in spans}

    readmes = list((REPOSITORY / "templates").rglob("README.md.j2"))
    assert readmes
    for readme in readmes:
        assert code(readme) == code(readme.with_name("README.zh.md.j2")), readme


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not installed")
@pytest.mark.parametrize("source", ["", "git+https://example.org/hmapdev.git@abc123"])
def test_the_workflow_is_valid(tmp_path, monkeypatch, source):
    monkeypatch.setattr(scaffold, "public_source", lambda _: source)
    workflow = create(tmp_path) / ".github/workflows/build.yml"
    subprocess.run(["actionlint", workflow], check=True)
    fallback = f" || '{source}'" if source else ""
    assert f"${{{{ vars.HMAPDEV_SOURCE{fallback} }}}}" in workflow.read_text()


GIT = {"vcs_info": {"vcs": "git", "commit_id": "abc123"}}


@pytest.mark.parametrize(
    ("origin", "source"),
    [
        ({"url": "https://example.org/h.git"} | GIT, "git+https://example.org/h.git@abc123"),
        ({"url": "https://example.org/h-1.whl"}, "https://example.org/h-1.whl"),
        ({"url": "https://user:token@example.org/h.git"} | GIT, ""),
        ({"url": "https://example.org/h-1.whl?token=1"}, ""),
        ({"url": "https://10.0.0.1/h.git"} | GIT, ""),
        ({"url": "https://git.internal/h.git"} | GIT, ""),
        ({"url": "file:///home/someone/hmapdev"}, ""),
    ],
)
def test_only_a_public_address_goes_into_the_workflow(tmp_path, origin, source):
    write_tree(tmp_path, {"direct_url.json": json.dumps(origin)})
    assert scaffold.public_source(Distribution.at(tmp_path)) == source
