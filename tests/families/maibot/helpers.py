import json
import tempfile
import textwrap
from functools import cache
from pathlib import Path

from hmapdev.families.local import build_for_host
from tests.support import write_tree

MANIFEST = {
    "manifest_version": 2,
    "id": "test.demo",
    "version": "1.0.0",
    "name": "演示",
    "description": "A plugin for tests",
    "license": "MIT",
    "author": {"name": "Author", "url": "https://example.com"},
    "urls": {"repository": "https://example.com/demo"},
    "host_application": {"min_version": "1.0.0", "max_version": "1.99.99"},
    "sdk": {"min_version": "1.0.0", "max_version": "2.99.99"},
    "capabilities": ["send.text"],
    "i18n": {"default_locale": "zh-CN"},
}

# The tool `run` evaluates an expression, which lets a test make any call that a plugin can.
_PREAMBLE = """\
import asyncio, datetime, inspect, time
from maibot_sdk import *
from maibot_sdk.types import *

seen = []

class Base(MaiBotPlugin):
    async def on_load(self): seen.append("load")
    async def on_unload(self): print("unloaded")
    async def on_config_update(self, *given): seen.append(given)

    @Tool("run")
    async def run(self, source, given, **_):
        value = eval(source, globals() | given | {"self": self, "c": self.ctx})
        return {"value": await value if inspect.isawaitable(value) else value}

def create_plugin():
    return Demo()

class Demo(Base):
"""


def folder(root, body="pass", files=None, top="", **manifest):
    """A plugin whose class has `body`, with `top` ahead of the class, and a lock for the SDK."""
    return unlocked_folder(root, body, {"plg.lock": _usual_lock()} | (files or {}), top, **manifest)


@cache
def _usual_lock():
    """Resolving takes longer than all the rest of a build and a start."""
    with tempfile.TemporaryDirectory() as scratch:
        root = unlocked_folder(Path(scratch))
        build_for_host(root, Path(scratch))
        return (root / "plg.lock").read_bytes()


def unlocked_folder(root, body="pass", files=None, top="", **manifest):
    document = MANIFEST | manifest
    code = _PREAMBLE.replace("class Base", f"{textwrap.dedent(top)}\nclass Base")
    code += textwrap.indent(textwrap.dedent(body), "    ") + "\n"
    tree = {"_manifest.json": json.dumps(document), "plugin.py": code}
    return write_tree(root / document["id"], tree | (files or {}))


def run(harness, source, on="test_demo", **given):
    return json.loads(harness.call(f"{on}_run", source=source, given=given)["content"])["value"]


def needs(plugin_id, versions=">=1"):
    return [{"type": "plugin", "id": plugin_id, "version_spec": versions}]
