"""NoneBot projects for tests. They share one lock, so that only the first is resolved."""

import tempfile
import textwrap
from functools import cache
from pathlib import Path

from hmapdev.families.local import build_for_host
from tests.support import write_tree

IMPORTS = """
import asyncio, json, nonebot
from pathlib import Path
from nonebot import get_plugin_config, on_command, on_message, on_notice, require
from nonebot.adapters.onebot.v11 import Bot, Event, MessageSegment
from nonebot.matcher import Matcher
from nonebot.params import ArgPlainText, CommandArg
from nonebot.plugin import PluginMetadata
from pydantic import BaseModel
"""


@cache
def usual_lock():
    with tempfile.TemporaryDirectory() as scratch:
        root = write_tree(
            Path(scratch), {"pyproject.toml": '[tool.nonebot]\nbuiltin_plugins = ["echo"]'}
        )
        build_for_host(root, Path(scratch))
        return {"plg.lock": (root / "plg.lock").read_bytes()}


def folder(parent, code, name="demo", files=None, version="1.0.0", **others):
    """A bot's project. `code` is its plugin `main`, and `others` are more plugins by name."""
    table = f'[project]\nname = "{name}"\nversion = "{version}"\n'
    table += '[tool.nonebot]\nplugin_dirs = ["plugins"]\n'
    plugins = {
        f"plugins/{module}.py": IMPORTS + textwrap.dedent(source)
        for module, source in {"main": code, **others}.items()
    }
    return write_tree(
        Path(parent, name), {"pyproject.toml": table, **usual_lock(), **plugins, **(files or {})}
    )
