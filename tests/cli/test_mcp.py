"""`hmapdev mcp`, with the official client."""

import asyncio
import base64
import json
import os
import signal
import subprocess
from contextlib import asynccontextmanager

import pytest
from mcp import Client, MCPError, StdioServerParameters, types

from tests.families.xiaoqing.helpers import folder as xiaoqing_folder
from tests.plugins import Service, bundle, descendants, processes
from tests.support import HMAPDEV, PATIENCE, eventually, hmapdev, write_tree

GIF = b"GIF89a, and the rest of a picture"
ENCODED = base64.b64encode(GIF).decode()

TOOLS = f'''
plugin.setting("token", "s3cr3t-value", secret=True)
fates = []
@plugin.tool
def greet(name: str, times: int = 1):
    """Say hello."""
    print("this must not reach the host")
    return {{"content": f"你好 {{name}}" * times}}
@plugin.tool
async def draw():
    url = "data:image/gif;base64,{ENCODED}"
    await plugin.set_tool_blocks({{"type": "image_url", "image_url": {{"url": url}}}})
    return {{"content": "drawn"}}
@plugin.tool
def fail(how: str):
    if how == "raise":
        raise ValueError("it broke")
    return {{"error": "it broke"}}
@plugin.tool
def read(path: str):
    return {{"content": open(path).read()}}
@plugin.tool(timeout=600)
async def hang():
    fates.append("began")
    try:
        await asyncio.Event().wait()
    except asyncio.CancelledError:
        fates.append("cancelled")
        raise
@plugin.tool
def fate():
    return {{"content": " ".join(fates)}}
@plugin.tool
async def leak():
    await plugin.set_tool_blocks({{"type": "text", "text": "see s3cr3t-value"}})
    return {{"content": "it is s3cr3t-value"}}
'''
GUARD = """
@plugin.tool
def ping():
    return {"content": "pong"}
@plugin.stage("before_toolcall")
def refuse(context):
    if context.tool_calls[0]["arguments"].get("name") == "root":
        context.response = "not for root"
@plugin.stage("after_toolcall")
def censor(context):
    if "rude" in str(context.tool_results[0]["result"]):
        context.tool_results[0]["result"] = "censored"
"""
PAINTERS = {
    "xiaoqing": (
        "from pathlib import Path\nfrom core.plugin_base import image, image_url\n"
        "async def handle(command, args, event, context):\n"
        "    file = image(Path(__file__).with_name('a.gif'))\n"
        f"    return [file, image_url('base64://{ENCODED}')]\n"
    ),
    "lua": (
        "local sdk = require('sdk')\nlocal plugin = {}\nfunction plugin.start(sdk)\n"
        "  sdk.register_tool('l_draw', {description = 'Draw'}, function()\n"
        "    sdk.set_tool_blocks({{type = 'image_url',\n"
        f"      image_url = {{url = 'data:image/gif;base64,{ENCODED}'}}}}}})\n"
        "    return {content = 'drawn'}\n  end)\nend\nreturn plugin\n"
    ),
}


@pytest.fixture(scope="module")
def bundles(tmp_path_factory):
    root = tmp_path_factory.mktemp("built")
    return bundle(root, "t", TOOLS), bundle(root, "g", GUARD)


@asynccontextmanager
async def host(*args, **options):
    arguments = ["mcp", *map(str, args)]
    server = StdioServerParameters(command=HMAPDEV, args=arguments, env=dict(os.environ))
    async with Client(server, **options) as client:
        yield client


async def names(client):
    return {tool.name for tool in (await client.list_tools()).tools}


