import json
import os
import re
import shutil
import sys
import zipfile
from pathlib import Path

import pytest

from tests.napcat import GROUP
from tests.support import REPOSITORY, hmapdev, output_of, run_pytest


def test_the_whole_loop_from_the_built_bundle(bot):
    bot.model.call_tool("qqbot_get_message", id=1)
    meta = json.dumps({"group_id": GROUP})
    bot.model.call_tool("output_send__qqbot", payload="晴", type="text", meta=meta)
    bot.model.reply("Answered.")
    bot.hear("天气如何", group=GROUP)
    [notice] = bot.notices(1)
    bot.settle()
    told, read, sent = (request["messages"][-1]["content"] for request in bot.model.requests)
    assert bot.injections[0]["interrupt"]
    assert notice in told
    for part in ('"小明"', "qqbot_get_message(id=1)", "output_send__qqbot", meta, "automatically"):
        assert part in notice
    assert "天气如何" in read
    assert json.loads(sent) == {"status": "sent", "message_id": 7002}
    message = [{"type": "text", "data": {"text": "晴"}}]
    assert bot.napcat.actions == [("send_group_msg", {"group_id": GROUP, "message": message})]


def test_a_new_project_is_clean_and_passes_its_own_tests(tmp_path):
    hmapdev("init", "my-qq", "--template", "qq", cwd=tmp_path)
    assert hmapdev("check", "my-qq", "--frozen", cwd=tmp_path).stdout == "No problems\n"
    assert "2 passed" in run_pytest(tmp_path / "my-qq")


def test_it_passes_ruff(project):
    ruff = shutil.which("ruff", path=Path(sys.executable).parent) or pytest.skip("no ruff")
    options = "--no-cache", "--config", REPOSITORY / "pyproject.toml", "--target-version", "py310"
    output_of(ruff, "check", *options, cwd=project)
    output_of(ruff, "format", "--check", *options, cwd=project)


def test_it_needs_no_extension_and_no_package(project, bundle):
    code = "".join(path.read_text("utf-8") for path in project.glob("*.py"))
    assert not re.search(r'homeagent\.chat|call_extension|"x\.', code)
    with zipfile.ZipFile(bundle) as archive:
        assert not [name for name in archive.namelist() if name.startswith(".hmap/lib")]


def test_other_plugins_do_not_pay_for_its_imports():
    code = "import homeagent.main, sys; print(*sys.modules)"
    loaded = output_of(sys.executable, "-c", code, env=os.environ).split()
    assert "homeagent.plugin" in loaded
    assert not [name for name in loaded if name.startswith(("homeagent.onebot", "http"))]


@pytest.mark.parametrize("page", ["qq.md", "qq.zh.md"])
def test_the_tutorials_name_every_setting_and_tool(bot, page):
    text = (REPOSITORY / "docs/guides/authors" / page).read_text("utf-8")
    settings = bot.do(lambda: bot.runtime.settings.shown("qqbot"))
    tools = bot.runtime.supervisor.slots["qqbot"].offers.tools
    names = [*settings, *(tool.removeprefix("qqbot_") for tool in tools)]
    assert len(names) == 20
    assert [name for name in names if f"`{name}`" not in text] == []


def test_a_plain_def_tool_can_use_the_store(edited):
    tool = "@plugin.tool\ndef count():\n    return len(store.select('1'))\n\n\n"
    first = "@plugin.tool\nasync def get_message("
    with edited("plugin.py", first, tool + first) as bot:
        bot.hear("早")
        assert bot.call("qqbot_count") == 1
