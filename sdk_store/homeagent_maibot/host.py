"""What lasts as long as the plugin's process, and all parts of the adapter share."""

import json
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import Any, NamedTuple

from homeagent import Plugin, PluginError
from homeagent.chatlink import ChatLink
from homeagent.handlers import asynchronous
from homeagent.wire import extensions as x
from homeagent.wire.chats import Address
from homeagent.wire.frames import Json

log = logging.getLogger("plugin")

# On whose behalf the running code was called. Tasks that it starts inherit this.
context: ContextVar[x.Context | None] = ContextVar("context", default=None)


class Outline(NamedTuple):
    """The manifest, as the builder checked and completed it. Early ones lack the last three."""

    id: str
    version: str
    title: str
    description: str
    author: str
    folder: str
    package: str
    # For each of MaiBot's hooks, whether it can be aborted, and its timeout.
    hooks: dict[str, tuple[bool, float]]
    needs: list[str]
    granted: list[str]
    # Whether it claims to run on a MaiBot before 1.2, whose prompt hooks had other arguments.
    has_older_hooks: bool = True
    # Other names by which its code imports its folder.
    aliases: Sequence[str] = ()
    format: int = 1


class Component(NamedTuple):
    """As the SDK describes it."""

    name: str
    type: str
    metadata: Json

    @property
    def key(self) -> str:
        version = f"@{self.metadata.get('version', '1')}" if self.type == "API" else ""
        hook = f"@{self.metadata['hook']}" if self.type == "HOOK_HANDLER" else ""
        return f"{self.type}:{self.name}{version}{hook}"

    @property
    def enabled(self) -> bool:
        return bool(self.metadata.get("enabled", True))

    def timeout(self, default: float = 0) -> float:
        return float(self.metadata.get("timeout_ms") or 0) / 1000 or default


class MaiBotHost:
    # Sends the components to the runtime, after they have changed.
    declare: Callable[[], Awaitable[None]]

    def __init__(self, root: Path) -> None:
        self.root = root
        outline = json.loads((root / ".hmap/maibot.json").read_bytes())
        self.outline = Outline(**outline)
        self.folder = root / self.outline.folder
        self.plugin = Plugin()
        self.chat = ChatLink(self.plugin)
        # Nothing else is declared yet, so in a reload the old process's handlers stay listed.
        about = {key: getattr(self.outline, key) for key in ("id", "title", "author")}
        self.chat.declaration = x.Declaration(history=True, about=about)
        # The author's MaiBotPlugin, while it is loaded.
        self.instance: Any = None
        self.components: dict[str, Component] = {}
        # The route that each gateway has reported ready, by the gateway's name.
        self.routes: dict[str, Address] = {}

    @property
    def bot_name(self) -> str:
        return str(self.chat.state.get("bot", {}).get("bot_name", ""))

    @property
    def request_id(self) -> str:
        return (context.get() or x.Context()).get("request_id", "")

    async def invoke(self, component: Component, arguments: Json) -> Any:
        current = self.components.get(component.key)
        if not (current and current.enabled):
            reason = current and current.metadata.get("offline_reason")
            raise PluginError(f"{self.outline.id}.{component.name}: {reason or 'it is disabled'}")
        name = current.metadata["handler_name"]
        if current.metadata.get("dynamic"):
            return await self.instance.invoke_component(name, **arguments)
        return await asynchronous(getattr(self.instance, name))(**arguments)

    async def service(self, name: str, /, **arguments: Any) -> Any:
        """Call one of the runtime's own services."""
        return await self.chat.call(x.CALL_SERVICE, x.ServiceCall(name=name, arguments=arguments))

    async def select(self, table: str, filters: Json, **options: Any) -> list[Json]:
        return list(await self.service("table.select", table=table, filters=filters, **options))

    async def ask(self, plugin: str, name: str, arguments: Json) -> Any:
        """Call a service of a plugin, which may be this one while it is still loading."""
        current = context.get() or x.Context()
        if plugin == self.plugin.name:
            return (await self.chat.handlers[name](current, arguments)).get("value")
        call = x.ServiceCall(plugin=plugin, name=name, arguments=arguments)
        call["request_id"] = current.get("request_id", "")
        return await self.chat.call(x.CALL_SERVICE, call)

    async def plugins(self) -> dict[str, x.PluginInfo]:
        """Every plugin by its id, which for another kind than MaiBot's is its name."""
        own = x.PluginInfo(
            name=self.plugin.name,
            version=self.outline.version,
            description=self.outline.description,
            running=True,
            parked=False,
            services=self.chat.declaration.get("services", []),
            about=self.chat.declaration["about"],
        )
        listed = await self.service("bot.plugins") if self.chat.available else []
        others = [each for each in listed if each["name"] != own["name"]]
        return {each["about"].get("id", each["name"]): each for each in (*others, own)}


def plain(value: Any) -> Any:
    """A value from the author's code, as JSON."""
    from pydantic_core import to_jsonable_python

    return to_jsonable_python(value, bytes_mode="base64", inf_nan_mode="null", fallback=str)
