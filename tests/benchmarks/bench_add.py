"""`add` beside `uv add`, each on a project that has no lock yet, with uv's cache warm."""

import json
import os
import shutil
import sys

from uv import find_uv_bin

from tests.benchmarks.measure import compared, medians, run, timed
from tests.support import HMAPDEV, write_tree

PACKAGES = ("feedparser", "httpx", "pillow")
PYPROJECT = f"""
[project]
name = "p"
version = "1"
requires-python = ">=3.{sys.version_info.minor}"
"""


def rows(scratch):
    ours, theirs = scratch / "ours", scratch / "theirs"

    def reset():
        manifest = json.dumps({"name": "p", "version": "1"})
        write_tree(ours, {"plg.json": manifest, "plugin.py": ""})
        write_tree(theirs, {"pyproject.toml": PYPROJECT})
        (ours / "plg.lock").unlink(missing_ok=True)
        (theirs / "uv.lock").unlink(missing_ok=True)
        shutil.rmtree(theirs / ".venv", ignore_errors=True)

    # uv does not read pip's settings, and both must ask the same index.
    same = {k: v for k, v in os.environ.items() if not k.startswith("PIP_")}
    same["PIP_CONFIG_FILE"] = os.devnull
    uv_add = (find_uv_bin(), "add", "--python", sys.executable, *PACKAGES)
    add, rival = medians(
        timed(lambda: run(HMAPDEV, "add", *PACKAGES, cwd=ours, env=same), before=reset),
        timed(lambda: run(*uv_add, cwd=theirs), before=reset),
        rounds=9,
    )
    work = "`add` feedparser, httpx and Pillow"
    yield compared(work, add, "`uv add`", rival)
