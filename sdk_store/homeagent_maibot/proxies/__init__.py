"""What the SDK's proxies call. Each module is imported when a plugin first needs it."""

from collections.abc import Awaitable, Callable
from importlib import import_module
from typing import Any, TypeVar

from homeagent.wire.frames import Json
from homeagent_maibot.host import Host

Capability = Callable[[Host, Json], Awaitable[Json]]
Function = TypeVar("Function", bound=Callable[..., Awaitable[Any]])

_MODULES = {
    "api": "apis",
    "chat": "chats",
    "component": "components",
    "config": "settings",
    "database": "database",
    "emoji": "emojis",
    "frequency": "chats",
    "knowledge": "helpers",
    "llm": "models",
    "message": "history",
    "person": "chats",
    "render": "helpers",
    "send": "sending",
    "tool": "helpers",
}

_capabilities: dict[str, Capability] = {}


def find(name: str) -> Capability | None:
    if name not in _capabilities and (module := _MODULES.get(name.partition(".")[0])):
        import_module(f"{__name__}.{module}")
    return _capabilities.get(name)


def capability(name: str, key: str = "", **fixed: Any) -> Callable[[Function], Function]:
    """Serve `name` with a function of the host and the call's arguments.

    The SDK looks for the result under `key`. With no key, the function gives the whole reply.
    """

    def register(function: Function) -> Function:
        async def serve(host: Host, arguments: Json) -> Json:
            # The SDK sends None for what the plugin left out.
            given = {name: value for name, value in arguments.items() if value is not None}
            result = await function(host, **given | fixed)
            return {"success": True} | ({key: result} if key else result or {})

        _capabilities[name] = serve
        return function

    return register


async def select(host: Host, table: str, filters: Json, **options: Any) -> list[Json]:
    return list(await host.service("table.select", table=table, filters=filters, **options))
