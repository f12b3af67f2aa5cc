"""What holds in every view: actions, drafts, forms, content and the live connection.

Each test runs in Chromium and in Firefox, behind a proxy with a path prefix.
"""

import json

import pytest
from playwright.sync_api import expect

from tests.console import demos
from tests.console.driving import opened
from tests.console.proxy import proxying
from tests.plugins import Service, project
from tests.support import eventually

PEM = "-----BEGIN KEY-----\nabc, def\n-----END KEY-----\n"

_CODE = """
import base64, json, pathlib
from typing import Literal, TypedDict
from homeagent.chat import Chat

chat, gate, calls = Chat(plugin), asyncio.Event(), []
settings = {
    "city": plugin.setting("city", "Paris"),
    "motto": plugin.setting("motto", ""),
    "ids": plugin.setting("ids", ["1"]),
    "api_token": plugin.setting("api_token", ["none"], secret=True),
    "pem": plugin.setting("pem", "", secret=True),
    "limit": plugin.setting("limit", 5, max=10),
}
for number in range(20):
    plugin.setting(f"padding{number}", number)

class Stop(TypedDict):
    city: str
    nights: int

@plugin.tool
async def trip(
    notes: str, mass: float, home: Stop, stops: list[Stop], ids: list[int],
    tags: list[str] | None = None, title: str | None = None, end: Stop | None = None,
):
    calls.append([notes, mass, home, stops, ids, tags, title, end])

@plugin.tool
async def taken():
    values = {key: await setting.get() for key, setting in settings.items()}
    return {"calls": [calls.pop(0) for _ in calls[:]], "settings": values}

@plugin.tool
async def give(kind: str):
    if kind == "crash":
        os._exit(3)
    if kind == "picture":
        data = base64.b64encode((pathlib.Path(__file__).parent / "a.png").read_bytes()).decode()
        url = f"data:image/png;base64,{data}"
        await plugin.set_tool_blocks({"type": "image_url", "image_url": {"url": url}})
    if kind == "wait":
        await hold()
    results = {"error": {"error": "no such city"}, "long": {"text": "x" * 30_000 + "END"}}
    return results.get(kind, kind)

async def hold():
    calls.append("held")
    await gate.wait()
    return "let go"

for number in range(7):
    plugin.tool(name=f"hold{number}")(hold)

@chat.command("hold")
async def hold_message(message):
    return await hold()

@plugin.tool
async def release():
    global gate
    gate.set()
    gate = asyncio.Event()
"""


@pytest.fixture(scope="module")
def runtime(tmp_path_factory):
    root = tmp_path_factory.mktemp("principles")
    with Service(root / "home", project(root, "p", _CODE, {"a.png": demos.picture()})) as running:
        yield running


@pytest.fixture(scope="module")
def proxy(runtime):
    with proxying(runtime.url) as running:
        yield running


@pytest.fixture(scope="module")
def logged_in(each_browser, proxy, runtime):
    with opened(each_browser, proxy.url) as tab:
        yield tab.log_in(runtime)


@pytest.fixture
def tab(logged_in):
    yield logged_in
    logged_in.page.evaluate("sessionStorage.clear()")
    logged_in.page.reload()


def held(runtime, count):
    calls = []
    eventually(lambda: calls.extend(runtime.call("p_taken")["calls"]) or len(calls) >= count)
    return len(calls)


def reset_settings(runtime):
    records = runtime.api.get("/plugins/p/config").json()["settings"]
    stored = dict.fromkeys(each["key"] for each in records if each["is_stored"])
    runtime.api.put("/plugins/p/config", json={"values": stored}).raise_for_status()


def test_an_action_is_sent_once_and_tells_only_what_it_knows(tab, runtime, proxy):
    tab.go("tools/p_give")
    tab.enter("kind", "first")
    expect(tab.result).to_contain_text("Done")
    expect(tab.toasts).to_have_count(0)
    tab.enter("kind", "wait")
    expect(tab.result).to_have_text("ResultUnder way…")
    tab.go("logs")
    tab.go("tools/p_give")
    expect(tab.page.get_by_role("button", name="Run")).to_have_attribute("aria-busy", "true")
    tab.press("Run")
    assert held(runtime, 1) == 1
    tab.go("plugins/p")
    runtime.call("p_release")
    tab.is_told("p_give: Done")
    assert runtime.call("p_taken")["calls"] == []

    tab.field("limit").fill("11")
    tab.enter("padding19", "7")
    expect(tab.is_told("Nothing was saved")).to_be_in_viewport()
    expect(tab.beside("limit").get_by_text("Must be at most 10")).to_be_in_viewport()

    proxy.losing.add("plugins/p/restart")
    tab.press("Restart")
    tab.is_told("The outcome is unknown")
    proxy.losing.clear()
    eventually(lambda: runtime.api.get("/plugins/p").json()["state"] == "running")


