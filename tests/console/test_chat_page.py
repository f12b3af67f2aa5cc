"""The chat, under `run`."""

from http.server import BaseHTTPRequestHandler

import pytest
from playwright.sync_api import expect

from tests.console import demos


@pytest.mark.parametrize("demo", demos.ALL, ids=lambda demo: demo.name)
def test_replies_show_as_in_qq_and_say_who_made_them(tab, demo):
    tab.new_chat("group")
    reply = tab.say(f"{demo.command} {demos.MARKUP}")
    expect(reply.locator(".bubble")).to_have_text(f"Hello {demos.MARKUP}")
    expect(tab.page.locator(".bubble *")).to_have_count(0)
    tab.press("Why this answer?", reply)
    expect(tab.page.locator(".step-name").first).to_contain_text(f"{demo.name} · ")

    picture = tab.say(f"{demo.command} picture").locator("img")
    expect(picture).to_have_js_property("naturalWidth", 40)
    expect(tab.say(f"{demo.command} voice").locator("audio")).to_have_js_property("duration", 1)
    quoting = tab.say(f"{demo.command} quote")
    expect(quoting.locator("blockquote")).to_have_text(f"Alice{demo.command} quote")
    expect(quoting.locator(".mention")).to_have_text("@Alice")
    tab.say(f"{demo.command} forward").locator(".forward").click()
    expect(tab.dialog.locator(".said")).to_have_text("Anninside")
    tab.press("Close", tab.dialog)

    tab.attach_picture()
    expect(tab.say(f"{demo.command} parts @Bob").locator(".bubble")).to_have_text("text at image")


def test_what_xiaoqing_and_maibot_push_is_shown(tab, service):
    tab.go(f"chat/group/{demos.JOBS_GROUP}")
    expect(tab.replies.first).to_contain_text("from a jobPushed")
    tab.new_chat()
    tab.say("/mai hello")
    service.call("test_demo_run", source="c.send.text('unasked', streams[-1])", given={})
    expect(tab.replies.last).to_contain_text("unaskedPushed")


def test_anyone_can_speak_with_any_rights_mentions_and_pictures(new_tab):
    tab = new_tab
    expect(tab.page.get_by_role("button", name="/py Try a kind of reply")).to_be_visible()
    expect(tab.page.get_by_role("button", name="/mai")).to_be_visible()
    tab.press("Add a user")
    tab.enter("Nickname", "Dave (QA)")
    expect(tab.page.locator("h1")).to_have_text("Dave (QA)")
    expect(tab.say("/py who")).to_contain_text("Dave (QA) member False")

    tab.press("Add a group")
    tab.field("Speak as").select_option(label="Bob")
    tab.field("Role in the group").select_option(label="Group admin")
    tab.field("Bot admin").check()
    expect(tab.say("/py who")).to_contain_text("Bob admin True")

    tab.attach_picture()
    tab.press("Quote", tab.replies.last)
    tab.field("Message").fill("/py seen ")
    tab.press("Mention someone")
    tab.press("@Dave (QA)")
    tab.press("Send")
    expect(tab.replies.last).to_contain_text(f"[{len(demos.picture())}] bytes, 1 mentions")
    expect(tab.mine.last.locator("blockquote")).to_contain_text("Bob admin True")
    expect(tab.mine.last.locator("img")).to_have_js_property("naturalWidth", 40)

    tab.enter("Message", "not for the bot")
    tab.press("No reply")
    tab.shows("Not said to the bot")


def test_a_turn_shows_its_requests_and_tools_and_no_secret(new_tab, scripted):
    tab, bodies = new_tab, []
    tab.page.on("requestfinished", lambda request: bodies.append(request.response()))
    tab.new_chat()
    scripted.call_tool("py_add", a=40)
    scripted.call_tool("py_leak")
    scripted.reply(demos.MARKUP)
    tab.press("Why this answer?", tab.say("what is 40 and 2?"))
    # NoneBot hears every message first.
    steps = tab.page.locator(".steps > li", has_not_text="nb · ")
    expect(steps.locator(".badge")).to_have_text(["Model", "Tool", "Model", "Tool", "Model"])
    expect(steps.nth(1).locator("pre")).to_contain_text(['"a": 40', "sum 42"])
    expect(steps.nth(3)).to_contain_text("********")
    steps.last.locator("summary").click()
    expect(steps.last.locator("pre")).to_contain_text([demos.MARKUP, "what is 40 and 2?"])

    expect(tab.say("/py token")).to_contain_text("it is ********")
    tab.go("tools/py_leak")
    tab.press("Run")
    tab.shows('"token": "********"')
    tab.go("plugins/py")
    expect(tab.field("token")).to_have_attribute("placeholder", "Set. Type to replace it")
    assert len(bodies) > 5
    assert [each.url for each in bodies[:] if demos.SECRET.encode() in each.body()] == []


