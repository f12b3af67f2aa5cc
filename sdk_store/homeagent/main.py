"""Run the `plugin.py` at the root of a bundle."""

import os
import sys
from importlib import import_module

from homeagent.errors import PluginError
from homeagent.plugin import Plugin
from homeagent.server import serve


def bundle_root() -> str:
    """The plugin's folder. Not a constant: one import of the SDK may serve many plugins."""
    # The script is ROOT/.hmap/sdk/launch.py.
    return os.path.abspath(os.path.join(sys.argv[0], "../../.."))


def _load() -> Plugin:
    # After the SDK, and before the packages that the bundle carries.
    sdk_folder = os.path.dirname(os.path.dirname(__file__))
    sys.path.insert(sys.path.index(sdk_folder) + 1, bundle_root())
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
