import gc
import os
import signal
import tempfile
from pathlib import Path

import pytest

from tests.support import PATIENCE


def _own_folder(config):
    if hasattr(config, "workerinput"):
        # Inside the controller's, since xdist may end a worker before it has cleared up.
        return Path(os.environ["HMAPDEV_HOME"]).with_name(config.workerinput["workerid"])
    folder = tempfile.TemporaryDirectory(prefix="hmapdev-tests-")
    config.add_cleanup(folder.cleanup)
    return Path(folder.name)


def pytest_configure(config):
    """Keep tests, and the collecting of the examples', out of the user's cache, store and home."""
    patch, folder = pytest.MonkeyPatch(), _own_folder(config)
    config.add_cleanup(patch.undo)
    patch.setenv("HMAPDEV_CACHE_DIR", f"{folder}/cache")
    patch.setenv("HOMEAGENT_SDK_DIR", f"{folder}/store/sdk")
    patch.delenv("HOLOGRAM_SDK_DIR", raising=False)
    patch.setenv("HMAPDEV_HOME", f"{folder}/home")
    # These take long to fill, and their tools make them safe to share among workers and runs.
    kept = config.rootpath / ".tests_cache"
    patch.setenv("GOCACHE", str(kept / "go"))
    patch.setenv("UV_CACHE_DIR", str(kept / "uv"))
    # Hundreds of commands are started, and each would compile hmapdev again.
    patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    patch.setattr("hmapdev.testing.harness.WAIT_SECONDS", PATIENCE)
    # A shell's background job ignores Ctrl-C, and so would every command that a test interrupts.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    """What was collected stays to the end, and each full collection would walk it again."""
    gc.freeze()
