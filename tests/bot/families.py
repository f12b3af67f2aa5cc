"""One plugin, written for each chat framework, so that a case can run through all of them.

`/sign` gives the plugin's name, `/wipe` is for admins, `/echo` repeats, and `/boom` raises. `/do`
evaluates an expression, which may call `x` for an `x.` method, `act` for a OneBot action and
`push` to write to a group, each in the framework's own way. `/ask` asks a question.
"""

import tempfile
from functools import cache
from pathlib import Path

import pytest

from hmapdev.families.local import build_for_host
from tests.families.maibot import helpers as maibot
from tests.families.nonebot import helpers as nonebot
from tests.families.xiaoqing import helpers as xiaoqing
from tests.plugins import project

FAMILIES = ("python", "xiaoqing", "nonebot", "maibot")
every_family = pytest.mark.parametrize("family", FAMILIES)
with_sessions = pytest.mark.parametrize("family", FAMILIES[:2])

_SHARED = """
import asyncio, inspect, sys, time

def x_for(request_id):
    kernel = sys.modules["homeagent.plugin"].introduction.kernel
    return lambda method, **params: kernel.call_extension(
        method, {"request_id": request_id} | params
    )

async def in_turn(steps):
    return [await step for step in steps]

async def evaluated(source, **names):
    try:
        value = eval(source, globals() | names)
        return str(await value if inspect.isawaitable(value) else value)
    except Exception as error:
        return f"refused: {error}"
"""
_PYTHON = """
from homeagent.chat import Chat, sending
chat = Chat(plugin)

@chat.command("sign")
def sign(message): return "NAME"

@chat.command("wipe", permission="bot_admin")
def wipe(message): return "wiped"

@chat.command("echo")
async def echo(message): return message.args

@chat.command("boom")
def boom(message): raise ValueError("a secret detail")

@chat.command("ask")
async def ask(message):
    return "NAME got " + (await message.ask("password?")).text

@chat.command("do")
async def do(message):
    push = lambda group: chat.send(f"group:{group}", "news")
    x = x_for(sending.current_request_id())
    return await evaluated(message.args, x=x, act=chat.action, push=push)
"""
_XIAOQING = """
async def handle(command, args, event, context):
    if command == "boom":
        raise ValueError("a secret detail")
    if command == "ask":
        await context.create_session()
    if command == "do":
        act = lambda action, **params: context.send_action({"action": action, "params": params})
        push = lambda group: act("send_group_msg", group_id=group, message="news")
        return await evaluated(args, x=x_for(context.request_id), act=act, push=push)
    return {"sign": "NAME", "wipe": "wiped", "ask": "password?"}.get(command, args)

async def handle_session(text, event, context, session):
    await context.end_session()
    return [{"type": "text", "data": {"text": "NAME got " + text}}]
"""
_NONEBOT = """
from nonebot.permission import SUPERUSER

@on_command("sign").handle()
async def sign(matcher: Matcher): await matcher.send("NAME")

@on_command("wipe", permission=SUPERUSER).handle()
async def wipe(matcher: Matcher): await matcher.send("wiped")

@on_command("echo").handle()
async def echo(matcher: Matcher, args=CommandArg()): await matcher.send(args)

@on_command("boom").handle()
async def boom(): raise ValueError("a secret detail")

@on_command("ask").got("word", "password?")
async def ask(matcher: Matcher, word=ArgPlainText()): await matcher.send("NAME got " + word)

@on_command("do").handle()
async def do(bot: Bot, matcher: Matcher, args=CommandArg()):
    push = lambda group: bot.send_group_msg(group_id=group, message="news")
    x = x_for(sys.modules["homeagent_nonebot.turns"].current().context["request_id"])
    words = await evaluated(args.extract_plain_text(), x=x, act=bot.call_api, push=push)
    await matcher.send(MessageSegment.text(words))
"""
_MAIBOT = r"""
async def answer(self, words, stream_id):
    await self.ctx.send.text(words, stream_id)
    return True, "", True

@Command("sign", pattern="^/sign$")
async def sign(self, stream_id, **_): return await self.answer("NAME", stream_id)

@Command("wipe", pattern="^/wipe", permission="operator")
async def wipe(self, stream_id, **_): return await self.answer("wiped", stream_id)

@Command("echo", pattern="^/echo (?P<words>.+)")
async def echo(self, stream_id, matched_groups, **_):
    return await self.answer(matched_groups["words"], stream_id)

@Command("boom", pattern="^/boom")
async def boom(self, **_): raise ValueError("a secret detail")

@Command("do", pattern="^/do (?P<source>.+)")
async def do(self, stream_id, matched_groups, **_):
    def act(action, **params):
        return self.ctx.api.call("adapter.napcat.action.call", action_name=action, params=params)

    push = lambda group: act("send_group_msg", group_id=group, message="news")
    x = x_for(sys.modules["homeagent_maibot.host"].context.get()["request_id"])
    words = await evaluated(matched_groups["source"], x=x, act=act, push=push)
    return await self.answer(words, stream_id)
"""


@cache
def _scratch():
    return tempfile.TemporaryDirectory()


@cache
def plugin_of(family, name="my_plugin"):
    """Its bundle. `name` has one underscore, which is a dot in MaiBot's id."""
    root = Path(_scratch().name, family)
    if family == "python":
        folder = project(root, name, _SHARED + _PYTHON.replace("NAME", name))
    elif family == "xiaoqing":
        commands = list(map(xiaoqing.command, ("sign", "echo", "boom", "ask", "do")))
        commands.append(xiaoqing.command("wipe", admin_only=True))
        code = _SHARED + _XIAOQING.replace("NAME", name)
        folder = xiaoqing.folder(root, code, name=name, commands=commands)
    elif family == "nonebot":
        folder = nonebot.folder(root, _SHARED + _NONEBOT.replace("NAME", name), name=name)
    else:
        manifest = {"id": name.replace("_", "."), "capabilities": ["send.text", "api.call"]}
        folder = maibot.folder(root, _MAIBOT.replace("NAME", name), top=_SHARED, **manifest)
    return build_for_host(folder, root).path
