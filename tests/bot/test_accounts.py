"""Which account sends, and what waits for one."""

import asyncio
import json
from contextlib import closing

import aiohttp
import pytest

from hmapdev.testing import Harness
from tests.bot.declarations import handled, send
from tests.bot.families import every_family, plugin_of
from tests.bot.qq_socket import TOKEN, Live
from tests.loopback import free_port
from tests.napcat import NapCat, message
from tests.plugins import Service, project
from tests.qq_account import BOT, GROUP, USER, Account
from tests.support import PATIENCE, eventually, write_tree


def two_accounts(bot):
    clients = bot.connect(account=900), bot.connect(account=901)
    for client in clients:
        client.account.groups = []
    return clients


def pushes(client):
    return [each.id for each in client.account.delivered if each.text == "news"]


@every_family
def test_a_push_goes_by_the_account_that_heard_the_chat(tmp_path, family):
    for is_first_run in (True, False):
        with Harness(plugin_of(family), home=tmp_path) as chat, closing(Live(chat)) as bot:
            wrong, right = two_accounts(bot)
            if is_first_run:
                right.post(message("/sign", group=2, at=None, self_id=901))
                right.delivered()
            wrong.post(message("/do push(2)", self_id=900))
            wrong.delivered()
            assert (pushes(wrong), pushes(right)) == ([], [2])


def test_a_group_that_has_not_spoken_is_looked_for_and_one_that_was_left_is_forgotten(live):
    bot = live(p={"listeners": [handled("group_decrease")]})
    first, second = two_accounts(bot)
    second.account.groups = [{"group_id": GROUP}]
    sent = send(bot.harness, "send_group_msg", group_id=GROUP, message="news")
    send(bot.harness, "delete_msg", **sent["data"])
    assert (pushes(first), pushes(second)) == ([], [GROUP])
    assert second.actions[-1]["action"] == "delete_msg"
    first.account.groups, second.account.groups = second.account.groups, []
    kicked = {"post_type": "notice", "notice_type": "group_decrease", "group_id": GROUP}
    second.post(kicked | {"self_id": 901, "user_id": 901})
    bot.harness.wait_for(lambda: bot.harness.call("p_seen")["calls"])
    send(bot.harness, "send_group_msg", group_id=GROUP, message="news")
    assert pushes(first) == [GROUP]


def test_a_push_waits_for_the_account_that_knows_the_chat(live):
    bot = live(p={})
    other, leaving = two_accounts(bot)
    leaving.post(message("/help", self_id=901))
    leaving.delivered()
    leaving.close()
    push = {"action": "send_private_msg", "params": {"user_id": USER, "message": "news"}}
    chat = bot.harness
    chat.do(lambda: chat.bot.tasks.start(chat.bot.outbox.send(push, None, "p")))
    back = bot.connect(account=901)
    back.delivered()
    assert (pushes(other), pushes(back)) == ([], [USER])


EARLY = """
    from homeagent.chat import Chat
    chat = Chat(plugin)

    @plugin.on_start
    async def start():
        print("confirmed at start:", (await chat.send("group:2", "starting")).confirmed)

    @plugin.every(hours=1, at_start=True)
    async def job():
        print("confirmed in the job:", (await chat.send("group:2", "job")).confirmed)
"""


def test_what_is_sent_as_the_runtime_starts_waits_for_the_client(tmp_path):
    home = write_tree(tmp_path / "home", {"secrets.json": json.dumps({"inbound_token": TOKEN})})
    account = Account()

    async def connect(url):
        headers = {"Authorization": f"Bearer {TOKEN}", "X-Self-ID": str(BOT)}
        async with aiohttp.ClientSession() as session:
            socket = await session.ws_connect(f"{url}/ws", headers=headers)
            for _ in range(2):
                await socket.send_json(
                    account.answer_frame(await socket.receive_json(timeout=PATIENCE))
                )
            await asyncio.to_thread(eventually, lambda: "confirmed in the job" in service.log)

    with Service(home, project(tmp_path, "early", EARLY), "--onebot", "127.0.0.1:0") as service:
        asyncio.run(connect(service.address("OneBot endpoint")))
    assert sorted(each.text for each in account.delivered) == ["job", "starting"]
    assert "confirmed at start: False" in service.log
    assert "confirmed in the job: True" in service.log


def test_start_code_gets_its_answer_from_an_http_client_that_is_there(tmp_path):
    with NapCat() as napcat:
        config = {"config.json": json.dumps({"onebot_http_base": napcat.url})}
        with Service(write_tree(tmp_path / "home", config), project(tmp_path, "p", EARLY)) as bot:
            assert "confirmed at start: True" in bot.log


def test_a_push_waits_for_an_http_client_that_is_still_starting(live):
    bot = live({"onebot_http_base": f"http://127.0.0.1:{free_port()}"}, p={})
    chat = bot.harness
    push = {"action": "send_group_msg", "params": {"group_id": GROUP, "message": "news"}}
    sending = chat.do(lambda: chat.bot.tasks.start(chat.bot.outbox.send(push, None, "p")))
    chat.wait_for(lambda: chat.bot.links.held)
    assert not sending.done()
    with NapCat() as napcat:
        chat.configure({"onebot_http_base": napcat.url})
        chat.wait_for(sending.done)
        assert pushes(napcat) == [GROUP]


@pytest.mark.parametrize("key", ["accounts", "admins"])
def test_plugins_learn_of_accounts_and_admins_without_asking(live, tmp_path, key):
    code = f"""
        from homeagent.chat import Chat
        chat = Chat(plugin)
        chat.watchers.append(lambda _: print("now", chat.{key}))
    """
    bot = live(beside=[project(tmp_path, "watcher", code)])

    def is_told(names):
        return bot.harness.wait_for(lambda: bot.harness.logs.endswith(f"now {names}"))

    if key == "admins":
        bot.harness.configure(secrets={"admin_user_ids": [7, "irc:ann"]})
        assert is_told(["qq:7", "irc:ann"])
    else:
        first, _ = two_accounts(bot)
        assert is_told(["qq:900", "qq:901"])
        first.close()
        assert is_told(["qq:901"])
