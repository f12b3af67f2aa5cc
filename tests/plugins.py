"""Small plugins, written by the tests that run them."""

import json
import os
import subprocess
import textwrap
import threading
from contextlib import suppress
from pathlib import Path

import httpx

from hmapdev.families.local import build_for_host
from tests.bundle.helpers import contents, write_bundle
from tests.support import HMAPDEV, PATIENCE, eventually, write_tree

PREAMBLE = """\
import asyncio, os, sys, time
from homeagent import *
plugin = Plugin()
"""
# Lets a test make any call that a plugin can.
KERNEL_TOOL = """
@plugin.tool
async def kernel(method: str, params: dict):
    return {"result": await plugin.kernel.call(method, **params)}
"""


def project(root, name, code, files=None, **manifest):
    document = {"name": name, "version": "1.0.0", "language": "python", "sdk": "1.2.0"} | manifest
    tree = {"plg.json": json.dumps(document), "plugin.py": PREAMBLE + textwrap.dedent(code)}
    return write_tree(root / name, tree | (files or {}))


def bundle(root, name, code, files=None, **manifest):
    root.mkdir(parents=True, exist_ok=True)
    return build_for_host(project(root, name, code, files, **manifest), root).path


def requiring(root, name, version="1.0.0", code="", **others):
    """A bundle that needs other plugins, as a chat framework's manifest can say."""
    path = bundle(root / version, name, code, version=version)
    files = {name: data for name, data in contents(path).items() if name != ".hmap/files.json"}
    manifest = json.loads(files["plugin.json"]) | {"requires": others}
    return write_bundle(path, files | {"plugin.json": json.dumps(manifest).encode()})


def processes():
    """`{pid: parent pid}` of every process that has not died."""
    listing = subprocess.run(["ps", "-axo", "pid=,ppid=,stat="], capture_output=True, text=True)
    rows = [line.split() for line in listing.stdout.splitlines()]
    return {int(pid): int(parent) for pid, parent, state in rows if not state.startswith("Z")}


def descendants(pid):
    parents, found = processes(), {pid}
    while new := {child for child, parent in parents.items() if parent in found} - found:
        found |= new
    return found - {pid}


class Service:
    """`hmapdev run`, as a process of its own, with a client for its management API."""

    def __init__(self, home, *args, on_terminal=False):
        self.home, self.lines = Path(home), []
        command = [HMAPDEV, "run", "--home", home, "--manage", "127.0.0.1:0", *args]
        ours, theirs = os.openpty() if on_terminal else os.pipe()
        self.process = subprocess.Popen(map(str, command), stderr=theirs)
        os.close(theirs)
        self._reader = threading.Thread(target=self._read, args=[ours], daemon=True)
        self._reader.start()
        eventually(lambda: "ready" in self.lines or not self._reader.is_alive())
        assert "ready" in self.lines, self.log
        self.url = self.address("management API")
        path = self.home / "secrets.json"
        self.secrets = json.loads(path.read_bytes()) if path.exists() else {}
        self.api = self.client(self.url, "manage_token")

    def _read(self, descriptor):
        # A terminal ends with an error.
        with open(descriptor) as stream, suppress(OSError):
            for line in stream:
                self.lines.append(line.rstrip("\n"))

    @property
    def log(self):
        return "\n".join(self.lines)

    def address(self, what):
        return next(line.split()[-1] for line in self.lines if line.startswith(f"{what} on "))

    def client(self, url, token):
        headers = (
            {"Authorization": f"Bearer {self.secrets[token]}".encode()}
            if token in self.secrets
            else {}
        )
        return httpx.Client(
            base_url=url, headers=headers, trust_env=False, verify=False, timeout=PATIENCE
        )

    def install(self, path, **params):
        return self.api.post("/plugins", content=Path(path).read_bytes(), params=params)

    def call(self, tool, **arguments):
        return self.api.post(f"/tools/{tool}", json=arguments).raise_for_status().json()["result"]

    def kill(self):
        os.kill(self.process.pid, 9)
        self.process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.api.close()
        self.process.terminate()
        self.process.wait(PATIENCE)
