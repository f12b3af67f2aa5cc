"""`ctx.knowledge`, `ctx.tool` and `ctx.render`, each a single call to the runtime."""

from typing import Any

from homeagent.wire.frames import Json
from homeagent_maibot.host import MaiBotHost
from homeagent_maibot.proxies.registry import capability


@capability("knowledge.search", "content")
async def search(host: MaiBotHost, query: str, limit: int = 5) -> str:
    return "\n".join(each["content"] for each in await host.plugin.knowledge.search(query, limit))


@capability("tool.get_definitions", "tools")
async def definitions(host: MaiBotHost) -> list[Json]:
    tools = await host.service("bot.tools")
    for tool in tools:
        tool["parameters_schema"] = tool.pop("parameters")
    return [{"name": tool["name"], "definition": tool} for tool in tools]


@capability("render.html2png", "result")
async def render(host: MaiBotHost, **job: Any) -> Any:
    return await host.service("render.png", **job)
