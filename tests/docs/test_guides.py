"""Each guide is followed once. `test_pages.py` shows that its Chinese twin has the same blocks."""

import asyncio
import configparser
import shutil
import subprocess
from contextlib import ExitStack
from functools import partial
from http.server import SimpleHTTPRequestHandler

import aiohttp
import pytest

from tests.docs.reader import DOCS, Reader, fences
from tests.napcat import BOT, message
from tests.plugins import Service
from tests.support import EXAMPLES, HMAPDEV, hmapdev

(UNIT,) = (
    text for info, text in fences(DOCS / "guides/owners/run-a-bot.md") if info.startswith("ini")
)


class Systemd:
    """Starts and stops the unit's command, on free ports."""

    def __init__(self, home):
        unit = configparser.ConfigParser()
        unit.read_string(UNIT.replace(":12000", ":0"))
        _, verb, *self._options = unit["Service"]["ExecStart"].split()
        assert verb == "run"
        self._home, self._running = home, ExitStack()

    def start(self):
        self.service = self._running.enter_context(Service(self._home, *self._options))

    def stop(self):
        self._running.close()


async def said_in_qq(service, text):
    """The bot's answer to a client that connects as the guide tells NapCat to."""
    token = service.secrets["inbound_token"]
    headers = {"Authorization": f"Bearer {token}", "X-Self-ID": str(BOT)}
    async with (
        aiohttp.ClientSession(headers=headers) as session,
        session.ws_connect(f"{service.address('OneBot endpoint')}/ws") as socket,
    ):
        await socket.send_json(message(text))
        action = await socket.receive_json(timeout=60)
        return action["params"]["message"][0]["data"]["text"]


def test_a_plugin_is_written_released_run_backed_up_and_restored(tmp_path, web_server):
    me, bot, root = (tmp_path / user for user in ("me", "bot", "root"))
    for folder in (me, bot, root):
        folder.mkdir()
    author = Reader(me, instead={"/home/me": me, "~": me})
    author.follow("guides/authors/write.md")
    author.follow("guides/authors/release.md")

    hmapdev("init", "greeter", "--template", "xiaoqing", cwd=bot)
    index = web_server(partial(SimpleHTTPRequestHandler, directory=me / "index"))
    systemd = Systemd(bot / ".homeagent/hmapdev/home")
    owner = Reader(
        bot,
        env={"HOME": str(bot), "HMAPDEV_HOME": ""},
        instead={
            "sudo ": "",
            "~": bot,
            "/home/bot": bot,
            "/root": root,
            "/etc/systemd/system": root,
            "https://OWNER.github.io/bill": index,
        },
        stand_ins={
            "sudo systemctl enable --now hmapdev": systemd.start,
            "sudo systemctl start hmapdev": systemd.start,
            "sudo systemctl stop hmapdev": systemd.stop,
        },
    )
    try:
        owner.follow("guides/owners/run-a-bot.md")
        old_secrets = (bot / "homeagent.old/hmapdev/home/secrets.json").read_text()
        assert systemd.service.secrets["inbound_token"] in old_secrets
        assert asyncio.run(said_in_qq(systemd.service, "/aa 9")) == "每人 €4.50"
        assert "小青" in asyncio.run(said_in_qq(systemd.service, "/greeter 小青"))
    finally:
        systemd.stop()


def test_packages_are_added_used_and_removed(tmp_path):
    Reader(tmp_path, varying=r"(pypinyin|markupsafe|glibc) [\d.]+").follow(
        "guides/authors/dependencies.md"
    )


def test_the_group_plugin_that_is_built_is_the_example(tmp_path):
    Reader(tmp_path, varying=r"pillow [\d.]+|\d\d-\d\d \d\d:\d\d").follow(
        "guides/authors/group-plugin.md"
    )
    for name in ("plugin.py", "board.py", "tests/test_sign_in.py"):
        built = (tmp_path / "sign_in" / name).read_text("utf-8").replace("v1.hmap", "v1")
        assert built == (EXAMPLES / "sign_in" / name).read_text("utf-8")


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_unit(tmp_path):
    unit = tmp_path / "hmapdev.service"
    unit.write_text(UNIT.replace("/opt/hmapdev/bin/hmapdev", HMAPDEV))
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    # A misspelt key is only a warning.
    assert (done.returncode, unit.name in done.stderr) == (0, False), done.stderr
