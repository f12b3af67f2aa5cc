"""Serve a running home's tools to an MCP host, over stdio.

It is a client of the management API, so that one runtime can serve a bot and many hosts.
"""

import asyncio
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote

import aiohttp
from mcp import MCPError, types
from mcp.server import NotificationOptions, Server, ServerRequestContext
from mcp.server.session import ServerSession
from mcp.server.stdio import stdio_server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged

from hmapdev import __version__
from hmapdev.base.errors import HmapError
from hmapdev.runtime.agent.menu import mended_function, public_name
from hmapdev.runtime.agent.tools import result_text
from hmapdev.runtime.home.turns import is_occupied
from hmapdev.runtime.manage.client import Client, RefusedError
from homeagent.wire.frames import Json

_CHECK_TOOLS_SECONDS = 1

Context = ServerRequestContext[Any]


class McpServer:
    def __init__(self, home: Path, plugins: Collection[str]) -> None:
        """With no `plugins`, those of the whole home are served."""
        self._home, self._plugins = home, plugins
        self._tools: dict[str, Json] = {}
        self._changes = InMemorySubscriptionBus()
        # A host of before protocol 2026-07-28 is told of changes without subscribing to them.
        self._session: ServerSession | None = None

    async def serve(self, stdin: asyncio.StreamReader) -> None:
        """Until `stdin` ends. The library's own reader would not let a signal end us."""
        server = Server(
            "hmapdev",
            version=__version__,
            on_list_tools=self._list,
            on_call_tool=self._call,
            on_subscriptions_listen=ListenHandler(self._changes),
        )
        server.add_notification_handler(
            "notifications/initialized", types.NotificationParams, self._initialized
        )
        options = server.create_initialization_options(NotificationOptions(tools_changed=True))
        self._tools = await self._current_tools()
        lines: Any = (line.decode(errors="replace") async for line in stdin)
        async with stdio_server(lines) as (reading, writing), asyncio.TaskGroup() as tasks:
            following = tasks.create_task(self._follow_tools())
            await server.run(reading, writing, options)
            following.cancel()

    async def _initialized(self, context: Context, _: object) -> None:
        self._session = context.session

    async def _follow_tools(self) -> None:
        while True:
            await asyncio.sleep(_CHECK_TOOLS_SECONDS)
            # While the runtime restarts, the list stands, and a call says what is wrong.
            with suppress(HmapError):
                if (tools := await self._current_tools()) != self._tools:
                    self._tools = tools
                    await self._changes.publish(ToolsListChanged())
                    if self._session:
                        await self._session.send_tool_list_changed()

    async def _current_tools(self) -> dict[str, Json]:
        """Those with no plugin manage the home or send to its chats, and are not a host's."""
        return {
            public_name(tool["name"]): tool
            for tool in await self._request("GET", "/tools")
            if tool["plugin"] and (not self._plugins or tool["plugin"] in self._plugins)
        }

    async def _list(self, _: Context, __: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=list(map(_definition, self._tools.values())))

    async def _call(self, _: Context, call: types.CallToolRequestParams) -> types.CallToolResult:
        tools = self._tools
        if call.name not in tools:
            # The list may be of a moment when its plugin had yet to start.
            with suppress(HmapError):
                tools = await self._current_tools()
        if not (tool := tools.get(call.name)):
            raise MCPError(types.INVALID_PARAMS, f"there is no tool {call.name!r}")
        path = f"/tools/{quote(tool['name'], safe='')}/guarded"
        try:
            outcome = await self._request("POST", path, call.arguments or {})
        except HmapError as error:
            outcome = {"success": False, "result": f"Error: {error}", "blocks": []}
        text = types.TextContent(text=result_text(outcome["result"]))
        content = [text, *filter(None, map(_content, outcome["blocks"]))]
        return types.CallToolResult(content=content, is_error=not outcome["success"])

    async def _request(self, method: str, path: str, body: Json | None = None) -> Any:
        """Each has its own connection, since hanging up is what cancels a call."""
        if not is_occupied(self._home):
            raise HmapError(f"the runtime of {self._home} has stopped")
        # A runtime that was restarted may have another address.
        client = Client(None, self._home)
        url, unlimited = client.url + path, aiohttp.ClientTimeout()
        try:
            async with aiohttp.request(
                method, url, json=body, headers=client.headers, timeout=unlimited
            ) as response:
                answer = await response.json()
        except aiohttp.ClientError as error:
            raise HmapError(f"the runtime gave no answer: {error}") from None
        if not response.ok:
            raise RefusedError(response.status, answer)
        return answer


def _definition(tool: Json) -> types.Tool:
    """A host passes it to a model, so it is mended as for our own."""
    function = mended_function(tool)
    return types.Tool(
        name=function["name"],
        description=function["description"],
        input_schema=function["parameters"],
    )


def _content(block: Json) -> types.ContentBlock | None:
    """A block is in the form that OpenAI's models take."""
    match block:
        case {"image_url": {"url": str(url)}} | {"audio_url": {"url": str(url)}}:
            mime_type, is_inline, data = url.removeprefix("data:").partition(";base64,")
            if not is_inline:
                return types.TextContent(text=url)
            kind = types.ImageContent if "image_url" in block else types.AudioContent
            return kind(data=data, mime_type=mime_type)
        case {"text": str(text)}:
            return types.TextContent(text=text)
    return None
