"""Tools, plugins and installing, under `run`."""

import asyncio
import itertools
import json
import shutil
import socket
import threading

import aiohttp
import pytest
from playwright.sync_api import expect

from hmapdev.index.publishing import publish
from tests.build.dependencies.wheels import write_wheel
from tests.console import demos
from tests.families.go.fixtures import go_store  # noqa: F401
from tests.families.go.test_go_hosting import PROBE
from tests.index.test_registries import dated_index, nonebot_entry
from tests.napcat import heartbeat
from tests.plugins import Service, bundle, requiring
from tests.support import PATIENCE, eventually, hmapdev

# Each family's tool, an argument for it, its result, and the name of its setting.
CASES = {
    demos.PYTHON: ("py_add", "a", "sum 42", "greeting"),
    demos.XIAOQING: ("xq_xq", "args", "Hello 40", None),
    demos.MAIBOT: ("test_demo_add", "a", "sum 42", "plugin.greeting"),
    demos.NONEBOT: (None, None, None, "greeting"),
}


@pytest.mark.parametrize("demo", demos.ALL, ids=lambda demo: demo.name)
def test_each_familys_tools_settings_log_and_switches(tab, service, demo):
    tool, argument, result, setting = CASES[demo]
    if tool:
        tab.go(f"tools/{tool}")
        tab.enter(argument, "40")
        expect(tab.result).to_contain_text(result)

    tab.go(f"plugins/{demo.name}")
    if not setting:
        tab.field("Key").fill("greeting")
    tab.enter(setting or "Value", "Howdy")
    tab.is_told("Saved")
    tab.new_chat()
    expect(tab.say(f"{demo.command} you")).to_contain_text("Howdy you")
    tab.go(f"plugins/{demo.name}")
    tab.press("Reset", tab.beside(setting or "greeting"))
    tab.press("Reset", tab.dialog)
    tab.is_told("Reset")
    assert "Howdy" not in service.api.get(f"/plugins/{demo.name}/config").text

    tab.go(f"plugins/{demo.name}/logs")
    tab.shows("heard you")
    service.api.post(
        "/chat/messages", json={"message": f"{demo.command} {demos.MARKUP}", "user": 7}
    )
    tab.shows(f"heard {demos.MARKUP}")

    tab.press("Disable")
    expect(tab.state).to_have_text("Disabled")
    tab.press("Enable")
    expect(tab.state).to_have_text("Running")
    before = service.api.get(f"/plugins/{demo.name}").json()["pid"]
    tab.press("Restart")
    tab.is_told(f"Restarted {demo.name}")
    assert service.api.get(f"/plugins/{demo.name}").json()["pid"] != before


@pytest.mark.parametrize("tool", ["xq_xq", "test_demo_draw", "lua_draw"])
def test_a_tools_picture_is_shown_in_every_family(tab, tool):
    tab.go(f"tools/{tool}")
    if tool == "xq_xq":
        tab.field("args").fill("picture")
    tab.press("Run")
    expect(tab.result.locator("img")).to_have_js_property("naturalWidth", 40)
    expect(tab.result).not_to_contain_text("base64")


def test_a_go_tool_with_no_listed_arguments_takes_json(tab, service, go_store, tmp_path):  # noqa: F811
    hmapdev("build", shutil.copytree(PROBE, tmp_path / "probe"), "--outdir", tmp_path, env=go_store)
    tab.go("install")
    tab.drop(next(tmp_path.glob("*.hmap")))
    tab.is_told("Installed probe")
    tab.go("tools/probe_echo")
    tab.field("Arguments").fill('{"text": "你好"}')
    tab.press("Run")
    expect(tab.result.locator(".badge, pre")).to_have_text(["Done", "你好"])
    service.api.delete("/plugins/probe").raise_for_status()


