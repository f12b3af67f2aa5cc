import re

import pytest

from tests.docs.reader import blocks, shell
from tests.plugins import project
from tests.support import hmapdev


@pytest.mark.parametrize("family", ["xiaoqing", "maibot"])
def test_the_chat_pages_first_lines(tmp_path, family):
    lines = blocks(f"reference/authors/{family}.md", "sh")[0].replace("--target all", "")
    assert "未知命令" not in shell(lines, tmp_path)
    (archive,) = re.findall(r"dist/\S+\.zip", lines)
    assert (tmp_path / "greeter" / archive).is_file()


def test_the_sdk_pages_code_runs(tmp_path, start_plugin):
    code = "\n".join(blocks("reference/authors/python-sdk.md", "python"))
    plugin = start_plugin(project(tmp_path, "weather", code), settings={"token": "s3cret"})
    assert plugin.call("weather_forecast", city="北京") == {"content": "北京: 20 °C"}
    assert plugin.call("output_send__weather", payload="hi") == {"status": "sent"}


def test_the_bot_pages_code_runs(tmp_path, start_plugin):
    bot = start_plugin(
        project(tmp_path, "dice", "\n".join(blocks("reference/authors/chat-sdk.md", "python")))
    )
    assert bot.say("/掷骰 3 1") == ["3"]
    assert bot.say("/roll 两个")[0] in blocks("reference/authors/chat-sdk.md", "console")[0]
    assert bot.say("/recap")[0].splitlines()[0].endswith("：/掷骰 3 1")
    assert bot.say("d1") == ["1"]
    assert bot.say("/guess") + bot.say("立着") == ["正面还是反面？", "猜错了"]
    assert bot.actions("/avatar")[0]["params"]["message"][1]["type"] == "image"
    assert bot.run_job("greet")[-1]["action"] == "send_group_msg"


def test_the_testing_pages_test_passes(tmp_path):
    hmapdev("init", "qqbot", cwd=tmp_path)
    test = tmp_path / "qqbot/tests/test_page.py"
    test.write_text(blocks("reference/authors/testing.md", "python")[0], "utf-8")
    assert "2 passed" in shell("pytest", tmp_path / "qqbot")
