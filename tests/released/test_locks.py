"""Each release's lock is obeyed."""

import json

import pytest

from tests.released.stored import FIRST, SECOND
from tests.support import hmapdev, write_tree

USES_SIX = """
import six
from homeagent import Plugin

plugin = Plugin()

@plugin.tool
def version() -> str:
    "The version of six."
    return six.__version__
"""


@pytest.mark.parametrize("release", [FIRST, SECOND], ids=lambda folder: folder.name)
def test_a_lock_is_obeyed_and_left_as_it_is(tmp_path, release):
    lock = (release / "plg.lock").read_bytes()
    manifest = {"name": "locked", "version": "1.0.0", "sdk": "1.2.0", "python": "3.11"}
    manifest["dependencies"] = ["six==1.16.0"]
    files = {"plg.json": json.dumps(manifest), "plugin.py": USES_SIX, "plg.lock": lock}
    project = write_tree(tmp_path / "locked", files)
    hmapdev("build", project, "--frozen", "--target", "native")
    assert (project / "plg.lock").read_bytes() == lock
    (bundle,) = (project / "dist").glob("*.hmap")
    assert "1.16.0" in hmapdev("call", bundle, "locked_version").stdout
