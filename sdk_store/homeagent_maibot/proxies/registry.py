"""The functions that serve capabilities, by name."""

import inspect
from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any, TypeVar

from homeagent import PluginError
from homeagent.wire.frames import Json
from homeagent_maibot.host import MaiBotHost, log

Capability = Callable[[MaiBotHost, Json], Awaitable[Json]]
Function = TypeVar("Function", bound=Callable[..., Awaitable[Any]])

CAPABILITIES: dict[str, Capability] = {}


def capability(
    name: str, key: str = "", *, also: str = "", **fixed: Any
) -> Callable[[Function], Function]:
    """Serve `name` with a function of the host and the call's arguments.

    The SDK looks for the result under `key`. With no key, the function gives the whole reply.
    `also` names the arguments that the function takes by `**`.
    """

    def register(function: Function) -> Function:
        _, *parameters = inspect.signature(function).parameters.values()
        named = [each for each in parameters if each.kind is not each.VAR_KEYWORD]
        known = {each.name for each in named}.union(also.split())
        required = [each.name for each in named if each.default is each.empty]

        async def serve(host: MaiBotHost, arguments: Json) -> Json:
            given = {}
            for argument, value in (arguments | fixed).items():
                # The SDK sends None for what the plugin left out.
                if argument in known and value is not None:
                    given[argument] = value
                elif value:
                    _warn_of_unknown(name, argument)
            if missing := [argument for argument in required if argument not in given]:
                raise PluginError(f"{missing[0]} is missing")
            result = await function(host, **given)
            return {"success": True} | ({key: result} if key else result or {})

        CAPABILITIES[name] = serve
        return function

    return register


@cache
def _warn_of_unknown(name: str, argument: str) -> None:
    log.warning("%s has no argument %s, and goes on without it", name, argument)
