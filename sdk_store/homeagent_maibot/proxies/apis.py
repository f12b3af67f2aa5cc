"""`ctx.api`."""

from typing import Any

from homeagent import PluginError
from homeagent.wire.frames import Json
from homeagent_maibot import apis
from homeagent_maibot.host import Component, MaiBotHost
from homeagent_maibot.proxies.registry import capability


async def _visible(host: MaiBotHost) -> list[tuple[str, str, Json]]:
    """Each API that this plugin may call: its plugin's name, its service's, and its record."""
    found = []
    for plugin_id, plugin in (await host.plugins()).items():
        for service in plugin["services"]:
            is_ours = plugin_id == host.outline.id
            if service["name"].startswith(apis.PREFIX) and (service["public"] or is_ours):
                record = _record(plugin_id, **service["about"])
                found.append((plugin["name"], service["name"], record))
    return found


def _record(plugin_id: str, name: str, metadata: Json) -> Json:
    defaults = {"description": "", "version": "1", "public": False, "enabled": True}
    defaults |= {"dynamic": False, "offline_reason": ""}
    names = {"name": name, "full_name": f"{plugin_id}.{name}", "plugin_id": plugin_id}
    return (
        names | {key: metadata.get(key, defaults[key]) for key in defaults} | {"metadata": metadata}
    )


async def _resolve(host: MaiBotHost, api_name: str, version: str) -> tuple[str, str, Json] | None:
    name, _, suffix = api_name.partition("@")
    found = [
        each
        for each in await _visible(host)
        if name in (each[2]["name"], each[2]["full_name"])
        and str(version or suffix) in ("", each[2]["version"])
    ]
    found = [each for each in found if each[2]["enabled"]] or found
    if len(found) > 1:
        choices = ", ".join(f"{record['full_name']}@{record['version']}" for *_, record in found)
        raise PluginError(f"{api_name} could be any of {choices}")
    return next(iter(found), None)


@capability("api.call", "result")
async def call(host: MaiBotHost, api_name: str, version: str = "", args: Json | None = None) -> Any:
    if not (found := await _resolve(host, api_name, version)):
        raise PluginError(f"no loaded plugin has a public API {api_name}")
    return apis.unpack(await host.ask(found[0], found[1], {"packed": apis.pack(args or {})}))


@capability("api.get", "api")
async def get(host: MaiBotHost, api_name: str, version: str = "") -> Json | None:
    found = await _resolve(host, api_name, version)
    return found[2] if found else None


@capability("api.list", "apis")
async def list_all(host: MaiBotHost, plugin_id: str = "") -> list[Json]:
    return [each for *_, each in await _visible(host) if plugin_id in ("", each["plugin_id"])]


@capability("api.replace_dynamic")
async def replace_dynamic(host: MaiBotHost, apis: list[Json], offline_reason: str = "") -> None:
    for old in host.components.values():
        if old.metadata.get("dynamic"):
            old.metadata.update(enabled=False, offline_reason=offline_reason)
    for given in apis:
        new = Component(given["name"], "API", given["metadata"] | {"dynamic": True})
        host.components[new.key] = new
    await host.declare()
