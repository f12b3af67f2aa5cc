"""`ctx.component`."""

from typing import Any

from homeagent import PluginError
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json
from homeagent_maibot.host import MaiBotHost
from homeagent_maibot.proxies.registry import capability


def _is_loaded(plugin: x.PluginInfo) -> bool:
    return plugin["running"] and not plugin["parked"]


async def ask(host: MaiBotHost, plugin: x.PluginInfo, service: str, otherwise: Any) -> Any:
    """A plugin that is not MaiBot's, or is not loaded, has none of these services."""
    is_offered = any(each["name"] == service for each in plugin["services"])
    return await host.ask(plugin["name"], service, {}) if is_offered else otherwise


async def named(host: MaiBotHost, plugin_id: str) -> x.PluginInfo:
    if plugin_id not in (plugins := await host.plugins()):
        raise PluginError(f"there is no plugin {plugin_id}")
    return plugins[plugin_id]


async def _schema(host: MaiBotHost, plugin: x.PluginInfo) -> Json:
    return dict(await ask(host, plugin, "maibot.schema", {"schema": {}, "default_config": {}}))


@capability("component.get_all_plugins", "plugins")
async def all_plugins(host: MaiBotHost) -> Json:
    return {
        plugin_id: {
            "name": plugin_id,
            "display_name": plugin["about"].get("title", plugin_id),
            "version": plugin["version"],
            "description": plugin["description"],
            "author": plugin["about"].get("author", ""),
            "enabled": _is_loaded(plugin),
            "components": await ask(host, plugin, "maibot.components", []),
        }
        for plugin_id, plugin in (await host.plugins()).items()
    }


@capability("component.get_plugin_config_schema")
async def config_schema(host: MaiBotHost, plugin_name: str) -> Json:
    return await _schema(host, await named(host, plugin_name)) | {"plugin_id": plugin_name}


@capability("component.get_plugin_info", "plugin")
async def plugin_info(host: MaiBotHost, plugin_name: str) -> Json:
    plugin = await named(host, plugin_name)
    config = await _schema(host, plugin)
    about = {"name": plugin_name, "version": plugin["version"], "enabled": _is_loaded(plugin)}
    about |= {"description": plugin["description"], "author": plugin["about"].get("author", "")}
    return about | {"default_config": config["default_config"], "config_schema": config["schema"]}


@capability("component.list_loaded_plugins", "plugins", loaded_only=True)
@capability("component.list_registered_plugins", "plugins", loaded_only=False)
async def list_plugins(host: MaiBotHost, loaded_only: bool) -> list[str]:
    plugins = await host.plugins()
    return sorted(key for key in plugins if not loaded_only or _is_loaded(plugins[key]))


@capability("component.enable", also="scope stream_id version", enabled=True)
@capability("component.disable", also="scope stream_id version", enabled=False)
async def switch(
    host: MaiBotHost, name: str, component_type: str, enabled: bool, **given: Any
) -> None:
    if given.get("scope", "global") != "global":
        raise PluginError("only the global scope is supported")
    found = [
        (plugin["name"], each["key"])
        for plugin in (await host.plugins()).values()
        for each in await ask(host, plugin, "maibot.components", [])
        if name in (each["name"], each["full_name"])
        and each["type"] == component_type.upper().replace("ACTION", "TOOL")
        and given.get("version") in ("", None, each["metadata"].get("version"))
    ]
    if len(found) != 1:
        raise PluginError(f"{len(found) or 'no'} components of that type are named {name}")
    await host.ask(found[0][0], "maibot.switch", {"key": found[0][1], "enabled": enabled})


@capability("component.load_plugin", if_running=False)
@capability("component.reload_plugin", if_running=True)
async def reload(host: MaiBotHost, plugin_name: str, if_running: bool) -> None:
    plugins = await host.plugins()
    # A plugin that is not running has told nobody its id, but its name is made from that.
    plugin = plugins.get(plugin_name) or await named(host, plugin_name.replace(".", "_"))
    if if_running or not plugin["running"]:
        await host.plugin.kernel.call("plugin.reloadOne", name=plugin["name"])
    now = (await host.plugins()).values()
    if not any(each["name"] == plugin["name"] and _is_loaded(each) for each in now):
        raise PluginError(f"{plugin_name} is disabled, or its config is wrong")


@capability("component.unload_plugin")
async def unload(host: MaiBotHost, plugin_name: str) -> None:
    raise PluginError("as in MaiBot, one plugin cannot unload another")
