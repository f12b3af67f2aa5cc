"""Run the MaiBot plugin in a bundle's `plugins/` folder."""

from pathlib import Path

from homeagent import Plugin
from homeagent.main import bundle_root, fork_workers
from homeagent.server import serve
from homeagent_maibot.host import MaiBotHost
from homeagent_maibot.lifecycle import Lifecycle


def _load() -> Plugin:
    host = MaiBotHost(Path(bundle_root()))
    Lifecycle(host)
    return host.plugin


def main() -> None:
    fork_workers()
    serve(_load)
