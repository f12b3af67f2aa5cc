"""`ctx.knowledge`, `ctx.tool` and `ctx.render`, each a single call to the runtime."""

from typing import Any

from homeagent import PluginError
from homeagent.wire.frames import Json
from homeagent_maibot.host import MaiBotHost
from homeagent_maibot.proxies.registry import capability

_RENDER_OPTIONS = (
    "selector viewport device_scale_factor full_page omit_background wait_until "
    "wait_for_selector wait_for_timeout_ms render_timeout_ms allow_network"
)


@capability("knowledge.search", "content", also="time_start time_end")
async def search(host: MaiBotHost, query: str, limit: int = 5, **given: Any) -> str:
    if given.get("time_start") or given.get("time_end"):
        raise PluginError("the knowledge base cannot be searched by time")
    found = "\n".join(each["content"] for each in await host.plugin.knowledge.search(query, limit))
    return f"你知道这些知识: {found}" if found else f"你不太了解有关{query}的知识"


@capability("tool.get_definitions", "tools")
async def definitions(host: MaiBotHost) -> list[Json]:
    tools = await host.service("bot.tools")
    for tool in tools:
        tool["parameters_schema"] = tool.pop("parameters")
    return [{"name": tool["name"], "definition": tool} for tool in tools]


@capability("render.html2png", "result", also=_RENDER_OPTIONS)
async def render(host: MaiBotHost, html: str, **options: Any) -> Any:
    return await host.service("render.png", html=html, **options)
