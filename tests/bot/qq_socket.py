"""A bot with its endpoint open, and a stand-in for NapCat that connects to it."""

import asyncio
import json
from contextlib import AsyncExitStack

import aiohttp
import httpx

from hmapdev.runtime.net.address import HostPort
from hmapdev.workbench.daemon import Daemon
from tests.qq_account import BOT, MAX_FRAME, Account
from tests.support import PATIENCE

TOKEN = "test-token"


class Live:
    """Both sides run on the harness's loop."""

    def __init__(self, harness):
        self.harness, self._stack = harness, AsyncExitStack()
        harness.configure(secrets={"inbound_token": TOKEN})
        harness.bot.transcript.takes_all = False
        harness.run(self._listen())
        self.url = next(line.split()[-1] for line in self.statuses if "OneBot endpoint" in line)

    async def _listen(self):
        await Daemon(self.harness._bench, self._stack).chat(HostPort("127.0.0.1", 0))
        self.session = await self._stack.enter_async_context(aiohttp.ClientSession())

    @property
    def statuses(self):
        return [entry.text for entry in self.harness.journal[:] if entry.kind == "status"]

    def connect(self, *, token=TOKEN, path="/ws", account=BOT):
        headers = {"Authorization": f"Bearer {token}", "X-Self-ID": str(account)}

        async def connect():
            socket = await self.session.ws_connect(
                self.url + path, headers=headers, max_msg_size=MAX_FRAME
            )
            return Client(self.harness, socket, account)

        before = len(self.harness.bot.links.open)
        client = self.harness.run(connect())
        self.harness.wait_for(lambda: len(self.harness.bot.links.open) > before)
        return client

    def health(self):
        headers = {"Authorization": f"Bearer {TOKEN}"}
        return httpx.get(
            f"{self.url}/health", headers=headers, trust_env=False, timeout=PATIENCE
        ).json()

    def close(self):
        self.harness.run(self._stack.aclose())


class Client:
    def __init__(self, harness, socket, account=BOT):
        self.account, self.actions = Account(account), []
        self._harness, self._socket = harness, socket
        self._task = asyncio.create_task(self._answer())

    async def _answer(self):
        async for frame in self._socket:
            self.actions.append(json.loads(frame.data))
            await self._socket.send_json(self.account.answer_frame(self.actions[-1]))

    def post(self, *events):
        async def post():
            for event in events:
                if isinstance(event, dict) and event.get("post_type") == "message":
                    self.account.seen.append(event)
                await self._socket.send_json(event)

        self._harness.run(post())

    def stop_reading(self):
        self._harness.do(self._task.cancel)

    def delivered(self, count=1):
        self._harness.wait_for(lambda: len(self.account.delivered) >= count)
        return self.account.delivered

    def close(self):
        before = len(self._harness.bot.links.open)
        self._harness.run(self._socket.close())
        self._harness.wait_for(lambda: len(self._harness.bot.links.open) < before)
