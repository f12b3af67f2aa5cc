"""Run the MaiBot plugin in a bundle's `plugins/` folder."""

from importlib import import_module
from pathlib import Path

from homeagent import Plugin
from homeagent.logs import set_up_logging
from homeagent.main import bundle_root, fork_workers
from homeagent.server import serve
from homeagent_maibot.host import MaiBotHost
from homeagent_maibot.lifecycle import Lifecycle


def _load() -> Plugin:
    host = MaiBotHost(Path(bundle_root()))
    set_up_logging()
    Lifecycle(host)
    return host.plugin


def preload() -> None:
    """For a warm parent: what every plugin imports before its own code runs."""
    for module in ("maibot_sdk", "maibot_sdk.context", "maibot_sdk.types"):
        import_module(module)


def main() -> None:
    fork_workers()
    serve(_load)