def test_forms_keep_types_and_put_errors_beside_their_fields(tab, service):
    tab.go("tools/py_kinds")
    tab.field("words").fill("a, b\n007")
    tab.field("table").fill("{id: 1}")
    tab.field("mode").select_option(label="slow")
    tab.field("loud").check()
    tab.press("Run")
    expect(tab.beside("table")).to_contain_text("not valid JSON")
    tab.field("table").fill('{"id": 1234567890123456789}')
    tab.press("Run")
    tab.shows("[['a, b', '007'], {'id': 1234567890123456789}, 'slow', True]")
    tab.go("tools/py_add")
    expect(tab.field("b")).to_have_value("2")
    tab.press("Run")
    expect(tab.result).to_contain_text("a: required")

    tab.go("plugins/py")
    tab.field("greeting").fill("not stored")
    tab.enter("limit", "十")
    expect(tab.beside("limit")).to_contain_text("Must be a whole number")
    expect(tab.field("limit")).to_be_focused()
    assert "not stored" not in service.api.get("/plugins/py/config").text


def test_undeclared_settings_keep_their_types_through_the_form(tab, service):
    def stored():
        records = service.api.get("/plugins/xq/config").json()["settings"]
        return {each["key"]: (each["type"], each["value"]) for each in records}

    tab.go("plugins/xq")
    for key, text, kind in [
        ("rate", "0.50", ""),
        ("hosts", '{"a.org": 1}', ""),
        ("v", "1.10", "string"),
    ]:
        tab.field("Key").fill(key)
        if kind:
            tab.field("Type").select_option(label=kind)
        tab.enter("Value", text)
        expect(tab.field(key)).to_be_visible()
    tab.field("hosts").fill('{"a.org": 2}')
    tab.field("v").fill("2")
    tab.enter("rate", "1.5")
    expected = {"rate": ("float", 1.5), "hosts": ("object", {"a.org": 2}), "v": ("string", "2")}
    eventually(lambda: stored() == expected)
    service.api.put("/plugins/xq/config", json={"values": dict.fromkeys(expected)})


def test_installing_and_saving_say_so_if_the_plugin_does_not_run(tab, service, tmp_path):
    code = """
        number = plugin.setting("number", 0)

        @plugin.on_start
        async def start():
            assert await number.get() > 1, "too small"
    """
    tab.go("install")
    tab.drop(bundle(tmp_path, "picky", code))
    told = tab.is_told("Installed picky 1.0.0, but the plugin is not running")
    expect(told).to_contain_text("too small")
    told.get_by_role("link", name="Open").click()
    tab.enter("number", "1")
    tab.shows("Saved, but the plugin is not running")
    expect(tab.page.locator(".summary .notice")).to_contain_text("too small")
    tab.enter("number", "2")
    expect(tab.state).to_have_text("Running")
    service.api.delete("/plugins/picky").raise_for_status()


def test_a_dropped_file_installs_and_replaces_only_with_consent(tab, tmp_path):
    code = 'plugin.setting("url", "", required=True)'
    first = bundle(tmp_path / "1", "dropped", code, description=demos.MARKUP)
    second = bundle(tmp_path / "2", "dropped", code, version="2.0.0")
    broken = bundle(tmp_path / "3", "dropped", "raise OSError('no disk')", version="3.0.0")
    hmapdev("keygen", tmp_path / "key")
    for signed in (first, broken):
        hmapdev("sign", signed, "--key", tmp_path / "key")
    tab.go("install")
    tab.drop(tmp_path / "key.pub")
    tab.shows("invalid package")
    tab.page.locator("[type=file]").set_input_files(first)
    tab.shows("It starts once this is set: url")
    tab.page.get_by_role("link", name="Open").click()
    expect(tab.page.locator(".lead")).to_have_text(demos.MARKUP)
    tab.enter("url", "somewhere")
    expect(tab.state).to_have_text("Running")

    tab.go("install")
    tab.drop(broken)
    tab.press("Replace", tab.dialog)
    tab.shows("The previous version is running")
    tab.go("plugins/dropped")
    expect(tab.page.locator(".summary .notice")).to_contain_text("no disk")

    tab.go("install")
    tab.drop(second)
    tab.press("Cancel", tab.dialog)
    tab.drop(second)
    expect(tab.dialog).to_contain_text("2.0.0 takes the place of 1.0.0")
    tab.press("Replace", tab.dialog)
    tab.press("Install anyway", tab.dialog)
    tab.shows("Installed dropped 2.0.0")
    tab.go("plugins/dropped")
    tab.press("Remove")
    tab.press("Remove", tab.dialog)
    expect(tab.page.get_by_role("link", name="dropped")).to_have_count(0)