def test_a_picture_from_another_host_loads_only_when_asked(tab, web_server):
    asked = []

    class Pictures(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append((self.path, self.headers["Referer"]))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(demos.picture())

    url = web_server(Pictures)
    tab.new_chat()
    reply = tab.say(f"/py {url}/1.png")
    own = tab.page.url.partition("#")[0]
    assert [each for each in tab.requested if not each.startswith((own, "data:"))] == []
    tab.press(f"Load from {url.removeprefix('http://')}", reply)
    expect(reply.locator("img")).to_have_js_property("naturalWidth", 40)
    expect(tab.say(f"/py {url}/2.png").locator("img")).to_have_js_property("naturalWidth", 40)
    assert asked == [("/1.png", None), ("/2.png", None)]


def test_a_chat_of_2000_messages_stays_responsive(tab, service):
    chat_id = tab.new_chat()
    service.call("py_push", chat_id=f"user:{chat_id}", count=2000)
    tab.page.reload()
    expect(tab.replies.last).to_contain_text("line 1999")
    expect(tab.replies.last).to_be_in_viewport()
    assert tab.replies.count() == 100

    # Processor time, since the clock would measure how busy the machine is.
    devtools = tab.page.context.new_cdp_session(tab.page)
    devtools.send("Performance.enable", {"timeDomain": "threadTicks"})
    tab.enter("Message", "/py last")
    expect(tab.replies.last).to_contain_text("Hello last")
    metrics = devtools.send("Performance.getMetrics")["metrics"]
    assert 0 < next(each["value"] for each in metrics if each["name"] == "TaskDuration") < 1

    expect(tab.replies.last).to_be_in_viewport()
    tab.press("Show earlier messages")
    expect(tab.replies.first).to_contain_text("line 1802")
    tab.press("Pushed", tab.replies.first)
    tab.shows("It answers no message.")


def test_it_works_by_keyboard_alone(tab):
    keyboard = tab.page.keyboard
    tab.new_chat()
    expect(tab.field("Message")).to_be_focused()
    keyboard.type("/py one")
    # As when Enter picks a word in a Chinese input method.
    tab.field("Message").dispatch_event("keydown", {"key": "Enter", "isComposing": True})
    keyboard.press("Shift+Enter")
    keyboard.type("two")
    keyboard.press("Enter")
    expect(tab.replies).to_contain_text(["Hello one\ntwo"])
    why = tab.replies.get_by_role("button", name="Why this answer?")
    for _ in range(3):
        keyboard.press("Shift+Tab")
    expect(why).to_be_focused()
    keyboard.press("Enter")
    expect(tab.field("How it was handled")).to_be_focused()
    keyboard.press("Escape")
    expect(why).to_be_focused()


def test_it_is_chinese_and_dark_and_fits_on_a_phone(visit, service):
    phone = {"viewport": {"width": 360, "height": 640}, "is_mobile": True, "has_touch": True}
    tab = visit(service.url, locale="zh-TW", color_scheme="dark", **phone).log_in(service)
    expect(tab.page.locator("body")).to_have_css("background-color", "rgb(16, 19, 25)")
    tab.field("返回").tap()
    tab.page.get_by_role("link", name="老王").tap()
    tab.field("消息").fill("/py " + "long" * 40)
    tab.press("发送")
    expect(tab.replies).to_contain_text("Hello longlong")
    sticking_out = """() => [...document.querySelectorAll("body *")].filter((element) =>
        element.getBoundingClientRect().right > 360).map((element) => element.className)"""
    assert tab.page.evaluate(sticking_out) == []
    views = {"tools/py_kinds": "运行", "install": "插件源", "logs": "ready", "plugins/py": "保存"}
    for path, text in views.items():
        tab.go(path)
        tab.shows(text)
        assert tab.page.evaluate(sticking_out) == []
    tab.enter("limit", "11")
    expect(tab.beside("limit")).to_contain_text("不能大于 10")
