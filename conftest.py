import gc
import signal
import tempfile

import pytest


def pytest_configure(config):
    """Keep tests, and the collecting of the examples', out of the user's cache, store and home."""
    patch, folder = pytest.MonkeyPatch(), tempfile.TemporaryDirectory(prefix="hmapdev-tests-")
    config.add_cleanup(folder.cleanup)
    config.add_cleanup(patch.undo)
    patch.setenv("HMAPDEV_CACHE_DIR", f"{folder.name}/cache")
    patch.setenv("HOMEAGENT_SDK_DIR", f"{folder.name}/store/sdk")
    patch.delenv("HOLOGRAM_SDK_DIR", raising=False)
    patch.setenv("HMAPDEV_HOME", f"{folder.name}/home")
    # These take long to fill, and their tools make them safe to share among workers and runs.
    kept = config.rootpath / ".tests_cache"
    patch.setenv("GOCACHE", str(kept / "go"))
    patch.setenv("UV_CACHE_DIR", str(kept / "uv"))
    # Hundreds of commands are started, and each would compile hmapdev again.
    patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    # A shell's background job ignores Ctrl-C, and so would every command that a test interrupts.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    """What was collected stays to the end, and each full collection would walk it again."""
    gc.freeze()
