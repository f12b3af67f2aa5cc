"""`ctx.config`."""

from typing import Any

from homeagent import dotted
from homeagent.wire.frames import Json
from homeagent_maibot.host import MaiBotHost
from homeagent_maibot.proxies import components
from homeagent_maibot.proxies.registry import capability


async def host_config(host: MaiBotHost, scope: str) -> Json:
    """The runtime's settings, under the keys by which MaiBot's plugins ask for them."""
    if not host.chat.available:
        return {}
    state = host.chat.state
    if scope == "model":
        names = {
            route: [each["name"] for each in models] for route, models in state["routes"].items()
        }
        return {"model_task_config": {route: {"model_list": names[route]} for route in names}}
    filters = {"platform": "qq", "account_id >": ""}
    latest = await host.select("chats", filters, order_by=["-id"], limit=1)
    bot = {"platform": "qq", "nickname": state["bot"]["bot_name"], "alias_names": []}
    bot["qq_account"] = latest[0]["account_id"] if latest else None
    return {"bot": state["bot"] | bot, "plugin": {"permission": await host.service("bot.admins")}}


@capability("config.get", "value")
async def get(host: MaiBotHost, key: str, default: Any = None) -> Any:
    value = dotted.look_up(await host_config(host, "bot"), key)
    return default if value is None else value


@capability("config.get_plugin", "value")
@capability("config.get_all", "value")
async def of_plugin(host: MaiBotHost, plugin_name: str = "") -> Any:
    if plugin_name in ("", host.outline.id):
        return host.instance.get_plugin_config_data()
    return await components.ask(
        host, await components.named(host, plugin_name), "maibot.config", {}
    )