def test_taking_away_what_another_requires_asks_first(tab, service, tmp_path):
    base, top = requiring(tmp_path, "base"), requiring(tmp_path, "top", base=">=1")
    tab.go("install")
    tab.drop(base)
    tab.drop(top)
    expect(tab.is_told("Installed top 1.0.0")).to_contain_class("good")
    tab.go("plugins/base")
    tab.press("Disable")
    expect(tab.dialog).to_contain_text("cannot start without it: top")
    tab.press("Cancel", tab.dialog)
    assert service.api.get("/plugins/base").json()["state"] == "running"
    tab.press("Remove")
    expect(tab.dialog).to_contain_text("cannot start without it: top")
    tab.press("Remove", tab.dialog)
    expect(tab.is_told("Removed base")).to_contain_text("top requires base>=1")
    tab.shows("There is no plugin base")
    expect(tab.page.locator(".actions")).to_have_count(0)
    service.api.delete("/plugins/top").raise_for_status()


def test_a_disabled_plugin_changes_version_and_goes_back_with_its_data(tab, service, tmp_path):
    first = bundle(tmp_path / "1", "idle", 'plugin.setting("old", "a")')
    second = bundle(tmp_path / "2", "idle", 'plugin.setting("new", "b")', version="2.0.0")
    service.install(first).raise_for_status()
    service.api.post("/plugins/idle/disable").raise_for_status()
    tab.go("install")
    tab.drop(second)
    tab.press("Replace", tab.dialog)
    told = tab.is_told("Installed idle 2.0.0, but the plugin is disabled")
    expect(told).to_contain_class("warning")
    told.get_by_role("link", name="Open").click()
    tab.shows("This form is from its last run")
    tab.field("Key").fill("new")
    tab.enter("Value", "c")
    tab.press("Close", tab.is_told("Saved, but the plugin is disabled"))
    tab.press("Enable")
    expect(tab.field("old")).to_have_count(0)
    expect(tab.field("new")).to_have_value("c")

    tab.enter("new", "d")
    tab.is_told("Saved")
    tab.press("Roll back to 1.0.0")
    tab.dialog.get_by_role("checkbox").check()
    tab.press("Roll back", tab.dialog)
    expect(tab.is_told("Rolled idle back to 1.0.0")).to_contain_text("later ones are set aside")
    expect(tab.field("old")).to_have_value("a")
    expect(tab.field("new")).not_to_have_value("d")
    service.api.delete("/plugins/idle").raise_for_status()


def test_a_maibot_plugin_that_is_switched_off_keeps_its_fields(tab):
    tab.go("plugins/test_demo")
    for state in ("Not loaded", "Running"):
        tab.field("plugin.enabled").click()
        tab.press("Save")
        expect(tab.state).to_have_text(state)
        expect(tab.page.locator(".changed, [aria-busy]")).to_have_count(0)
        expect(tab.page.locator(".field")).to_have_count(3)


def test_the_version_that_is_named_is_the_one_installed(tab, service, tmp_path):
    site = tmp_path / "site"
    versions = ["0.9.0", "1.0.0", "2.0.0-rc.1"]
    old, *released = (bundle(tmp_path / v, "staged", "", version=v) for v in versions)
    publish(released, site)
    service.install(old).raise_for_status()
    service.api.post("/indexes", json={"index": str(site)}).raise_for_status()
    tab.go("install")
    tab.press("Replace")
    expect(tab.dialog).to_contain_text("1.0.0 takes the place of 0.9.0")
    expect(tab.dialog).to_contain_text("came from elsewhere")
    tab.press("Install", tab.dialog)
    tab.is_told("Installed staged 1.0.0")
    service.api.delete("/plugins/staged").raise_for_status()
    service.api.request("DELETE", "/indexes", json={"index": str(site)}).raise_for_status()


