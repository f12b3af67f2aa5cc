import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from hmapdev import __version__
from tests.guides import GUIDES, fences
from tests.index.test_registries import nonebot_entry
from tests.plugins import project
from tests.support import HMAPDEV, REPOSITORY, hmapdev, without_network

PAGES = sorted([*REPOSITORY.glob("README*.md"), *(REPOSITORY / "docs").rglob("*.md")])
TRANSLATED = [page for page in PAGES if page.with_suffix(".zh.md") in PAGES]


def blocks(page, language):
    return [text for info, text in fences(REPOSITORY / page) if info == language]


def links(page):
    """The path and anchor of each link within the repository."""
    return re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))


def page_name(page):
    return str(page.relative_to(REPOSITORY))


def shell(script, folder):
    path = os.pathsep.join([str(Path(HMAPDEV).parent), os.environ["PATH"]])
    # `set -e` alone would overlook a failure on the left of `&&`.
    checked = "".join(f"{{ {line}\n}} || exit 1\n" for line in script.splitlines())
    done = subprocess.run(
        ["sh", "-c", checked], cwd=folder, env=os.environ | {"PATH": path}, capture_output=True
    )
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


def test_the_readmes_three_lines_are_what_the_quick_start_runs(tmp_path):
    lines = blocks("README.md", "sh")[0]
    assert '"content": "Hello, 小青!"' in shell(lines, tmp_path)
    assert len(list(tmp_path.glob("qqbot/dist/*.hmap"))) == 4
    assert blocks("README.md", "python")[0] in (tmp_path / "qqbot/plugin.py").read_text()
    assert re.sub(" +#.*", "", lines) in (REPOSITORY / "examples/quickstart.sh").read_text("utf-8")


def test_the_readmes_other_projects(tmp_path):
    pytest.importorskip("lupa")
    lines = blocks("README.md", "sh")[4]
    assert "未知命令" not in shell(lines, tmp_path)


def test_the_readmes_published_plugin_answers(tmp_path, monkeypatch):
    """The registry's entry is at hand, and the stranger's code runs with no network."""
    offline = " ".join(without_network())
    entry = nonebot_entry("roll", "0.2.3", time="2023-10-18T02:03:43Z")
    (tmp_path / "plugins.json").write_text(json.dumps([entry]))
    monkeypatch.setenv("HMAPDEV_HOME", str(tmp_path / "home"))
    lines = re.sub(r"https://\S+/", "./", blocks("README.md", "sh")[3])
    assert "骰子" in shell(lines.replace("hmapdev say", f"{offline} hmapdev say"), tmp_path)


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
    assert bot.say("/recap")[0].splitlines()[0].endswith("：/掷骰 3 1")
    assert bot.say("d1") == ["1"]
    assert bot.say("/guess") + bot.say("立着") == ["正面还是反面？", "猜错了"]
    assert bot.actions("/avatar")[0]["params"]["message"][1]["type"] == "image"
    assert bot.run_job("greet")[-1]["action"] == "send_group_msg"


def test_the_testing_pages_test_passes(tmp_path):
    hmapdev("init", "qqbot", cwd=tmp_path)
    test = tmp_path / "qqbot/tests/test_page.py"
    test.write_text(blocks("docs/testing.md", "python")[0], "utf-8")
    assert "2 passed" in shell("pytest", tmp_path / "qqbot")


def test_the_readme_and_every_guide_are_in_chinese_too():
    english = [page for page in GUIDES.glob("*.md") if page.suffixes == [".md"]]
    assert {REPOSITORY / "README.md", *english} <= set(TRANSLATED)


@pytest.mark.parametrize("page", TRANSLATED, ids=page_name)
def test_a_chinese_page_has_the_same_commands_and_output(page):
    def without_comments(page):
        return [(info, re.sub(" +# .*", "", text)) for info, text in fences(page)]

    assert without_comments(page.with_suffix(".zh.md")) == without_comments(page)


@pytest.mark.parametrize("name", ["README.md", "README.zh.md"])
def test_the_readme_lists_every_page(name):
    listed = {path.replace(".zh", "") for path, _ in links(REPOSITORY / name)}
    pages = {page_name(page) for page in PAGES if page.suffixes == [".md"]}
    assert pages - listed <= {"README.md"}


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_somewhere(page):
    for path, anchor in links(page):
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
