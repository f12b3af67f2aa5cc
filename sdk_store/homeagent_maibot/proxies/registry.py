"""The functions that serve capabilities, by name."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from homeagent.wire.frames import Json
from homeagent_maibot.host import MaiBotHost

Capability = Callable[[MaiBotHost, Json], Awaitable[Json]]
Function = TypeVar("Function", bound=Callable[..., Awaitable[Any]])

CAPABILITIES: dict[str, Capability] = {}


def capability(name: str, key: str = "", **fixed: Any) -> Callable[[Function], Function]:
    """Serve `name` with a function of the host and the call's arguments.

    The SDK looks for the result under `key`. With no key, the function gives the whole reply.
    """

    def register(function: Function) -> Function:
        async def serve(host: MaiBotHost, arguments: Json) -> Json:
            # The SDK sends None for what the plugin left out.
            given = {name: value for name, value in arguments.items() if value is not None}
            result = await function(host, **given | fixed)
            return {"success": True} | ({key: result} if key else result or {})

        CAPABILITIES[name] = serve
        return function

    return register
