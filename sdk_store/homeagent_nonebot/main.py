"""Start NoneBot in a bundle's `plugins/` folder, and keep it running."""

import asyncio
import json
import logging
from pathlib import Path
from types import SimpleNamespace

import nonebot

from homeagent import Plugin
from homeagent.chatlink import ChatLink
from homeagent.main import bundle_root, fork_workers
from homeagent.server import serve
from homeagent_nonebot import folders, loading, logs
from homeagent_nonebot.adapter import Adapter
from homeagent_nonebot.dispatch import Dispatcher
from homeagent_nonebot.settings import Settings

log = logging.getLogger(__name__)


class Host:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._outline = json.loads((root / ".hmap/nonebot.json").read_bytes())
        self.plugin = Plugin()
        self._chat = ChatLink(self.plugin)
        self._started, self._stopping = asyncio.Event(), asyncio.Event()
        self.plugin.on_start(self._start)

    async def _start(self) -> None:
        """Plugins read their settings as they are imported, so that waits until now."""
        plugin, chat, outline = self.plugin, self._chat, self._outline
        chat.require_runtime("NoneBot")
        logs.forward()
        data = (await plugin.data_dir()).resolve()
        folders.enter(self._root, outline, data)
        settings = Settings(chat, data)
        nonebot.init(**settings.values)
        nonebot.get_driver().register_adapter(Adapter, chat=chat)
        adapter = nonebot.get_adapter(Adapter)
        own_routes = loading.routes()
        await loading.load(outline["plugins"], plugin, settings)
        living = asyncio.create_task(self._live(adapter))
        started = asyncio.create_task(self._started.wait())
        await asyncio.wait([living, started], return_when=asyncio.FIRST_COMPLETED)
        if living.done():
            living.result()

        if added := sorted(loading.routes() - own_routes):
            log.warning("web routes are not served here: %s", ", ".join(added[:5]))

        @plugin.on_stop
        async def stop() -> None:
            self._stopping.set()
            await living

        await Dispatcher(chat, adapter).declare()

    async def _live(self, adapter: Adapter) -> None:
        """One task must both begin and end the lifespan. A driver's `run` would take the loop."""
        if orm := nonebot.get_plugin("nonebot_plugin_orm"):
            # It asks at a terminal whether to run its migrations. A snapshot keeps the old data.
            agreeing = vars(orm.module.click) | {"confirm": lambda *_, **__: True}
            vars(orm.module)["click"] = SimpleNamespace(**agreeing)
        async with nonebot.get_driver()._lifespan:
            adapter.connect()
            self._started.set()
            await self._stopping.wait()
            adapter.disconnect()


def main() -> None:
    fork_workers()
    serve(lambda: Host(Path(bundle_root())).plugin)
