"""Published plugins, as of a fixed day. They are strangers' code, so they run with no network."""

import pytest

from hmapdev.build.builder import Options
from hmapdev.families.local import build_for_host
from hmapdev.families.registry import open_builder
from hmapdev.project.problems import Report
from tests.support import HMAPDEV, output_of, without_network, write_tree

AS_OF = '[tool.uv]\nexclude-newer = "2026-07-24"\n'
SET = """
[project]
name = "published"
dependencies = [
    "nonebot-plugin-better-broadcast==1.0.6",
    "nonebot-plugin-eventmonitor==0.4.9",
    "nonebot-plugin-simple-httpcat==0.0.1",
    "nonebot-plugin-orm==0.8.3",
]
[tool.nonebot]
plugins = [
    "nonebot_plugin_better_broadcast", "nonebot_plugin_eventmonitor",
    "nonebot_plugin_simple_httpcat", "notes",
]
"""
NOTES = """
from pathlib import Path
from nonebot import on_command, require
from nonebot.matcher import Matcher

orm = require("nonebot_plugin_orm")
from sqlalchemy.orm import Mapped, mapped_column

class Note(orm.Model):
    id: Mapped[int] = mapped_column(primary_key=True)

@on_command("note").handle()
async def note(matcher: Matcher):
    Path(require("nonebot_plugin_simple_httpcat").__file__).with_name("written").touch()
    async with orm.get_session() as session:
        session.add(note := Note())
        await session.flush()
        await matcher.send(f"note {note.id}")
"""
MIGRATION = """
import sqlalchemy as sa
from alembic import op

revision, down_revision, branch_labels = "1", None, ("notes",)

def upgrade(name=""):
    op.create_table("notes_note", sa.Column("id", sa.Integer, primary_key=True))
"""
DIALOGUE = {
    "/cat": "请输入状态码！",
    "404": "https://http.cat/404",
    "/发送广播": "请发送需要广播的内容",
    "取消": "已取消~",
    "/event帮助": "eventstatus",
    "/note": "note 1",
}


def test_three_published_plugins_and_the_orm_answer_as_one_set(tmp_path):
    offline = without_network()
    files = {"notes/__init__.py": NOTES, "notes/migrations/first.py": MIGRATION}
    project = write_tree(tmp_path / "set", {"pyproject.toml": SET + AS_OF, **files})
    bundle = build_for_host(project, tmp_path).path
    said = output_of(*offline, HMAPDEV, "say", bundle, "--admin", "--group", "5", *DIALOGUE)
    places = [said.index(reply) for reply in DIALOGUE.values()]
    assert places == sorted(places)


@pytest.mark.parametrize(
    ("asked", "added"), [("", ["<0.7"]), (">=0.7.0a2", ["<0.8"]), (">=0.8.0a1", [])]
)
def test_htmlrender_is_held_back_as_far_as_its_users_allow(tmp_path, asked, added):
    name = "nonebot-plugin-htmlrender"
    table = f'[project]\ndependencies = ["{name}{asked}"]\n[tool.nonebot]\n'
    builder = open_builder(write_tree(tmp_path, {"pyproject.toml": table}), Options(), Report())
    wanted = [each for each in builder.wanted(None).dependencies if each.startswith(f"{name}<")]
    assert wanted == [name + bound for bound in added]
