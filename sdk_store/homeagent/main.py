"""Run the `plugin.py` at the root of a bundle."""

import os
import sys
from importlib import import_module

from homeagent.errors import PluginError
from homeagent.plugin import Plugin
from homeagent.server import serve

# This file is ROOT/.hmap/sdk/homeagent/main.py.
SDK_FOLDER = os.path.dirname(os.path.dirname(__file__))
BUNDLE_ROOT = os.path.dirname(os.path.dirname(SDK_FOLDER))


def _load() -> Plugin:
    sys.path.insert(sys.path.index(SDK_FOLDER) + 1, BUNDLE_ROOT)
    found = {value for value in vars(import_module("plugin")).values() if isinstance(value, Plugin)}
    if len(found) != 1:
        raise PluginError(f"plugin.py must hold one `plugin = Plugin()`, but has {len(found)}")
    return found.pop()


def fork_workers() -> None:
    """For adapters: only a forked worker has their modules, and Python 3.14 no longer forks."""
    if sys.version_info >= (3, 14) and sys.platform == "linux":
        import multiprocessing

        multiprocessing.set_start_method("fork")


def main() -> None:
    serve(_load)
