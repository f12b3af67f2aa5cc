"""A plugin of each family, all with the same commands, tool and settings."""

import base64
import io
import json
import wave
from typing import NamedTuple

from PIL import Image

from hmapdev.bot.messages.simulated import FIRST_ID
from hmapdev.families.local import build_for_host
from tests.families.maibot import helpers as maibot
from tests.families.nonebot import helpers as nonebot
from tests.families.xiaoqing import helpers as xiaoqing
from tests.plugins import project
from tests.support import write_tree

MARKUP = '<img src=x onerror="alert(1)"><b>bold</b>'
SECRET = "hunter2-token"
JOBS_GROUP = FIRST_ID + 77

_PYTHON = """
from pathlib import Path
from typing import Literal
from urllib.request import ProxyHandler, build_opener
from homeagent.chat import Chat, Message, image, mention, quote, segment

chat, here = Chat(plugin), Path(__file__).parent
greeting = plugin.setting("greeting", "Hello", "How it greets")
plugin.setting("limit", 5, min=1, max=10)
token = plugin.setting("token", "", secret=True)

@chat.command("py")
async def py(message: Message):
    "Try a kind of reply"
    print("heard", message.args)
    sizes = [len(build_opener(ProxyHandler({})).open(url).read()) for url in message.images]
    node = segment("node", nickname="Ann", content=[segment("text", text="inside")])
    replies = {
        "picture": image(here / "picture.png"),
        "voice": segment("record", file=(here / "voice.wav").as_uri()),
        "quote": [quote(message.id), mention(message.user_id), " quoted"],
        "forward": node,
        "who": f"{message.sender_name} {message.event['sender']['role']} {message.is_admin}",
        "seen": f"{sizes} bytes, {len(message.mentions)} mentions",
        "token": f"it is {await token.get()}",
    }
    if message.args.startswith("parts"):
        return " ".join(part["type"] for part in message.event["message"])
    if message.args.startswith("http"):
        return image(message.args)
    return replies.get(message.args.strip()) or f"{await greeting.get()} {message.args}"

@plugin.tool
async def add(a: int, b: int = 2):
    "Add two numbers."
    return f"sum {a + b}"

@plugin.tool
async def kinds(words: list[str], table: dict, mode: Literal["fast", "slow"], loud: bool = False):
    return repr([words, table, mode, loud])

@plugin.tool
async def leak():
    return {"token": await token.get()}

@plugin.tool
async def push(chat_id: str, count: int = 1):
    for number in range(count):
        await chat.send(chat_id, f"line {number}")

@plugin.every(seconds=0.2)
async def job():
    if (chat_id := await target.get()) and not pushed:
        pushed.append(await chat.send(chat_id, segment("image", file=str(here / "picture.png"))))

target, pushed = plugin.setting("target", ""), []
"""

_XIAOQING = """
from pathlib import Path
from core.plugin_base import image, record, text

here, unsent = Path(__file__).parent, [[text("from a job")]]

def job(context):
    return unsent.pop() if unsent else []

async def handle(command, args, event, context):
    print("heard", args)
    quote = {"type": "reply", "data": {"id": event["message_id"]}}
    at = {"type": "at", "data": {"qq": event["user_id"]}}
    replies = {
        "picture": [image(here / "picture.png")],
        "voice": [record(here / "voice.wav")],
        "quote": [quote, at, text(" quoted")],
        "forward": [{"type": "node", "data": {"name": "Ann", "content": [text("inside")]}}],
    }
    if args.startswith("parts"):
        return [text(" ".join(part["type"] for part in event["message"]))]
    greeting = context.config.get("plugins", {}).get("xq", {}).get("greeting", "Hello")
    return replies.get(args) or [text(f"{greeting} {args}")]
"""

