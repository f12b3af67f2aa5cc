import os
import re
import subprocess
from pathlib import Path

import pytest

from hmapdev import __version__
from tests.plugins import project
from tests.support import HMAPDEV, REPOSITORY, hmapdev

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


def blocks(page, language):
    text = (REPOSITORY / page).read_text("utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)


def shell(script, folder):
    path = os.pathsep.join([str(Path(HMAPDEV).parent), os.environ["PATH"]])
    # `set -e` alone would overlook a failure on the left of `&&`.
    checked = "".join(f"{{ {line}\n}} || exit 1\n" for line in script.splitlines())
    done = subprocess.run(
        ["sh", "-c", checked], cwd=folder, env=os.environ | {"PATH": path}, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


def test_the_readmes_three_lines_are_what_the_quick_starts_run(tmp_path):
    lines = blocks("README.md", "sh")[1]
    assert '"content": "Hello, 小青!"' in shell(lines, tmp_path)
    assert len(list(tmp_path.glob("qqbot/dist/*.hmap"))) == 4
    assert blocks("README.md", "python")[0] in (tmp_path / "qqbot/plugin.py").read_text()
    for other in ("examples/quickstart.sh", "docs/quickstart.zh.md"):
        assert re.sub(" +#.*", "", lines) in (REPOSITORY / other).read_text("utf-8")


def test_the_readmes_other_projects(tmp_path):
    pytest.importorskip("lupa")
    lines = blocks("README.md", "sh")[2]
    assert "未知命令" not in shell(lines, tmp_path)
    assert blocks("docs/quickstart.zh.md", "sh")[2] in lines


@pytest.mark.parametrize("family", ["xiaoqing", "maibot"])
def test_the_chat_pages_first_lines(tmp_path, family):
    lines = blocks(f"docs/{family}.md", "sh")[0].replace("--target all", "")
    assert "未知命令" not in shell(lines, tmp_path)
    (archive,) = re.findall(r"dist/\S+\.zip", lines)
    assert (tmp_path / "greeter" / archive).is_file()


def test_the_sdk_pages_code_runs(tmp_path, start_plugin):
    code = "\n".join(blocks("docs/python-sdk.md", "python"))
    plugin = start_plugin(project(tmp_path, "weather", code), settings={"token": "s3cret"})
    assert plugin.call("weather_forecast", city="北京") == {"content": "北京: 20 °C"}
    assert plugin.call("output_send__weather", payload="hi") == {"status": "sent"}


def test_the_bot_pages_code_runs(tmp_path, start_plugin):
    bot = start_plugin(project(tmp_path, "dice", "\n".join(blocks("docs/chat-sdk.md", "python"))))
    assert bot.say("/掷骰 3 1") == ["3"]
    assert bot.say("/roll 两个")[0] in blocks("docs/chat-sdk.md", "console")[0]
    assert bot.say("d1") == ["1"]
    assert bot.say("/guess") + bot.say("立着") == ["正面还是反面？", "猜错了"]
    assert bot.actions("/avatar")[0]["params"]["message"][1]["type"] == "image"
    assert bot.run_job("greet")[-1]["action"] == "send_group_msg"


def test_the_testing_pages_test_passes(tmp_path):
    hmapdev("init", "qqbot", cwd=tmp_path)
    test = tmp_path / "qqbot/tests/test_page.py"
    test.write_text(blocks("docs/testing.md", "python")[0], "utf-8")
    assert "2 passed" in shell("pytest", tmp_path / "qqbot")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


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