def test_every_family_is_installed_upgraded_and_rolled_back_from_an_index(tab, service, tmp_path):
    site = tmp_path / "site"
    publish(demos.released(tmp_path, "1.0.0"), site)
    tab.go("install")
    tab.shows("No index yet")
    tab.enter("Address", str(tmp_path / "nowhere"))
    expect(tab.beside("Address")).to_contain_text("cannot read")
    tab.enter("Address", str(site))
    offers = tab.page.locator(".offers .row")
    expect(offers).to_have_count(3)
    for name in demos.RELEASED:
        tab.enter("Search", name)
        expect(offers).to_contain_text([name])
        expect(offers).to_have_count(1)
        tab.press("Install", offers)
        tab.shows(f"Installed {name} 1.0.0")

    publish(demos.released(tmp_path, "1.1.0"), site)
    for name in demos.RELEASED:
        tab.go("install")
        tab.enter("Search", "")
        tab.press("Upgrade", offers.filter(has_text=name))
        tab.shows(f"Installed {name} 1.1.0")
        tab.go(f"plugins/{name}")
        tab.press("Roll back to 1.0.0")
        tab.press("Roll back", tab.dialog)
        tab.shows(f"hmapdev plugins rollback {name} --with-data")
        tab.press("Close", tab.page.locator(".toasts .warning"))
        expect(tab.page.locator(".heading small")).to_have_text("1.0.0")
        expect(tab.state).to_have_text("Running")
    tab.go("install")
    expect(offers.filter(has_text="was rolled back from 1.1.0")).to_have_count(3)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hanging = f"http://127.0.0.1:{silent.getsockname()[1]}"
        indexes = service.home / "indexes.json"
        indexes.write_text(json.dumps({"format": 1, "indexes": [hanging, str(site)]}))
        tab.enter("Search", "")
        tab.shows(f"Waiting for {hanging}")
        expect(offers).to_have_count(6)
    tab.shows("An index could not be read")
    expect(offers).to_have_count(6)
    service.api.request("DELETE", "/indexes", json={"index": hanging}).raise_for_status()
    tab.enter("Search", "")
    expect(tab.page.get_by_text(hanging)).to_have_count(0)
    tab.press("Remove this index")
    tab.press("Remove", tab.dialog)
    tab.shows("No index yet")


def test_it_shows_that_qq_is_logged_out_as_status_does(tab, service):
    with service.client(service.address("OneBot endpoint"), "inbound_token") as qq:
        qq.post("/event", json=heartbeat(False, self_id=4242))
        tab.shows("QQ logged out 4242")
        assert "4242 is logged out" in hmapdev("plugins", "status", "--home", service.home).stderr
        qq.post("/event", json=heartbeat(self_id=4242))
    tab.shows("QQ not connected")


def test_it_shows_qq_connected_and_sends_it_nothing(tab, service):
    url, received = service.address("OneBot endpoint"), []
    headers = {"Authorization": f"Bearer {service.secrets['inbound_token']}", "X-Self-ID": "4242"}
    done = threading.Event()

    async def stay_connected():
        async with (
            aiohttp.ClientSession() as session,
            session.ws_connect(f"{url}/ws", headers=headers) as socket,
        ):
            reading = asyncio.create_task(socket.receive_str())
            await asyncio.to_thread(done.wait, 120)
            if not reading.cancel():
                received.append(reading.result())

    tab.shows("QQ not connected")
    client = threading.Thread(target=asyncio.run, args=[stay_connected()])
    client.start()
    try:
        tab.shows("QQ connected 4242")
        tab.new_chat("group")
        expect(tab.say("/py there")).to_contain_text("Hello there")
    finally:
        done.set()
        client.join()
    assert received == []
    tab.shows("QQ not connected")


