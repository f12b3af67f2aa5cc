import asyncio
from contextlib import ExitStack, closing
from types import SimpleNamespace

import pytest

from hmapdev.bot.outbound import pacing
from tests.bot.qq_socket import Live
from tests.plugins import bundle

# Declares whatever its setting says. Each handler answers with its name and arguments, unless
# the text holds one of the words below.
PUPPET = """
from homeagent.chatlink import ChatLink
from homeagent.onebot.messages import text
from homeagent.wire import extensions as x
chat = ChatLink(plugin)
calls, released = [], asyncio.Event()

class Anything(dict):
    def __contains__(self, name): return True
    def __missing__(self, name):
        async def handle(context, arguments):
            words = arguments.get("args", arguments.get("text", ""))
            calls.append([name, words])
            if name in script:
                return script[name]
            if "boom" in words:
                raise ValueError("a secret detail")
            if "hold" in words:
                await released.wait()
            if "session" in words:
                event, now = context["event"], time.time()
                session = dict(plugin=plugin.name, session_id="s", data=None, version=0)
                session |= dict(timeout=float(words.split()[-1]), created_at=now, updated_at=now)
                key = dict(user_id=event["user_id"], group_id=event["group_id"])
                await chat.call(x.WRITE_SESSION, dict(key, session=session, replaces=None))
            if "send" in words:
                params = dict(user_id=1, message="[CQ:at,qq=all]")
                send = dict(action="send_private_msg", params=params)
                sent = await chat.call(x.SEND, dict(send, request_id=context["request_id"]))
                words = sent["status"]
            if "pass" in words and name == "session":
                return {"declined": True}
            return {"reply": [text(f"{name}:{words}")], "value": arguments}
        return handle

@plugin.on_start
async def start():
    global script
    own = chat.state["settings"]["config.json"]["puppet"]
    script, chat.handlers, chat.declaration = own.get("script", {}), Anything(), own
    await chat.declare()

@plugin.tool
async def release(): released.set()

@plugin.tool(timeout=600)
async def seen(): return {"calls": calls, "state": chat.state}

@plugin.tool
async def x_call(method: str, params: dict):
    return {"result": await plugin.kernel.call_extension(method, params)}
"""


@pytest.fixture(scope="session")
def puppet(tmp_path_factory):
    root, built = tmp_path_factory.mktemp("puppets"), {}

    def named(name):
        return built.get(name) or built.setdefault(name, bundle(root, name, PUPPET))

    return named


@pytest.fixture
def bot(start_plugin, puppet):
    """Start puppets, each with its declaration, after those `beside` them. User 1 is the admin."""

    def start(config=None, beside=(), **declarations):
        plugins = {name: {"puppet": declared} for name, declared in declarations.items()}
        config = {"bot_name": "小青"} | (config or {})
        config["plugins"] = plugins | config.get("plugins", {})
        paths = map(puppet, declarations)
        return start_plugin(*beside, *paths, config=config, secrets={"admin_user_ids": [1]})

    return start


@pytest.fixture
def turns(skip_time, monkeypatch):
    """A push's wait takes no real time. It sets `awaited`, and ends only while `allowed` is set."""
    turns = SimpleNamespace(awaited=asyncio.Event(), allowed=asyncio.Event())
    turns.allowed.set()

    async def wait(seconds):
        if seconds:
            turns.awaited.set()
            await turns.allowed.wait()
            skip_time(seconds)
            await asyncio.sleep(1e-6)  # A timer of our own runs after those that are due.

    monkeypatch.setattr(pacing, "asyncio", SimpleNamespace(**vars(asyncio) | {"sleep": wait}))
    return turns


@pytest.fixture
def live(bot):
    """Start puppets as `bot` does, with the OneBot endpoint open and nothing standing in for QQ."""
    with ExitStack() as stack:
        yield lambda *args, **kwargs: stack.enter_context(closing(Live(bot(*args, **kwargs))))
