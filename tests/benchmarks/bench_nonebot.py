"""Ten NoneBot plugins as a set, beside plain NoneBot. One client talks to both. Linux only."""

import asyncio
import json
import subprocess
import sys
import time
from contextlib import ExitStack

import aiohttp

from tests.benchmarks.measure import Row, compared, medians, proportional_mib, run
from tests.families.nonebot.helpers import folder
from tests.loopback import free_port
from tests.napcat import message
from tests.plugins import Service, descendants
from tests.qq_account import BOT, GROUP, Account
from tests.support import write_tree

PLUGINS, MESSAGES, TOKEN = 10, 200, "benchmark-token"
PLUGIN = """
    class Config(BaseModel):
        word_N: str = "hi"

    config = get_plugin_config(Config)

    @on_command("echoN", aliases={"复读N"}, priority=N).handle()
    async def echo(matcher: Matcher): await matcher.finish(config.word_N)

    @nonebot.on_regex(r"^rollN (\\d+)$", priority=N).handle()
    async def roll(matcher: Matcher): await matcher.finish("4")
"""
PLAIN = """
import nonebot, sys
from nonebot.adapters.onebot.v11 import Adapter

nonebot.init(port=sys.argv[1])
nonebot.get_driver().register_adapter(Adapter)
nonebot.load_from_toml("pyproject.toml")
nonebot.run()
"""


def rows(scratch):
    sources = {f"p{n}": PLUGIN.replace("N", str(n)) for n in range(1, PLUGINS)}
    project = folder(scratch, PLUGIN.replace("N", str(PLUGINS)), **sources)
    packages = "nonebot2[fastapi]", "nonebot-adapter-onebot"
    python, port, uv = scratch / "plain/bin/python", free_port(), (sys.executable, "-m", "uv")
    run(*uv, "venv", "--python", sys.executable, scratch / "plain")
    run(*uv, "pip", "install", "--python", python, "--compile-bytecode", *packages)
    files = {"secrets.json": {"inbound_token": TOKEN}}
    files["config.json"] = {"limits": {"user_per_minute": 10**6}}
    home = write_tree(scratch / "home", {name: json.dumps(each) for name, each in files.items()})
    with Service(home, project):  # As for its rival, the bytecode is there before the start.
        pass
    with ExitStack() as stack:
        service = stack.enter_context(Service(home, "--onebot", "127.0.0.1:0"))
        command = [python, "-c", PLAIN, str(port)]
        plain = stack.enter_context(
            subprocess.Popen(command, cwd=project, stdout=subprocess.DEVNULL)
        )
        stack.callback(plain.terminate)
        urls = service.address("OneBot endpoint") + "/ws", f"http://127.0.0.1:{port}/onebot/v11/ws"
        trials = [lambda url=url: asyncio.run(reply_seconds(url)) for url in urls]
        ours, theirs = medians(*trials, rounds=7)
        yield compared("Ten NoneBot plugins as a set: a reply", ours, "plain NoneBot", theirs)
        ours = proportional_mib(*descendants(service.process.pid))
        theirs, runtime = proportional_mib(plain.pid), proportional_mib(service.process.pid)
    cells = f"{ours:.0f} MiB, and the runtime's {runtime:.0f}", f"plain NoneBot: {theirs:.0f} MiB"
    yield Row("Their processes", *cells, f"{ours / theirs:.2f}×")


async def reply_seconds(url):
    """From sending a command to getting its reply, one at a time."""
    headers, account = {"Authorization": f"Bearer {TOKEN}", "X-Self-ID": str(BOT)}, Account()
    async with aiohttp.ClientSession(headers=headers) as session:
        for _ in range(100):
            try:
                socket = await session.ws_connect(url)
                break
            except aiohttp.ClientError:
                await asyncio.sleep(0.2)
        began = time.perf_counter()
        for count in range(MESSAGES):
            said = f"/echo{count % (PLUGINS - 1) + 1} x"
            await socket.send_json(message(said, group=GROUP, at=None, font=0))
            while len(account.delivered) <= count:
                await socket.send_json(account.answer_frame(await socket.receive_json(timeout=30)))
        assert {each.text for each in account.delivered} == {"hi"}
        return (time.perf_counter() - began) / MESSAGES
