"""The first page, the rules, grants and backups, in a home that has a QQ client."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import aiohttp
import pytest
from playwright.sync_api import expect

from tests import napcat
from tests.bot.families import FAMILIES, plugin_of
from tests.console.driving import opened
from tests.plugins import Service, bundle
from tests.qq_account import ADMIN, BOT, GROUP, USER, Account
from tests.support import PATIENCE, eventually, hmapdev, write_tree

NAMES = [f"in_{family}" for family in FAMILIES]


class Client:
    """A QQ client that answers only when it is told to. Playwright has this thread's loop."""

    def __init__(self, url, headers):
        self._thread, self._loop = ThreadPoolExecutor(1), asyncio.new_event_loop()

        async def connect():
            session = aiohttp.ClientSession()
            return session, await session.ws_connect(url, headers=headers)

        self._session, self._socket = self._run(connect())

    def _run(self, work):
        return self._thread.submit(self._loop.run_until_complete, work).result()

    def post(self, frame):
        self._run(self._socket.send_json(frame))

    def say(self, text, **place):
        self.post(napcat.message(text, **place))

    def answer(self):
        frame = self._run(self._socket.receive_json(timeout=PATIENCE))
        self.post(Account().answer_frame(frame))
        return frame

    def close(self):
        if not self._loop.is_closed():
            self._run(self._socket.close())
            self._run(self._session.close())
            self._loop.close()


@pytest.fixture(scope="module")
def home(tmp_path_factory, scripted):
    root = tmp_path_factory.mktemp("owner")
    price = {"input": 1e6, "output": 1e6}
    registry = {
        "providers": {"local": {"api_base": scripted.url}},
        "models": {"small": {"provider": "local", "model": "small", "price": price}},
        "routes": {"default": {"models": ["small"]}},
    }
    config = {"ai": registry, "plugins": {"smalltalk_provider": "agent"}}
    secrets = {"admin_user_ids": [ADMIN]}
    files = {"config.json": json.dumps(config), "secrets.json": json.dumps(secrets)}
    waiting = bundle(root, "waiting", 'plugin.setting("key", "", required=True)')
    plugins = [*map(plugin_of, FAMILIES, NAMES), waiting]
    with Service(write_tree(root / "home", files), *plugins, "--onebot", "127.0.0.1:0") as running:
        yield running


@pytest.fixture(scope="module")
def owner(browser, home):
    with opened(browser, home.url) as tab:
        yield tab.log_in(home)


@pytest.fixture
def qq(home):
    url = home.address("OneBot endpoint") + "/ws"
    headers = {"Authorization": f"Bearer {home.secrets['inbound_token']}", "X-Self-ID": str(BOT)}
    with closing(Client(url, headers)) as client:
        yield client


def stored(home, key):
    return json.loads((home.home / "config.json").read_text()).get(key)


def test_the_first_page_has_accounts_troubles_and_real_figures(owner, home, qq, scripted):
    scripted.reply("hello")
    qq.say("hi")
    qq.answer()
    qq.say("nothing for the bot", group=GROUP, at=None)
    home.api.post("/chat/messages", json={"message": "/sign"}).raise_for_status()
    eventually(lambda: [row["received"] for row in home.api.get("/traffic").json()["rows"]] == [2])
    total = home.api.get("/usage").json()["total"]
    owner.go("overview")
    messages, tokens, cost = (owner.page.locator(".chart").nth(n) for n in range(3))
    expect(messages).to_contain_text("Received2Sent1")
    expect(tokens).to_contain_text(f"Input{total['input_tokens']:,}")
    expect(cost).to_contain_text(f"Cost{total['tokens']:,}")
    expect(messages.locator("g:last-child rect[class^=series]")).to_have_count(2)
    attention, account = owner.page.locator(".attention"), owner.page.locator(".accounts")
    expect(attention).to_contain_text("waiting · Needs setup")
    expect(account).to_have_text(f"QQ {BOT}Connected")
    qq.post(napcat.heartbeat(online=False))
    expect(account).to_contain_text("Logged out")
    expect(attention).to_contain_text("Log in again")
    qq.post(napcat.heartbeat())
    expect(account).to_contain_text("Connected")
    qq.close()
    expect(attention).to_contain_text("has disconnected")


