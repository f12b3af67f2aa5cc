"""A bot in 200 groups, with a flooder, two loops and a provider that keeps failing."""

import asyncio
import json
import random
from collections import Counter

import aiohttp
from aiohttp import web

from homeagent.onebot.rate import TOO_FAST
from tests.bot.families import FAMILIES, plugin_of
from tests.loopback import free_port
from tests.napcat import message
from tests.plugins import Service
from tests.qq_account import BOT, Account
from tests.support import eventually, hmapdev, write_tree

GROUPS = range(1000, 1200)
FLOODER, AUTO_REPLIER, OTHER_BOT = 7, 8, BOT + 1
TOKENS_PER_CALL = 100
# Every member's two turns, and 30 for each of the two who never stop.
EXPECTED_CALLS = 2 * len(GROUPS) + 2 * 30
# Every member's command too, and a warning for each of those two.
EXPECTED_REPLIES = EXPECTED_CALLS + len(GROUPS) + 2


class Provider:
    """Its first model fails a third of the time, and both refuse a history that has `forbidden`."""

    def __init__(self):
        self.answered, self._chance = 0, random.Random(1)

    async def complete(self, request):
        body = await request.json()
        *earlier, last = (each["content"] for each in body["messages"])
        if body["model"] == "flaky" and self._chance.random() < 1 / 3:
            return web.json_response({"error": "busy"}, status=self._chance.choice([429, 500, 503]))
        if "forbidden" in str(earlier):
            return web.json_response({"error": {"message": "内容不合规"}}, status=400)
        self.answered += 1
        choice = {
            "message": {"role": "assistant", "content": f"re {last}"},
            "finish_reason": "stop",
        }
        usage = {"prompt_tokens": 80, "completion_tokens": 20, "total_tokens": TOKENS_PER_CALL}
        return web.json_response({"choices": [choice], "usage": usage})


def config_for(port):
    model = {"provider": "p", "price": {"input": 1000, "output": 1000}}
    return {
        "plugins": {"smalltalk_provider": "agent"},
        "limits": {"model_tokens_per_day": (EXPECTED_CALLS + 20) * TOKENS_PER_CALL},
        "ai": {
            "providers": {"p": {"api_base": f"http://127.0.0.1:{port}"}},
            "models": {name: model | {"model": name} for name in ("flaky", "spare")},
            "routes": {"default": {"models": ["flaky", "spare"], "retry_interval_seconds": 0}},
        },
    }


async def crowd(service, provider, port):
    """Gives all that the bot's two accounts said."""
    app = web.Application()
    app.router.add_post("/chat/completions", provider.complete)
    await (runner := web.AppRunner(app)).setup()
    await web.TCPSite(runner, "127.0.0.1", port, backlog=1024).start()
    accounts, sockets = {each: Account(each) for each in (BOT, OTHER_BOT)}, {}
    headers = {"Authorization": f"Bearer {service.secrets['inbound_token']}"}

    def said():
        return [each for account in accounts.values() for each in account.delivered]

    def health():
        with service.client(service.address("OneBot endpoint"), "inbound_token") as client:
            return client.get("/health").json()

    async def play_qq(me, other):
        async for frame in sockets[me]:
            action = json.loads(frame.data)
            await sockets[me].send_json(accounts[me].answer_frame(action))
            if action["params"].get("user_id") == AUTO_REPLIER:
                await sockets[me].send_json(message("I am away", user=AUTO_REPLIER))
            elif group := action["params"].get("group_id"):
                echo = message("hello", user=me, group=group, at=other, self_id=other)
                await sockets[other].send_json(echo)

    async with aiohttp.ClientSession(
        service.address("OneBot endpoint"), headers=headers
    ) as session:
        for each in accounts:
            sockets[each] = await session.ws_connect("/ws", headers={"X-Self-ID": str(each)})
        players = [
            asyncio.create_task(play_qq(*ids)) for ids in ((BOT, OTHER_BOT), (OTHER_BOT, BOT))
        ]
        await sockets[BOT].send_json(message("hi", user=AUTO_REPLIER))
        for words in ("forbidden", "/echo ping", "again"):
            for group in GROUPS:
                await sockets[BOT].send_json(message(words, user=group + 50_000, group=group))
                for _ in range(3):
                    await sockets[BOT].send_json(message("spam", user=FLOODER, group=group))
        await asyncio.to_thread(eventually, lambda: len(said()) >= EXPECTED_REPLIES)
        await asyncio.to_thread(eventually, lambda: not health()["pending_jobs"])
        for player in players:
            player.cancel()
    await runner.cleanup()
    return said()


def test_every_member_is_answered_and_the_budget_holds(tmp_path):
    home, provider, port = tmp_path / "home", Provider(), free_port()
    write_tree(home, {"config.json": json.dumps(config_for(port))})
    plugins = [plugin_of(family, f"my_{family}") for family in FAMILIES]
    with Service(home, *plugins, "--onebot", "127.0.0.1:0") as service:
        said = asyncio.run(crowd(service, provider, port))
    for group in GROUPS:
        to_member = [e.text for e in said if e.id == group and e.text not in ("re spam", TOO_FAST)]
        assert to_member == ["re forbidden", "ping", "re again"]
    counts = Counter(each.text for each in said)
    assert (counts["re spam"], counts["re I am away"], counts[TOO_FAST]) == (30, 29, 2)
    assert provider.answered == EXPECTED_CALLS
    total = json.loads(hmapdev("usage", "--home", home, "--json").stdout)["total"]
    assert (total["calls"], total["tokens"]) == (EXPECTED_CALLS, EXPECTED_CALLS * TOKENS_PER_CALL)
