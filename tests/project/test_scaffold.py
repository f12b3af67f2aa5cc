import json
import shutil
import subprocess
import sys
from importlib.metadata import Distribution

import pytest

from hmapdev.base.errors import HmapError
from hmapdev.families.registry import family_with
from hmapdev.project import scaffold
from tests.support import hmapdev, write_tree


def create(parent, name="demo", template="basic", sdk=None):
    scaffold.create(parent, name, family_with(template, "python"), template, sdk)
    return parent / name


def test_a_new_project_is_clean_and_passes_its_own_test(tmp_path):
    hmapdev("init", "my-bot", cwd=tmp_path)
    assert hmapdev("check", "my-bot", "--frozen", cwd=tmp_path).stdout == "No problems\n"
    command = [sys.executable, "-m", "pytest", "-q"]
    done = subprocess.run(command, cwd=tmp_path / "my-bot", capture_output=True, text=True)
    assert "1 passed" in done.stdout, done.stdout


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
