import json
import re

import pytest

from hmapdev import __version__
from tests.docs.reader import Reader, blocks, shell
from tests.index.test_registries import nonebot_entry
from tests.support import REPOSITORY, hmapdev, without_network

README = REPOSITORY / "README.md"


def test_the_readmes_three_lines_are_what_the_quick_start_runs(tmp_path):
    lines = blocks(README, "sh")[0]
    assert '"content": "Hello, 小青!"' in shell(lines, tmp_path)
    assert len(list(tmp_path.glob("qqbot/dist/*.hmap"))) == 4
    assert blocks(README, "python")[0] in (tmp_path / "qqbot/plugin.py").read_text()
    assert re.sub(" +#.*", "", lines) in (REPOSITORY / "examples/quickstart.sh").read_text("utf-8")


def test_the_readmes_other_projects(tmp_path):
    pytest.importorskip("lupa")
    Reader(tmp_path).follow(README)


def test_the_readmes_published_plugin_answers(tmp_path, monkeypatch):
    """The registry's entry is at hand, and the stranger's code runs with no network."""
    offline = " ".join(without_network())
    entry = nonebot_entry("roll", "0.2.3", time="2023-10-18T02:03:43Z")
    (tmp_path / "plugins.json").write_text(json.dumps([entry]))
    monkeypatch.setenv("HMAPDEV_HOME", str(tmp_path / "home"))
    lines = re.sub(r"https://\S+/", "./", blocks(README, "sh")[3])
    assert "骰子" in shell(lines.replace("hmapdev say", f"{offline} hmapdev say"), tmp_path)


def test_version_help_and_completion():
    assert hmapdev("--version").stdout == f"hmapdev {__version__}\n"
    assert "build" in hmapdev("--help").stdout
    assert "build" in hmapdev("biuld", status=2).stderr
    asking = {
        "_HMAPDEV_COMPLETE": "complete_bash",
        "COMP_WORDS": "hmapdev sdk l",
        "COMP_CWORD": "2",
    }
    assert sorted(hmapdev(env=asking).stdout.split()) == ["latest", "list"]
