"""The conformance plugin: one use of each part of protocol 2."""

from homeagent import Event, Output, Plugin, StageContext

plugin = Plugin()
stored = plugin.setting("k", "", "Written and read back by probe_setting")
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
