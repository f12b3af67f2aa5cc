"""`dev` says what became of each save, and the last good version goes on answering."""

import json
import re
import shutil
import subprocess
from contextlib import ExitStack

import httpx
import pytest

from tests.families.maibot import helpers as maibot
from tests.loopback import free_port
from tests.plugins import project
from tests.support import HMAPDEV, PATIENCE, REPOSITORY, eventually, hmapdev

GREETER = """
@Command("hello", pattern="^/hello$")
async def hello(self, stream_id, **_):
    greeting = self.get_plugin_config_data()["greeting"]
    return await self.ctx.send.text(greeting, stream_id), "", True
"""
# Two of it cannot run at once.
LISTENER = """
import socket
from homeagent.chat import Chat, Message

chat, server = Chat(plugin), socket.create_server(("127.0.0.1", {port}))

@chat.command("who")
async def who(message: Message) -> str:
    return plugin.name
"""


class Dev:
    def __init__(self, stack, home, *folders):
        self.home, self._log = home, home.with_name("printed")
        file = stack.enter_context(self._log.open("ab"))
        command = [HMAPDEV, "dev", "--home", home, *folders]
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=file, stderr=file)
        stack.callback(stack.enter_context(process).terminate)
        (url,) = eventually(lambda: re.findall(r"console on (http://[^/]+)", self.printed))
        token = json.loads((home / "secrets.json").read_bytes())["manage_token"]
        client = httpx.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {token}"},
            trust_env=False,
            timeout=PATIENCE,
        )
        self.api = stack.enter_context(client)

    @property
    def printed(self):
        return self._log.read_text()

    def builds(self):
        return self.api.get("/builds").json()

    def states(self):
        return {each["name"]: each["state"] for each in self.api.get("/plugins").json()}

    def save(self, path, text):
        """Gives how the reload ended."""
        (before,) = self.builds()
        path.write_text(text)
        return eventually(lambda: [build for build in self.builds() if build != before])[0]

    def say(self, plugin, text):
        return hmapdev("say", plugin, text, "--home", self.home).stdout.strip()


@pytest.fixture
def dev(tmp_path):
    with ExitStack() as stack:
        yield lambda *folders: Dev(stack, tmp_path / "home", *folders)


def test_a_broken_config_gives_its_line_and_the_last_good_version_answers(dev, tmp_path):
    folder = maibot.folder(tmp_path, GREETER, {"config.toml": 'greeting = "早"'})
    running = dev(folder)
    build = running.save(folder / "config.toml", "# Mine\ngreeting = 晚")
    assert (build["plugin"], running.states()) == ("", {"test_demo": "running"})
    assert re.search(rf"{folder}/config.toml: .*line 2", build["error"])
    assert running.say("test_demo", "/hello") == "早"
    assert running.save(folder / "config.toml", 'greeting = "晚"')["plugin"] == "test_demo"
    assert running.say("test_demo", "/hello") == "晚"


def test_a_plugin_that_is_named_before_one_that_it_requires_is_not_a_failure(dev, tmp_path):
    names = ("maibot_dice", "maibot_scores")
    running = dev(*(shutil.copytree(REPOSITORY / "examples" / n, tmp_path / n) for n in names))
    eventually(lambda: "[examples_dice] ready" in running.printed)
    assert running.states() == {"examples_dice": "running", "examples_scores": "running"}
    assert [(build["error"], build["waiting"]) for build in running.builds()] == [("", "")] * 2
    assert "error" not in running.printed


def test_a_plugin_that_waits_for_a_setting_is_not_called_ready(dev, tmp_path):
    running = dev(project(tmp_path, "p", 'plugin.setting("city", "", required=True)'))
    assert running.builds()[0]["waiting"] == "p waits for the required setting city"
    assert "ready in" not in running.printed
    hmapdev("plugins", "config", "p", "city=Paris", "--home", running.home)
    eventually(lambda: not running.builds()[0]["waiting"])


def test_a_failure_that_a_setting_cures_is_withdrawn(dev, tmp_path):
    code = """
    size = plugin.setting("size", 0)

    @plugin.on_start
    async def start():
        1 / await size.get()
    """
    running = dev(project(tmp_path, "p", code))
    assert "division by zero" in running.builds()[0]["error"]
    hmapdev("plugins", "config", "p", "size=1", "--home", running.home)
    eventually(lambda: not running.builds()[0]["error"])


def test_a_renamed_plugin_replaces_its_old_self_unless_it_fails(dev, tmp_path):
    code = LISTENER.format(port=free_port()) + 'assert plugin.name != "bad", "not that name"'
    folder = project(tmp_path, "first", code)
    running, manifest = dev(folder), (folder / "plg.json").read_text()

    def rename(name):
        return running.save(folder / "plg.json", manifest.replace("first", name))

    assert "not that name" in rename("bad")["error"]
    assert (running.states(), running.say("first", "/who")) == ({"first": "running"}, "first")
    for name in ("second", "first"):
        assert rename(name)["plugin"] == name
        assert (running.states(), running.say(name, "/who")) == ({name: "running"}, name)


def test_two_folders_cannot_share_a_name(dev, tmp_path):
    running = dev(project(tmp_path / "a", "p", ""), project(tmp_path / "b", "p", ""))
    assert "are both named p" in running.builds()[1]["error"]
