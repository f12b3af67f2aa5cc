"""`ctx.config`."""

from typing import Any

from homeagent.wire import dotted
from homeagent.wire.frames import Json
from homeagent_maibot.host import MaiBotHost
from homeagent_maibot.proxies import components
from homeagent_maibot.proxies.registry import capability

# Plugins put these in their own prompts, and expect some text.
_PERSONA = "是一个友善的聊天机器人。"
_REPLY_STYLE = "回复简短、自然。"
# A simulated chat's account is longer than any of QQ's.
_LONGEST_ACCOUNT = 15


async def host_config(host: MaiBotHost, scope: str) -> Json:
    """The runtime's settings, under the keys by which MaiBot's plugins ask for them."""
    if scope == "model":
        tasks = {
            route: {"model_list": [each["name"] for each in models]}
            for route, models in host.chat.state.get("routes", {}).items()
        }
        return {"model_task_config": tasks}
    if not host.chat.available:
        return {}
    account = host.chat.state["bot"].get("bot_account") or await _latest_account(host)
    return bot_config(host, account)


def bot_config(host: MaiBotHost, account: object) -> Json:
    ours = host.chat.state.get("bot", {})
    bot = {
        "platform": "qq",
        "nickname": host.bot_name,
        "alias_names": ours.get("bot_aliases", []),
        "qq_account": str(account),
    }
    return {
        "bot": ours | bot,
        "personality": {
            "personality": ours.get("persona") or _PERSONA,
            "reply_style": ours.get("reply_style") or _REPLY_STYLE,
        },
        "plugin": {"permission": host.chat.state.get("admins", [])},
        "visual": {"handle_oversized_images": False},
    }


async def _latest_account(host: MaiBotHost) -> str:
    filters = {"platform": "qq", "account_id >": ""}
    chats = await host.select("chats", filters, order_by=["-id"], limit=100)
    accounts = (chat["account_id"] for chat in chats)
    return next((account for account in accounts if len(account) <= _LONGEST_ACCOUNT), "")


def _value_at(config: Json, key: str, default: Any) -> Any:
    value = dotted.at(config, key.split("."))
    return default if value is None else value


@capability("config.get", "value")
async def get(host: MaiBotHost, key: str, default: Any = None) -> Any:
    return _value_at(await host_config(host, "bot"), key, default)


@capability("config.get_plugin", "value")
@capability("config.get_all", "value")
async def of_plugin(
    host: MaiBotHost, plugin_name: str = "", key: str = "", default: Any = None
) -> Any:
    if plugin_name in ("", host.outline.id):
        config = host.instance.get_plugin_config_data()
    elif plugin := (await host.plugins()).get(plugin_name):
        config = await components.ask(host, plugin, "maibot.config", {})
    else:
        config = {}
    return _value_at(config, key, default) if key else config
