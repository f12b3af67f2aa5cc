"""What lasts as long as the plugin's process, and every call's context shares."""

from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from homeagent import Plugin
from homeagent.chatlink import ChatLink
from homeagent.wire.frames import Json
from homeagent_xiaoqing import simulated, threads
from homeagent_xiaoqing.core.router import CommandCatalogNode, catalog_node
from homeagent_xiaoqing.sessions import RuntimeStore, Sessions
from homeagent_xiaoqing.settings import Settings

if TYPE_CHECKING:
    from aiohttp import ClientSession


class XiaoQingHost:
    data_dir: Path

    def __init__(self, outline: Json, folder: Path) -> None:
        """`outline` is the manifest as the builder checked and completed it."""
        self.outline = outline
        self.folder = folder
        self.name: str = outline["name"]
        self.plugin = Plugin()
        self.chat = ChatLink(self.plugin)
        self.chat.watchers.append(simulated.follow)
        self.settings = Settings(self.plugin, self.chat)
        self.sessions = Sessions(RuntimeStore(self.chat), self.name, self.settings.session_timeout)
        self.state: Json = {}
        self._catalog: tuple[object, tuple[CommandCatalogNode, ...]] = None, ()
        self.plugin.on_start(self._start)
        self.plugin.on_stop(self._stop)

    @cached_property
    def http_session(self) -> "ClientSession | None":
        with suppress(ImportError):
            from aiohttp import ClientSession

            return ClientSession(loop=self.plugin.kernel.loop)
        return None

    @property
    def catalog(self) -> tuple[CommandCatalogNode, ...]:
        nodes = self.chat.state["catalog"]
        if self._catalog[0] is not nodes:
            self._catalog = nodes, tuple(map(catalog_node, nodes))
        return self._catalog[1]

    async def _start(self) -> None:
        state: Any = self.chat.state
        own = [command["node"] for command in self.outline["declaration"]["commands"]]
        # The runtime has yet to hear of this plugin's commands, and the kernel never will.
        nodes = {node["code"]: node for node in (*state.get("catalog", ()), *own)}
        state["catalog"] = sorted(nodes.values(), key=lambda node: (node["plugin"], node["code"]))
        simulated.follow(state)
        threads.limits.update(state.get("limits", {}))
        await self.settings.refresh()
        self.data_dir = await self.plugin.data_dir()
        self.data_dir.mkdir(parents=True, exist_ok=True)
        if (self.folder / "data").is_dir():
            from homeagent.seeding import seed

            seed(self.folder / "data", self.data_dir)

    async def _stop(self) -> None:
        threads.drop_queued()
        if session := vars(self).get("http_session"):
            await session.close()