_MAIBOT_CONFIG = """
import base64, pathlib

streams = []

def encoded(name):
    return base64.b64encode((pathlib.Path(__file__).parent / name).read_bytes()).decode()

class Section(PluginConfigBase):
    config_version: str = "1"
    greeting: str = Field("Hello", description="How it greets")
    limit: int = Field(5, ge=1, le=10)

class Config(PluginConfigBase):
    plugin: Section = Field(default_factory=Section)
"""
_MAIBOT = """
config_model = Config

@Command("mai", pattern=r"^/mai (?P<what>.*)$")
async def mai(self, stream_id, user_id, message, matched_groups, **_):
    what, send = matched_groups["what"], self.ctx.send
    print("heard", what)
    streams.append(stream_id)
    words = lambda text: {"type": "text", "data": text}
    quote = [{"type": "reply", "data": message["message_id"]}, {"type": "at", "data": user_id}]
    node = {"nickname": "Ann", "segments": [words("inside")]}
    replies = {
        "picture": [{"type": "image", "data": encoded("picture.png")}],
        "voice": [{"type": "voice", "data": encoded("voice.wav")}],
        "quote": [*quote, words(" quoted")],
        "forward": [{"type": "forward", "data": [node]}],
    }
    greeting = words(f"{self.config.plugin.greeting} {what}")
    if what.startswith("parts"):
        greeting = words(" ".join(part["type"] for part in message["raw_message"]))
    await send.hybrid(replies.get(what) or [greeting], stream_id)
    return True, "", True

@Tool("add", description="Add two numbers.", parameters={"a": {"type": "integer"}})
async def add(self, a, **_):
    return f"sum {a + 2}"

@Tool("draw", description="Draw.", parameters={})
async def draw(self, **_):
    item = {"type": "image", "mime_type": "image/png", "data": encoded("picture.png")}
    return {"content": "drawn", "content_items": [item]}
"""

_NONEBOT = """
from nonebot.adapters.onebot.v11 import Message

class Config(BaseModel):
    greeting: str = "Hello"

config, here = get_plugin_config(Config), Path(__file__).parent.parent

@on_command("nb").handle()
async def nb(bot: Bot, event: Event, args: Message = CommandArg()):
    what, make = args.extract_plain_text(), MessageSegment
    print("heard", what)
    replies = {
        "picture": make.image(here / "picture.png"),
        "voice": make.record(here / "voice.wav"),
        "quote": make.reply(event.message_id) + make.at(event.user_id) + " quoted",
        "forward": make.node_custom(1, "Ann", Message("inside")),
    }
    if what.startswith("parts"):
        return await bot.send(event, " ".join(part.type for part in event.message))
    await bot.send(event, replies.get(what) or f"{config.greeting} {what}")
"""

_LUA = """
local plugin = {}
function plugin.start(sdk)
  sdk.register_tool("lua_draw", {description = "Draw."}, function()
    sdk.set_tool_blocks({{type = "image_url", image_url = {url = "data:image/png;base64,%s"}}})
    return {content = "drawn"}
  end)
end
return plugin
"""


class Demo(NamedTuple):
    name: str
    command: str
    source: str


PYTHON = Demo("py", "/py", "plugin.py")
XIAOQING = Demo("xq", "/xq", "main.py")
MAIBOT = Demo("test_demo", "/mai", "plugin.py")
NONEBOT = Demo("nb", "/nb", "plugins/main.py")
ALL = [PYTHON, XIAOQING, MAIBOT, NONEBOT]
RELEASED = ["listed_py", "listed_xq", "listed_mai"]


def picture():
    Image.new("RGB", (40, 30), "teal").save(content := io.BytesIO(), "PNG")
    return content.getvalue()


def voice():
    with wave.open(content := io.BytesIO(), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(16000))
    return content.getvalue()


def write_projects(root):
    """Gives each demo's folder."""
    files = {"picture.png": picture(), "voice.wav": voice()}
    job = {"handler": "job", "cron": {"second": "*"}, "group_ids": [JOBS_GROUP]}
    capabilities = ["send.text", "send.hybrid"]
    return {
        PYTHON: project(root, "py", _PYTHON, files),
        XIAOQING: xiaoqing.folder(root, _XIAOQING, files, name="xq", schedule=[job]),
        MAIBOT: maibot.folder(root, _MAIBOT, files, _MAIBOT_CONFIG, capabilities=capabilities),
        NONEBOT: nonebot.folder(root, _NONEBOT, "nb", files),
    }


def write_lua_project(root):
    """Lua has tools, and no commands."""
    manifest = json.dumps({"name": "lua", "version": "1.0.0", "entry": "main.lua"})
    source = _LUA % base64.b64encode(picture()).decode()
    return write_tree(root / "lua", {"plg.json": manifest, "main.lua": source})


def released(root, version):
    """Bundles of the plugins in `RELEASED`, which do nothing."""
    folders = [
        project(root, "listed_py", "", version=version),
        xiaoqing.folder(root, name="listed_xq", version=version),
        maibot.folder(root, id="listed.mai", version=version),
    ]
    (outdir := root / version).mkdir()
    return [build_for_host(folder, outdir).path for folder in folders]
