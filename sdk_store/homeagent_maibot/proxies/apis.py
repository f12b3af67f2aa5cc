"""`ctx.api`."""

from typing import Any, NamedTuple

from homeagent import PluginError
from homeagent.wire.frames import Json
from homeagent_maibot import apis
from homeagent_maibot.host import Component, MaiBotHost
from homeagent_maibot.proxies import napcat
from homeagent_maibot.proxies.napcat_names import ADAPTER_ID, API_NAMES
from homeagent_maibot.proxies.registry import capability


class Api(NamedTuple):
    # The plugin and its service. One that the runtime itself serves has neither.
    plugin: str
    service: str
    record: Json


async def _visible(host: MaiBotHost) -> list[Api]:
    plugins, found = await host.plugins(), []
    for plugin_id, plugin in plugins.items():
        for service in plugin["services"]:
            is_ours = plugin_id == host.outline.id
            if service["name"].startswith(apis.PREFIX) and (service["public"] or is_ours):
                record = _record(plugin_id, **service["about"])
                found.append(Api(plugin["name"], service["name"], record))
    if host.chat.available:
        offered = {api.record["name"] for api in found}
        ours = (name for name in API_NAMES if name not in offered)
        found += [Api("", "", _record(ADAPTER_ID, name, {"public": True})) for name in ours]
    return found


def _record(plugin_id: str, name: str, metadata: Json) -> Json:
    defaults = {"description": "", "version": "1", "public": False, "enabled": True}
    defaults |= {"dynamic": False, "offline_reason": ""}
    names = {"name": name, "full_name": f"{plugin_id}.{name}", "plugin_id": plugin_id}
    return (
        names | {key: metadata.get(key, defaults[key]) for key in defaults} | {"metadata": metadata}
    )


async def _resolve(host: MaiBotHost, api_name: str, version: str) -> Api | None:
    name, _, suffix = api_name.partition("@")
    found = [
        api
        for api in await _visible(host)
        if name in (api.record["name"], api.record["full_name"])
        and str(version or suffix) in ("", api.record["version"])
    ]
    found = [api for api in found if api.record["enabled"]] or found
    if len(found) > 1:
        choices = ", ".join(f"{api.record['full_name']}@{api.record['version']}" for api in found)
        raise PluginError(f"{api_name} could be any of {choices}")
    return next(iter(found), None)


@capability("api.call", "result")
async def call(host: MaiBotHost, api_name: str, version: str = "", args: Json | None = None) -> Any:
    if not (api := await _resolve(host, api_name, version)):
        # Plugins look for MaiBot's words, and then try another adapter's name for the API.
        raise PluginError(f"未找到 API: no loaded plugin has a public API {api_name}")
    if not api.plugin:
        return await napcat.call(host, api.record["name"], args or {})
    return apis.unpack(await host.ask(api.plugin, api.service, {"packed": apis.pack(args or {})}))


@capability("api.get", "api")
async def get(host: MaiBotHost, api_name: str, version: str = "") -> Json | None:
    api = await _resolve(host, api_name, version)
    return api.record if api else None


@capability("api.list", "apis")
async def list_all(host: MaiBotHost, plugin_id: str = "") -> list[Json]:
    records = (api.record for api in await _visible(host))
    return [record for record in records if plugin_id in ("", record["plugin_id"])]


@capability("api.replace_dynamic")
async def replace_dynamic(host: MaiBotHost, apis: list[Json], offline_reason: str = "") -> None:
    for old in host.components.values():
        if old.metadata.get("dynamic"):
            old.metadata.update(enabled=False, offline_reason=offline_reason)
    for given in apis:
        new = Component(given["name"], "API", given["metadata"] | {"dynamic": True})
        host.components[new.key] = new
    await host.declare()
