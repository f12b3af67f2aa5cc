"""Folders as NoneBot's users and authors have them."""

import json
import tomllib
import zipfile

import pytest

from hmapdev.base.errors import HmapError
from hmapdev.families.local import build_for_host
from hmapdev.testing import Harness
from tests.families.nonebot.helpers import IMPORTS, folder, usual_lock
from tests.support import hmapdev, write_tree

POETRY = '[tool.poetry]\nname = "nonebot-plugin-x"\nversion = "2.0"\n'
NAMED = '[project]\nname = "nonebot-plugin-x"\nversion = "2.0"\n'
LAYOUTS = {
    "nb-cli's lists": (
        '[tool.nonebot]\nplugins = ["mine.a"]\nplugin_dirs = ["./src/plugins/"]\n'
        'builtin_plugins = ["echo"]',
        ["mine/a.py", "src/plugins/b/__init__.py", "src/plugins/b/c.py", "src/plugins/_off.py"],
        ["nonebot.plugins.echo", "mine.a", "src.plugins.b"],
    ),
    "nb-cli's tables": ('[tool.nonebot.plugins]\n"@local" = ["a"]', ["a.py", "b.py"], ["a"]),
    "a folder of the bot's name": (
        '[project]\nname = "my-bot"\n[tool.nonebot]\nplugin_dirs = ["my_bot/plugins"]',
        ["my_bot/__init__.py", "my_bot/plugins/a.py"],
        ["my_bot.plugins.a"],
    ),
    "a repository": (POETRY, ["nonebot_plugin_X/__init__.py"], ["nonebot_plugin_X"]),
    "a repository that also runs as a bot": (
        NAMED + '[tool.nonebot]\nplugin_dirs = ["src"]',
        ["src/nonebot_plugin_x/__init__.py"],
        ["nonebot_plugin_x"],
    ),
}


def built(root, files):
    return build_for_host(write_tree(root / "机器 人", usual_lock() | files), root)


@pytest.mark.parametrize(("pyproject", "files", "plugins"), LAYOUTS.values(), ids=LAYOUTS)
def test_the_plugins_that_a_folder_stands_for(tmp_path, pyproject, files, plugins):
    saved = "\ufeff" + pyproject.replace("\n", "\r\n")
    with zipfile.ZipFile(
        built(tmp_path, {"pyproject.toml": saved} | dict.fromkeys(files, "")).path
    ) as bundle:
        assert json.loads(bundle.read(".hmap/nonebot.json"))["plugins"] == plugins


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        ("", "the project has no plugins"),
        (
            'plugins = ["nonebot_plugin_absent"]',
            "nothing provides the plugin nonebot_plugin_absent",
        ),
        ('plugins = ["a"]', "nothing provides the module absent"),
        ('plugins = "a"', "tool.nonebot: Expected `object | array`"),
        ('plugin_dirs = ["../other"]', "is not inside the project"),
    ],
)
def test_what_could_not_run_does_not_build(tmp_path, table, problem):
    with pytest.raises(HmapError) as raised:
        built(tmp_path, {"pyproject.toml": f"[tool.nonebot]\n{table}", "a.py": "import absent"})
    assert problem in str(raised.value)


def test_settings_and_data_stay_out_and_what_is_unused_is_named(tmp_path):
    private = dict.fromkeys(
        [".env", ".env.prod", "data/a/users.json", "config/a.json"], "TOKEN=abc"
    )
    project = folder(tmp_path, "", files=private | {"bot.py": ""})
    with (project / "pyproject.toml").open("a") as file:
        file.write('adapters = [{name = "Telegram", module_name = "nonebot.adapters.telegram"}]')
    told = hmapdev("build", project).stderr
    assert "the adapter nonebot.adapters.telegram is not used" in told
    assert "bot.py: is not run" in told
    with zipfile.ZipFile(next(project.glob("dist/*.hmap"))) as bundle:
        assert not [name for name in bundle.namelist() if b"TOKEN=abc" in bundle.read(name)]


def test_a_repository_runs_as_if_it_were_installed(tmp_path):
    code = """
from importlib.metadata import version
from nonebot_plugin_x.words import WORD

@on_command("x").handle()
async def x(matcher: Matcher): await matcher.send(WORD + version("nonebot-plugin-x"))
"""
    files = {"pyproject.toml": NAMED, "src/nonebot_plugin_x/__init__.py": IMPORTS + code}
    bundle = built(tmp_path, files | {"src/nonebot_plugin_x/words.py": "WORD = 'v'"})
    with Harness(bundle.path) as chat:
        assert (chat.name, chat.say("/x")) == ("nonebot-plugin-x", ["v2.0"])


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", {"nonebot-plugin-waiter": ["nonebot_plugin_waiter"]}),
        ("plugins = []  # mine\n", ["nonebot_plugin_waiter"]),
    ],
)
def test_add_and_remove_change_the_set(tmp_path, before, after):
    path = folder(tmp_path, "") / "pyproject.toml"
    path.write_text(path.read_text() + before)

    def listed():
        return tomllib.loads(path.read_text())["tool"]["nonebot"]["plugins"]

    hmapdev("add", "nonebot-plugin-waiter==0.8.1", "idna", cwd=path.parent)
    assert (listed(), "# mine" in path.read_text()) == (after, bool(before))
    hmapdev("remove", "nonebot-plugin-waiter", cwd=path.parent)
    assert not listed()


def test_a_plugin_without_a_project_is_told_where_to_go(tmp_path):
    write_tree(tmp_path, {"luck/__init__.py": "from nonebot import on_command"})
    said = hmapdev("build", tmp_path / "luck", status=1).stderr
    assert "is a Python package, not a project" in said
    assert "--template nonebot" in said