def test_a_switch_decides_who_answers_in_a_group(owner, home, qq):
    owner.go("rules")
    assert qq.answer()["action"] == "get_group_list"
    for name, heir in zip(NAMES, [*NAMES[1:], None], strict=True):
        switch = owner.page.locator(f"[data-key='switch:{GROUP}:{name}']")
        switch.click()
        expect(switch).not_to_be_checked()
        if heir:
            qq.say("/sign", group=GROUP)
            assert heir in str(qq.answer())
    assert stored(home, "access")["plugins"][NAMES[0]] == {"blocked_groups": [GROUP]}
    expect(owner.field(f"{NAMES[0]} in Family")).to_be_checked()

    whole = owner.field("Whole bot in Family")
    whole.click()
    expect(whole).not_to_be_checked()
    assert stored(home, "access")["blocked_groups"] == [GROUP + 1]
    # A change from elsewhere shows, and turning a group on adds it to a list that leaves it out.
    home.api.patch("/access", json={"groups": [GROUP + 1], "blocked_groups": None})
    expect(whole).to_be_checked()
    owner.field("Whole bot in Python 学习群").click()
    expect(owner.field("Whole bot in Python 学习群")).to_be_checked()
    assert stored(home, "access")["groups"] == [GROUP + 1, GROUP]
    home.api.patch("/access", json={"groups": None, "plugins": None})

    config = (path := home.home / "config.json").read_text()
    path.write_text(config + ",")
    whole.click()
    told = owner.is_told("config.json").bounding_box()
    view = owner.page.locator("main").bounding_box()
    assert told["y"] >= view["y"] + view["height"] - 1
    expect(whole).to_be_checked()
    path.write_text(config)


def test_blocked_users_and_limits(owner, home):
    owner.go("rules/users")
    owner.enter("Blocked users", str(ADMIN))
    owner.shows("admins cannot be blocked")
    owner.enter("Blocked users", f"{USER}，７７")
    owner.press(f"Unblock {USER}")
    owner.shows(f"Unblocked {USER}")
    owner.field("Who may chat in private").select_option(label="Friends")
    eventually(lambda: stored(home, "access") == {"blocked_users": [77], "private": "friends"})

    owner.go("rules/limits")
    owner.field("Pushes a minute, for one account").fill("")
    owner.enter("Model tokens a day", "0")
    expect(owner.page.locator(".field:has(:focus)")).to_contain_text("a whole number from 1")
    assert not stored(home, "limits")
    owner.page.reload()
    owner.enter("Model tokens a day", "5000")
    owner.shows("Saved")
    assert stored(home, "limits") == {"model_tokens_per_day": 5000, "pushes_per_minute": None}


def test_the_trace_names_a_limit(owner, home, scripted):
    scripted.reply("hello")
    owner.new_chat()
    owner.say("spend some tokens")
    home.api.patch("/limits", json={"model_tokens_per_day": 1}).raise_for_status()
    owner.press("Why this answer?", owner.say("and some more"))
    reason = owner.page.locator(".trace .notice", has_text="Over a limit")
    expect(reason).to_contain_text("limits.model_tokens_per_day (1)")
    home.api.patch("/limits", json={"model_tokens_per_day": None})


def test_a_question_and_a_complaint_end_with_their_cause(owner):
    owner.go("plugins/waiting")
    owner.shows("Is required")
    owner.field("key").fill("typed")
    owner.go("plugins/waiting/about")
    owner.press("Remove")
    expect(owner.dialog).to_be_visible()
    owner.page.go_back()
    expect(owner.dialog).to_have_count(0)
    expect(owner.page.locator(".field.changed .problem")).to_have_text("")


def test_a_refused_grant_is_given_with_a_button(owner, home):
    def kick():
        said = {"message": "/do act('set_group_kick', group_id=5, user_id=2)"}
        return "needs the owner's grant" not in home.api.post("/chat/messages", json=said).text

    assert not kick()
    owner.go("overview")
    refusal = owner.page.locator(".attention .notice", has_text="set_group_kick")
    owner.press("Grant", refusal)
    owner.press("Grant", owner.dialog)
    expect(refusal).to_have_count(0)
    assert kick()
    owner.go(f"plugins/{NAMES[0]}/grants")
    owner.press("Revoke")
    owner.shows(f"Grants of {NAMES[0]}: none")
    assert not kick()


def test_a_backup_takes_the_token_downloads_once_and_restores(owner, home, tmp_path):
    def ask(token):
        owner.press("Download a backup")
        owner.enter("Management token", token)

    owner.go("overview")
    ask("wrong")
    owner.shows("that is not the manage_token")
    with owner.page.expect_download() as download:
        ask(home.secrets["manage_token"])
    download.value.save_as(file := tmp_path / download.value.suggested_filename)
    assert home.api.get(download.value.url).status_code == 404
    assert not (home.home / ".work/backup").exists()
    hmapdev("restore", file, "--home", tmp_path / "again")
    assert sorted(path.name for path in tmp_path.glob("again/plugins/*")) == sorted(
        [*NAMES, "waiting"]
    )
