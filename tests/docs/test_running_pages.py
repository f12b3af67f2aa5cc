"""The examples in the owner's pages on running, installing and managing plugins."""

import asyncio
import base64
import json
import os
import re
import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from hmapdev.confinement import landlock
from tests.docs.reader import Reader, blocks, shell
from tests.plugins import Service, bundle, project
from tests.support import HMAPDEV, eventually, git, hmapdev, write_tree

OWNERS = "reference/owners"
WEATHER = """
@plugin.tool
async def forecast(city: str):
    return {"Paris": "Sunny in Paris"}[city]
"""
ALBUM = """
@plugin.tool(name="list")
async def photos():
    return " ".join(os.listdir({photos!r}))

@plugin.tool
async def export():
    with open({exported!r}, "w") as file:
        file.write(os.environ["ALBUM_TOKEN"])
"""


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("HMAPDEV_HOME", str(tmp_path / "bot"))
    return tmp_path / "bot"


def weather(folder, version, code=WEATHER):
    built = bundle(
        folder / version, "weather", code, version=version, description="Forecasts by city."
    )
    return shutil.copy(built, folder / f"weather-{version}.hmap")


def assert_prints_as_shown(service, page):
    """`run` never ends, so its output is compared while it serves."""
    shown = blocks(page, "console")[0].split("\n", 1)[1]
    pattern = ".*".join(map(re.escape, shown.split("…\n")))
    pattern = re.sub(r"9876|4127|[0-9a-f]{32}", "[0-9a-f]+", pattern)
    assert re.fullmatch(pattern, service.log + "\n", re.DOTALL), service.log


def test_a_plugin_is_run_and_then_disabled_in_the_stopped_home(tmp_path, home):
    def run():
        with Service(home, project(tmp_path, "weather", WEATHER)) as service:
            assert_prints_as_shown(service, f"{OWNERS}/runtime.md")

    Reader(tmp_path, stand_ins={"hmapdev run weather": run}).follow(f"{OWNERS}/runtime.md")
    assert json.loads((home / "config.json").read_text())["disabled_plugins"] == ["weather"]


def test_a_terminal_gets_the_consoles_link(home):
    with Service(home, on_terminal=True) as service:
        assert_prints_as_shown(service, f"{OWNERS}/console.md")


def test_a_plugin_is_upgraded_rolled_back_recovered_and_backed_up(tmp_path, home):
    for version in ("1.0.0", "1.1.0"):
        weather(tmp_path, version)
    note = home / "data/weather/note"
    (recovery,) = (text for text in blocks(f"{OWNERS}/installing.md", "console") if "$ mv" in text)
    move = recovery.splitlines()[0].removeprefix("$ ")

    def crash_a_new_version_and_move():
        crashing = WEATHER + "@plugin.tool\nasync def leave(): os._exit(0)"
        service.install(weather(tmp_path, "1.2.0", crashing), overwrite=True).raise_for_status()
        note.write_text("written under 1.2.0")
        service.api.post("/tools/weather_leave", json={})
        eventually(lambda: service.api.get("/plugins/weather").json()["rejected"] == "1.2.0")
        assert not note.exists()
        shell(move, home)

    with Service(home) as service:
        reader = Reader(
            tmp_path,
            instead={"/srv": tmp_path},
            stand_ins={move: crash_a_new_version_and_move},
            varying=r"\d{4}-\d\d-\d\d \d\d:\d\d \S+,",
        )
        reader.follow(f"{OWNERS}/installing.md")
    assert (tmp_path / "new-bot/data/weather/note").read_text() == "written under 1.2.0"


class PrivateIndex(SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.headers["Authorization"] == f"Basic {base64.b64encode(b'me:s3cret').decode()}":
            super().do_GET()
        else:
            self.send_error(401)


def test_plugins_come_from_an_index_a_folder_and_git(tmp_path, home, web_server):
    index = tmp_path / "index"
    hmapdev("publish", weather(tmp_path, "1.1.0"), "--to", index)
    project(tmp_path, "greeter", "")
    dice = project(tmp_path, "dice", "")
    for command in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        git(dice, *command)
    instead = {
        "https://plugins.example.com": web_server(
            partial(SimpleHTTPRequestHandler, directory=index)
        ),
        "https://github.com/OWNER": tmp_path.as_uri(),
        "~": tmp_path,
    }
    with Service(home):
        Reader(tmp_path, instead=instead, varying=r"\b[0-9a-f]{7}\b").follow(f"{OWNERS}/sources.md")

    netrc = tmp_path / ".netrc"
    netrc.write_text(netrc.read_text().replace("private.example.com", "127.0.0.1"))
    search = "search", "--index", web_server(partial(PrivateIndex, directory=index))
    assert "Forecasts by city." in hmapdev(*search, env={"NETRC": str(netrc)}).stdout


def test_a_tool_is_called_through_the_api_and_its_error_is_found_in_the_log(tmp_path, home):
    with Service(home, weather(tmp_path, "1.0.0")) as service:
        reader = Reader(
            tmp_path,
            instead={"http://127.0.0.1:9876": service.url},
            env={"TOKEN": service.secrets["manage_token"], "no_proxy": "*"},
        )
        reader.follow(f"{OWNERS}/management.md")
        service.api.post("/tools/weather_forecast", json={"city": "Atlantis"})
        eventually(lambda: "KeyError" in service.log)
    reader.follow(f"{OWNERS}/logs.md")


@pytest.mark.skipif(not landlock.version(), reason="this system has no Landlock")
def test_a_denied_folder_is_allowed(tmp_path, monkeypatch):
    write_tree(tmp_path, {"photos/cat.jpg": "", "exports/token": ""})
    photos, exported = tmp_path / "photos", tmp_path / "exports/token"
    album = project(tmp_path, "album", ALBUM.format(photos=str(photos), exported=str(exported)))
    Reader(tmp_path, instead={"/srv": tmp_path}).follow(f"{OWNERS}/sandbox.md")

    config = (tmp_path / "config.json").read_text().replace("/srv", str(tmp_path))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("ALBUM_TOKEN", "t0ken")
    with Service(write_tree(tmp_path / "bot", {"config.json": config}), album) as service:
        assert service.call("album_list") == {"content": "cat.jpg"}
        service.call("album_export")
    assert exported.read_text() == "t0ken"


def test_an_mcp_host_starts_the_server_from_its_configuration(tmp_path):
    project(tmp_path, "weather", WEATHER)
    text = blocks(f"{OWNERS}/mcp.md", "json")[0].replace("/srv/plugins", str(tmp_path))
    path = os.pathsep.join([str(Path(HMAPDEV).parent), os.environ["PATH"]])
    server = json.loads(text)["mcpServers"]["weather"] | {"env": os.environ | {"PATH": path}}

    async def ask():
        async with Client(StdioServerParameters(**server)) as client:
            return await client.call_tool("weather_forecast", {"city": "Paris"})

    assert asyncio.run(ask()).content[0].text == "Sunny in Paris"
