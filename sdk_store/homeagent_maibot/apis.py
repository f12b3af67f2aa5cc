"""APIs, as services. Their values travel in msgpack, as in MaiBot, so that bytes stay bytes."""

import binascii
from datetime import date, datetime
from typing import Any

from homeagent.wire import extensions as x
from homeagent.wire.frames import Json
from homeagent_maibot.host import Component, MaiBotHost, plain

PREFIX = "API:"

# By msgpack extension code. A datetime is also a date, so it comes first.
_TIMES: dict[int, type[date]] = {42: datetime, 43: date}


def declaration(component: Component) -> x.Service:
    """Even one that is switched off is listed, so that callers learn why."""
    return x.Service(
        name=component.key,
        handler=component.key,
        public=bool(component.metadata.get("public")),
        timeout=component.timeout(),
        about=plain({"name": component.name, "metadata": component.metadata}),
    )


async def run(host: MaiBotHost, component: Component, context: x.Context, given: Json) -> x.Outcome:
    arguments = unpack(given["packed"])
    if component.metadata.get("dynamic"):
        arguments["__maibot_api_name__"] = component.name
        arguments["__maibot_api_full_name__"] = f"{host.outline.id}.{component.name}"
        arguments["__maibot_api_version__"] = component.metadata.get("version", "1")
    return {"value": pack(await host.invoke(component, arguments))}


def pack(value: Any) -> str:
    import msgpack

    def other(item: Any) -> Any:
        codes = [code for code, kind in _TIMES.items() if isinstance(item, kind)]
        return msgpack.ExtType(codes[0], item.isoformat().encode()) if codes else plain(item)

    return binascii.b2a_base64(msgpack.packb(value, default=other), newline=False).decode()


def unpack(text: str) -> Any:
    import msgpack

    def time(code: int, data: bytes) -> date:
        return _TIMES[code].fromisoformat(data.decode())

    return msgpack.unpackb(binascii.a2b_base64(text), ext_hook=time, strict_map_key=False)
