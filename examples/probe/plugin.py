"""The conformance plugin: one use of each part of protocol 2."""

import asyncio

from homeagent import Event, Output, Plugin, StageContext

plugin = Plugin()
stored = plugin.setting("k", "", "Written and read back by probe_setting")
city = plugin.setting("city", "北京")
count_setting = plugin.setting("count", 1)
tags_setting = plugin.setting("tags", ["a"])
plugin.input(cleaner=str.upper)


@plugin.tool
async def echo(text: str) -> str:
    """Return the text."""
    return text


@plugin.tool
def big(n: int) -> str:
    """Return n characters."""
    return "x" * n


@plugin.tool
async def fail() -> str:
    """Raise an error."""
    raise RuntimeError("boom")


@plugin.tool
async def setting(value: str) -> str:
    """Store a setting and read it back."""
    await stored.set(value)
    return await stored.get()


@plugin.tool
async def declared() -> dict[str, object]:
    """Read the declared settings."""
    return {each.key: await each.get() for each in (city, count_setting, tags_setting)}


@plugin.tool
async def store(count: int, tags: list[str]) -> None:
    """Store a number and a list."""
    await count_setting.set(count)
    await tags_setting.set(tags)


@plugin.tool(timeout=5)
async def wait() -> None:
    """Wait until the call is cancelled, and say so."""
    try:
        await asyncio.Event().wait()
    finally:
        await plugin.inject("cancelled")


@plugin.tool
async def inject(text: str) -> None:
    """Give the agent some input."""
    await plugin.inject(text)


@plugin.output()
async def send(output: Output) -> dict[str, str]:
    """Echo what is sent."""
    return {"status": "sent", "echo": output.payload}


@plugin.stage("before_output")
async def exclaim(context: StageContext) -> None:
    context.final_text += "!"


@plugin.stage("before_toolcall", own_tools=True)
async def require_confirmation(context: StageContext) -> None:
    if context.tool_calls[0]["arguments"].get("confirm") is not True:
        context.response = "blocked"


@plugin.event("system")
async def relay(event: Event) -> None:
    await plugin.inject(f"event:{event.payload.get('text', '')}")