async def answer(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    return result.content[0].text, result.is_error


def pictures(result):
    return [(item.mime_type, base64.b64decode(item.data)) for item in result.content[1:]]


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_host_uses_the_tools(bundles, tmp_path, mode):
    private = write_tree(tmp_path, {"private.txt": "mine"}) / "private.txt"

    async def use():
        async with host(*bundles, mode=mode) as client:
            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            assert {name[:2] for name in tools} == {"t_", "g_"}
            greet = tools["t_greet"]
            assert (greet.description, greet.input_schema["required"]) == ("Say hello.", ["name"])
            assert await answer(client, "t_greet", name="小青") == ("你好 小青", False)
            assert pictures(await client.call_tool("t_draw")) == [("image/gif", GIF)]
            for how in ("raise", "return"):
                text, is_error = await answer(client, "t_fail", how=how)
                assert ("it broke" in text, is_error) == (True, True)
            assert await answer(client, "t_greet", name="root") == ("not for root", True)
            assert await answer(client, "t_greet", name="rude") == ("censored", False)
            leaked = [item.text for item in (await client.call_tool("t_leak")).content]
            assert leaked == ["it is ********", "see ********"]
            text, is_error = await answer(client, "t_read", path=str(private))
            assert ("Permission denied" in text, is_error) == (True, True)
            with pytest.raises(MCPError, match="no tool 'plgreload'"):
                await client.call_tool("plgreload")

            hanging = asyncio.create_task(client.call_tool("t_hang"))
            async with asyncio.timeout(PATIENCE):
                while (await answer(client, "t_fate"))[0] != "began":
                    pass
                hanging.cancel()
                while (await answer(client, "t_fate"))[0] != "began cancelled":
                    pass

    asyncio.run(use())


def test_pictures_come_from_every_family(tmp_path):
    files = {"a.gif": GIF.decode()}
    xiaoqing = xiaoqing_folder(tmp_path / "x", PAINTERS["xiaoqing"], files)
    manifest = json.dumps({"name": "l", "version": "1.0.0", "entry": "main.lua"})
    lua = write_tree(tmp_path / "l", {"plg.json": manifest, "main.lua": PAINTERS["lua"]})

    async def use():
        async with host(xiaoqing, lua) as client:
            results = [await client.call_tool(name) for name in sorted(await names(client))]
        assert list(map(pictures, results)) == [[("image/gif", GIF)] * 2, [("image/gif", GIF)]]
        assert ENCODED not in results[0].content[0].text

    asyncio.run(use())


def test_a_stopped_home_is_run_for_all_hosts_and_keeps_its_guards(bundles, tmp_path):
    home = "--home", tmp_path / "我的 home"
    for path in bundles:
        hmapdev("install", path, *home)

    async def use():
        notices = asyncio.Queue()
        async with (
            host("t", *home) as first,
            host(*home, mode="legacy", message_handler=notices.put) as second,
            first.listen(tools_list_changed=True) as changes,
            asyncio.timeout(PATIENCE),
        ):
            assert await names(second) - await names(first) == {"g_ping"}
            assert await answer(first, "t_greet", name="root") == ("not for root", True)
            await asyncio.to_thread(hmapdev, "plugins", "disable", "t", *home)
            await anext(aiter(changes))
            assert isinstance(await notices.get(), types.ToolListChangedNotification)
            assert (await names(first), await names(second)) == (set(), {"g_ping"})

    asyncio.run(use())


def test_a_running_home_is_shared_and_may_be_restarted(bundles, tmp_path):
    home = "--home", tmp_path / "home"

    async def use():
        service = Service(home[1], *bundles)
        with service:
            assert "Installed: " in hmapdev("mcp", "nope", *home, status=1).stderr
            assert "while" in hmapdev("mcp", bundles[0], *home, status=2).stderr
            async with host("g", *home) as client:
                assert await answer(client, "g_ping") == ("pong", False)
                service.__exit__()
                text, is_error = await answer(client, "g_ping")
                assert ("has stopped" in text, is_error) == (True, True)
                with Service(home[1]):
                    assert await answer(client, "g_ping") == ("pong", False)

    asyncio.run(use())


def test_a_tool_can_be_called_as_soon_as_its_plugin_has_started(bundles, tmp_path):
    async def use(service):
        async with host("--home", service.home) as client:
            service.api.post("/plugins/g/enable").raise_for_status()
            assert await answer(client, "g_ping") == ("pong", False)

    with Service(tmp_path, bundles[1]) as service:
        service.api.post("/plugins/g/disable").raise_for_status()
        asyncio.run(use(service))


@pytest.mark.parametrize("ending", [None, signal.SIGTERM, signal.SIGINT])
def test_nothing_is_left_when_it_ends(bundles, tmp_path, ending):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    env = os.environ | {"TMPDIR": str(tmp_path)}
    with subprocess.Popen([HMAPDEV, "mcp", bundles[1]], env=env, text=True, **pipes) as server:
        print('{"jsonrpc": "2.0", "id": 1, "method": "ping"}', file=server.stdin, flush=True)
        assert json.loads(server.stdout.readline())["id"] == 1
        started = descendants(server.pid)
        assert (bool(started), any(tmp_path.iterdir())) == (True, True)
        server.send_signal(ending) if ending else server.stdin.close()
        assert (server.wait(PATIENCE), server.stderr.read()) == (0, "")
    eventually(lambda: started.isdisjoint(processes()))
    assert not any(tmp_path.iterdir())


def test_call_fails_as_a_model_would_see_it_and_saves_pictures(bundles):
    hmapdev("call", bundles[0], "t_fail", '{"how": "return"}', status=1)
    path = hmapdev("call", bundles[0], "t_draw").stderr.removeprefix("picture: ").strip()
    with open(path, "rb") as file:
        assert file.read() == GIF