def test_typed_text_outlasts_other_changes_and_is_saved_whole(tab, runtime):
    runtime.api.put("/plugins/p/config", json={"values": {"pem": "an old key"}})
    tab.go("tools/p_trip")
    tab.field("notes").fill("half written")
    tab.go("plugins/p")
    tab.field("motto").fill("one\ntwo")
    tab.field("ids").fill("10001, 10002\nsmall, red")
    tab.press("Reset", tab.beside("pem"))
    expect(tab.dialog).to_contain_text("cannot be brought back")
    tab.press("Cancel", tab.dialog)
    assert runtime.call("p_taken")["settings"]["pem"] == "an old key"
    tab.press("Reset", tab.beside("pem"))
    tab.press("Reset", tab.dialog)
    tab.is_told("Reset pem")
    tab.page.reload()

    tab.field("api_token").fill("first, secret\nsecond secret")
    tab.field("pem").fill(PEM)
    expect(tab.field("pem")).to_have_css("-webkit-text-security", "disc")
    assert "secret" not in tab.page.evaluate("JSON.stringify(Object.values(sessionStorage))")
    (runtime.home / "config.json").write_text(json.dumps({"plugins": {"p": {"city": "Rome"}}}))
    expect(tab.field("city")).to_have_value("Rome")
    expect(tab.field("pem")).to_be_focused()
    tab.go("tools/p_trip")
    expect(tab.field("notes")).to_have_value("half written")
    tab.go("plugins/p")
    tab.shows("There are unsaved changes.")
    tab.press("Save")
    tab.is_told("Saved")
    assert runtime.call("p_taken")["settings"] == {
        "city": "Rome",
        "motto": "one\ntwo",
        "ids": ["10001", "10002", "small, red"],
        "api_token": ["first, secret", "second secret"],
        "pem": PEM,
        "limit": 5,
    }
    expect(tab.field("pem")).to_have_value("")
    expect(tab.page.locator(".changed")).to_have_count(0)
    tab.field("api_token").fill(" ")
    tab.press("Save")
    tab.is_told("Nothing has changed")
    (runtime.home / "config.json").write_text("{}")
    reset_settings(runtime)


def test_a_form_holds_whatever_its_schema_allows(tab, runtime):
    def run():
        tab.press("Run")
        return eventually(lambda: runtime.call("p_taken")["calls"])[0]

    tab.go("tools/p_trip")
    tab.field("mass").fill("6.02e23")
    tab.field("home").get_by_label("city").fill("Oslo")
    tab.field("home").get_by_label("nights").fill("2")
    home = {"city": "Oslo", "nights": 2}
    assert run() == ["", 6.02e23, home, [], [], None, None, None]
    expect(tab.result).to_be_in_viewport()

    tab.field("notes").fill("one\n\nthree")
    tab.field("ids").fill("1, 2\n1234567890123456789")
    for city in ("Bonn", "Graz", "Lyon"):
        tab.press("Add an item", tab.beside("stops"))
        tab.field("stops").get_by_label("city").last.fill(city)
        tab.field("stops").get_by_label("nights").last.fill("1")
    tab.field("stops").get_by_label("Remove this item").nth(1).click()
    for name in ("tags", "title"):
        tab.beside(name).get_by_label("Send it empty").check()
    tab.press("Fill in", tab.beside("end"))
    tab.field("end").get_by_label("nights").fill("0")
    tab.page.reload()
    stops = [{"city": city, "nights": 1} for city in ("Bonn", "Lyon")]
    ids, end = [1, 2, 1234567890123456789], {"city": "", "nights": 0}
    assert run() == ["one\n\nthree", 6.02e23, home, stops, ids, [], "", end]


def test_pictures_long_text_and_failures_are_shown_as_what_they_are(tab, runtime):
    tab.go("tools/p_give")
    tab.enter("kind", "picture")
    expect(tab.result.locator("img")).to_have_js_property("naturalWidth", 40)
    tab.enter("kind", "long")
    tab.result.get_by_role("button", name="Show all").click()
    expect(tab.result).to_contain_text("x" * 30_000 + "END")
    tab.enter("kind", "error")
    expect(tab.result.locator(".badge, pre")).to_have_text(["Failed", "no such city"])

    tab.enter("kind", "crash")
    expect(tab.result).to_contain_text("exited with code 3")
    runtime.api.post("/plugins/p/disable").raise_for_status()
    tab.shows("This tool is not offered at present")
    expect(tab.result).to_contain_text("exited with code 3")
    expect(tab.field("kind")).to_have_value("crash")
    runtime.api.post("/plugins/p/enable").raise_for_status()


def test_slow_calls_do_not_starve_the_page(tab, runtime):
    for number in range(7):
        tab.go(f"tools/p_hold{number}")
        expect(tab.page.locator("h1")).to_have_text(f"p_hold{number}")
        tab.press("Run")
    assert held(runtime, 7) == 7
    for _ in range(7):
        tab.new_chat()
        tab.enter("Message", "/hold")
        expect(tab.mine).to_have_count(1)
    assert held(runtime, 7) == 7
    tab.new_chat()
    expect(tab.say("/help")).to_contain_text("/help")
    runtime.call("p_release")
    expect(tab.toasts.filter(has_text=": Done")).to_have_count(7)
    expect(tab.page.get_by_text("The runtime has gone away")).to_have_count(0)


def test_the_owners_views_ask_only_under_the_prefix(tab, proxy, runtime):
    runtime.api.post("/access/switch", json={"group": 55, "on": False}).raise_for_status()
    tab.go("overview")
    expect(tab.page.locator(".chart svg")).to_have_count(3)
    tab.go("rules")
    tab.field("Whole bot in 55").click()
    eventually(lambda: runtime.api.get("/access").json()["blocked_groups"] == [])
    tab.go("logs")
    tab.field("Search the logs").fill("management api on")
    expect(tab.page.locator(".log-line")).to_have_count(1)
    assert proxy.strays == []