def test_a_registrys_source_is_installed_only_after_a_warning(
    visit, tmp_path, web_server, monkeypatch
):
    wheels, registry = tmp_path / "wheels", tmp_path / "plugins.json"
    for name, version in itertools.product(["dice", "other39"], ["1.0", "1.1"]):
        package = f"nonebot_plugin_{name}"
        write_wheel(wheels, package, version, files={f"{package}/__init__.py": ""})
    entries = [nonebot_entry("dice"), *(nonebot_entry(f"other{n}") for n in range(40))]
    registry.write_text(json.dumps(entries))
    monkeypatch.setenv("UV_INDEX", web_server(dated_index(wheels, {})))
    with Service(tmp_path / "home") as service:
        tab = visit(service.url).log_in(service)
        tab.go("install")
        tab.shows("NoneBot's plugin registry")
        tab.enter("Address", str(registry))
        offers = tab.page.locator(".offers .row")
        tab.press("Show more (11 left)")
        expect(offers).to_have_count(41)
        dice = offers.filter(has_text="nonebot-plugin-dice")
        expect(dice).to_contain_text("Unsigned source code")
        tab.press("Install", dice)
        expect(tab.dialog).to_contain_text("not confined from each other")
        expect(tab.dialog.get_by_label("Run it apart")).not_to_be_checked()
        assert service.api.get("/plugins").json() == []
        tab.press("Install", tab.dialog)
        expect(dice).to_contain_text("1.0 installed")

        entries[0]["version"] = "1.1"
        registry.write_text(json.dumps(entries))
        tab.enter("Search", "other39")
        expect(offers).to_contain_text(["1.0 → 1.1", "other39"])
        elsewhere = {"index": str(tmp_path), "dry_run": True}
        assert service.api.post("/upgrade", json=elsewhere).json() == []

        tab.go("plugins/nonebot/about")
        member = tab.page.locator(".card .row", has_text="nonebot-plugin-dice")
        tab.press("Roll back", member)
        tab.is_told("no earlier version")
        service.api.post("/upgrade", json={}, timeout=PATIENCE).raise_for_status()
        expect(member).to_contain_text("1.1")
        for button, within, outcome in [
            ("Roll back to 1", None, "1.0"),
            ("Remove", tab.page.locator(".actions"), "not installed"),
            ("Remove", member, "not installed"),
            ("Roll back", member, "1.0"),
        ]:
            tab.page.keyboard.press("Escape")
            tab.press(button, within)
            expect(tab.dialog).to_contain_text(f"nonebot-plugin-dice: 1.1 → {outcome}")
        assert service.api.get("/plugins/nonebot").json()["version"] == "2"
        tab.press("Roll back", tab.dialog)
        tab.is_told("Rolled nonebot-plugin-dice back to 1.0")

        tab.go("install")
        tab.press("Install", offers.filter(has_text="other39"))
        tab.dialog.get_by_label("Run it apart").check()
        tab.press("Install", tab.dialog)
        tab.is_told("Installed nonebot-plugin-other39").get_by_role("link").click()
        expect(tab.page.locator(".heading")).to_have_text("nonebot-plugin-other391.0Running")

        tab.go("plugins/nonebot/about")
        tab.press("Remove", tab.page.locator(".card .row", has_text="nonebot-plugin-dice"))
        tab.press("Remove", tab.dialog)
        tab.is_told("Removed nonebot-plugin-dice")
        assert service.api.get("/plugins/nonebot").status_code == 404


@pytest.mark.parametrize("width", [390, 768, 1024])
def test_the_accounts_leave_room_to_log_out(tab, service, width):
    before = tab.page.viewport_size
    tab.page.set_viewport_size({"width": width, "height": 700})
    with service.client(service.address("OneBot endpoint"), "inbound_token") as qq:
        for is_online in (False, True):
            for account in range(3_000_000_001, 3_000_000_005):
                qq.post("/event", json=heartbeat(is_online, self_id=account))
            tab.shows("QQ not connected" if is_online else "3000000004")
            status, button = tab.page.locator(".qq > span"), tab.field("Log out")
            left, right = status.bounding_box(), button.bounding_box()
            assert left["width"] > 60
            assert left["x"] + left["width"] <= right["x"] <= width - right["width"]
    tab.page.set_viewport_size(before)
