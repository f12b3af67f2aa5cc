"""Look into locks and bundles, and run what is in them."""

import json
import os
import subprocess
import sys

from hmapdev.bundle.unpack import unpack
from tests.bundle.helpers import contents


def locked(root):
    return {
        p["name"]: p["version"] for p in json.loads((root / "plg.lock").read_text())["packages"]
    }


def python_needed(bundle):
    return " ".join(json.loads(contents(bundle)[".hmap/launch.json"])["python"])


def recorded_targets(bundle):
    return json.loads(contents(bundle)[".hmap/files.json"])["targets"]


def run_in(bundle, folder, code, python=sys.executable):
    """What the bundle's own `python` prints, on a host that has only that interpreter."""
    if not folder.exists():
        unpack(bundle, folder)
    variables = {"PATH": os.defpath, "HOMEAGENT_PYTHON": python, "HOME": str(folder)}
    command = [folder / ".hmap/bin/python", "-c", code]
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
