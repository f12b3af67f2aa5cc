"""Writing in the chat, the reasons that it gives, and who gets in."""

import json

import httpx
import pytest
from playwright.sync_api import expect

from hmapdev.bot.messages.simulated import FIRST_ID
from tests.console.driving import Tab
from tests.plugins import Service, project
from tests.support import PATIENCE, hmapdev, write_tree

SECRET = "sk-" + "0123456789" * 8
LATE = """
    from homeagent.chat import Chat
    chat, later = Chat(plugin), []

    @chat.command("echo")
    def echo(message): return message.args

    @chat.command("boom")
    def boom(message): raise KeyError("city")

    @chat.command("late")
    async def late(message):
        async def reply():
            await go.wait()
            await message.reply("at last")
        later.append(asyncio.create_task(reply()))

    go = asyncio.Event()

    @plugin.tool
    async def release(): go.set()

    @plugin.tool
    async def repeat(text: str = "", times: int = 1): return text * times
"""


def make_home(root, token):
    secrets = {"manage_token": token, "plugins": {"a": {"key": SECRET}}}
    return write_tree(root / "home", {"secrets.json": json.dumps(secrets)})


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    root = tmp_path_factory.mktemp("talking")
    with Service(make_home(root, "a-token"), project(root, "a", LATE)) as running:
        yield running


@pytest.fixture
def tab(visit, small):
    return visit(small.url, viewport={"width": 960, "height": 700}).log_in(small)


def test_a_mention_is_one_however_it_is_typed(tab):
    tab.press("Add a user")
    tab.enter("Nickname", "机器人")
    expect(tab.page.locator("h1")).to_have_text("机器人")
    tab.field("Message").fill("hello")
    tab.press("Mention someone")
    tab.press("@Bot")
    tab.press("Send")
    expect(tab.mine.last.locator(".mention")).to_have_text(["@Bot"])
    tab.enter("Message", "@机器人1+1 ＠机器人 问@Bob好 me@Bob.example @Bobby")
    expect(tab.mine.last.locator(".mention")).to_have_text(["@机器人", "@机器人", "@Bob"])


def test_the_trace_gives_the_true_reason_and_leaves_send_in_reach(tab, small):
    def reason_for(text):
        count = tab.mine.count()
        tab.enter("Message", text)
        expect(why := tab.mine.nth(count).locator(".why")).not_to_contain_text("Being handled")
        why.click()
        return tab.page.locator(".trace .notice")

    group = tab.new_chat("group")
    expect(reason_for("/mute")).to_contain_text("A right is missing · bot_core")
    expect(reason_for("/boom")).to_contain_text("KeyError: 'city' (plugin.py, line")
    small.api.post("/access/switch", json={"group": group, "plugin": "a", "on": False})
    expect(reason_for("/boom")).to_contain_text("a is off in this group")
    mute = {"message": "/mute", "group": group - FIRST_ID, "user": 5, "admin": True}
    small.api.post("/chat/messages", json=mute)
    expect(tab.replies.last).to_contain_text("已静音")
    expect(reason_for("@Bot hello")).to_contain_text("The group is muted")
    tab.page.get_by_role("button", name="Send").click(trial=True)


def test_a_late_reply_and_a_picture_over_the_limit(tab, small, tmp_path):
    tab.new_chat()
    tab.enter("Message", "/late")
    expect(tab.mine.last).to_contain_text("No reply")
    small.call("a_release")
    expect(tab.replies.last).to_contain_text("at last")
    expect(tab.mine.last).not_to_contain_text("No reply")
    (picture := tmp_path / "large.png").write_bytes(bytes(27_000_000))
    tab.page.locator("[type=file]").set_input_files(picture)
    tab.shows("at most 20 MiB")
    expect(tab.page.locator(".thumbnail")).to_have_count(0)


def test_users_that_two_tabs_add_are_two(tab, small):
    other = Tab(tab.page.context.new_page())
    other.page.goto(tab.page.url)
    for each, name in ((tab, "Dave"), (other, "Erin")):
        each.press("Add a user")
        each.enter("Nickname", name)
        expect(each.page.locator("h1")).to_have_text(name)
    assert tab.page.url != other.page.url
    expect(tab.page.locator(".list .row-title")).to_contain_text(["Dave", "Erin"])


def test_no_part_of_a_secret_is_in_a_result_or_an_error(tab, small):
    session = json.loads(tab.page.evaluate("localStorage['hmapdev.1.session']"))
    for arguments in ({"text": f"base64://{SECRET}"}, {"times": SECRET}):
        headers = {"Authorization": f"Bearer {session}"}
        answer = small.api.post("/tools/a_repeat", json=arguments, headers=headers).text
        assert "********" in answer
        assert SECRET[:8] not in answer


def test_a_restart_drops_a_quote_and_a_logout_outlives_one(visit, tmp_path):
    home, plugin = make_home(tmp_path, "令牌-token"), project(tmp_path, "a", LATE)

    def status_with(session):
        headers = {"Authorization": f"Bearer {session}"}
        return httpx.get(
            f"{first.url}/status", headers=headers, trust_env=False, timeout=PATIENCE
        ).status_code

    with Service(home, plugin) as first:
        hmapdev("plugins", "list", "--home", home)
        tab, other = (visit(first.url).log_in(first) for _ in range(2))
        tab.press("Quote", tab.say("/echo one"))
        tab.field("Message").fill("/echo two")
        copy = json.loads(other.page.evaluate("localStorage['hmapdev.1.session']"))
        assert status_with(copy) == 200
        other.press("Log out")
        expect(other.field("Management token")).to_be_visible()
        assert status_with(copy) == 401
    with Service(home, "--manage", first.url.removeprefix("http://")):
        assert status_with(copy) == 401
        expect(tab.page.locator(".quoting")).to_have_count(0)
        expect(tab.field("Message")).to_have_value("/echo two")


def test_under_no_auth_the_form_asks_for_a_token_only_if_there_is_one(visit, tmp_path):
    with Service(home := tmp_path / "home", "--no-auth", on_terminal=True) as running:
        tab = visit(running.address("web console"))
        tab.press("Log out")
        tab.press("Log out", tab.dialog)
        expect(tab.page.locator(".login")).to_contain_text("has no management token")
        expect(tab.page.locator("input")).to_have_count(0)
        running.secrets = {"manage_token": "added"}
        (home / "secrets.json").write_text(json.dumps(running.secrets))
        running.api.post("/reload")
        tab.page.reload()
        tab.log_in(running)
