"""The console under `dev`, and who is let in."""

import re
import subprocess
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple

import httpx
import pytest
from playwright.sync_api import expect

from tests.console import demos
from tests.plugins import Service
from tests.support import HMAPDEV, PATIENCE, eventually

LINK = re.compile(r"http://\S+#login=\w+")


class Dev(NamedTuple):
    process: subprocess.Popen
    printed: object
    folders: dict

    def links(self):
        return LINK.findall(self.printed.read_text())

    def new_link(self):
        count = len(self.links())
        self.process.stdin.write(b"web\n")
        return eventually(lambda: self.links()[count:])[0]


@pytest.fixture(scope="module")
def dev(tmp_path_factory):
    root = tmp_path_factory.mktemp("dev")
    folders, printed = demos.write_projects(root), root / "printed"
    command = [HMAPDEV, "dev", *folders.values()]
    with (
        printed.open("ab") as file,
        subprocess.Popen(command, 0, stdin=subprocess.PIPE, stdout=file, stderr=file) as process,
    ):
        try:
            eventually(lambda: "web console on" in printed.read_text())
            yield Dev(process, printed, folders)
        finally:
            process.terminate()


@pytest.mark.parametrize("demo", demos.ALL, ids=lambda demo: demo.name)
def test_a_save_keeps_the_conversation_and_a_broken_one_says_where(visit, dev, demo):
    source = dev.folders[demo] / demo.source
    good = source.read_text()
    tab = visit(dev.new_link())
    tab.page.wait_for_selector(".composer")
    tab.new_chat()
    tab.say(f"{demo.command} one")
    alert = tab.page.get_by_role("alert")
    for mistake in ("def (", "undefined"):
        source.write_text(good + mistake)
        expect(alert).to_contain_text("NameError" if mistake == "undefined" else "syntax")
        expect(alert).to_contain_text(f"{demo.source}:{len(good.splitlines()) + 1}")
    tab.say(f"{demo.command} two")
    source.write_text(good.replace(" quoted", " edited"))
    tab.shows(f"Reloaded {demo.name}")
    expect(alert).to_have_count(0)
    tab.say(f"{demo.command} quote")
    expect(tab.replies).to_contain_text(["Hello one", "Hello two", "edited"])
    tab.go(f"plugins/{demo.name}/logs")
    tab.shows("heard quote")


def test_a_jobs_picture_for_a_real_group_shows_in_a_chat_of_its_own(visit, dev):
    tab = visit(dev.new_link())
    tab.page.get_by_role("link", name="Plugins").click()
    tab.page.get_by_role("link", name="py 1.0.0").click()
    tab.enter("target", "group:123456")
    tab.page.get_by_role("link", name="Chat").click()
    tab.page.get_by_role("link", name="Group 123456").click()
    expect(tab.replies.locator("img")).to_have_js_property("naturalWidth", 40)
    expect(tab.replies).to_contain_text("Pushed")
    expect(tab.field("Message")).to_have_count(0)


def test_a_stop_answers_a_page_that_waits_for_news(tmp_path):
    with Service(tmp_path) as service:
        waiting = HTTPConnection(service.url.removeprefix("http://"), timeout=PATIENCE)
        seen = ""
        while (news := service.api.get("/live", params={"seen": seen}).json())["changed"]:
            seen = news["seen"]
        waiting.request("GET", f"/live?wait=60&seen={seen}", headers=service.api.headers)
        service.api.get("/status")  # A later request, so that one has been read.
    with closing(waiting):
        assert waiting.getresponse().status == 200


def test_the_link_logs_in_once_and_the_session_outlasts_the_runtime(visit, tmp_path):
    with Service(tmp_path, on_terminal=True) as first:
        link = first.address("web console")
        tab = visit(link)
        tab.page.get_by_role("link", name="Plugins").click()
        tab.shows("No plugins yet")
        tab.page.go_back()
        assert tab.page.url == f"{first.url}/"
        tab.shows("Needs attention")
        tab.go("chat")
        tab.say("/help")

        stranger = visit(link)
        stranger.shows("This link has been used")
        stranger.enter("Management token", "猜的")
        stranger.shows("That is not the token.")
        expect(stranger.page.locator("nav")).to_have_count(0)
        tab.field("Message").fill("half written")
    code = link.partition("=")[2].encode()
    assert (tmp_path / "logs/runtime.log").exists()
    assert [
        path for path in tmp_path.rglob("*") if path.is_file() and code in path.read_bytes()
    ] == []

    tab.shows("The runtime has gone away")
    with Service(tmp_path, "--manage", first.url):
        expect(tab.page.get_by_text("The runtime has gone away")).to_have_count(0)
        expect(tab.replies).to_have_count(0)
        expect(tab.field("Message")).to_have_value("half written")
        tab.say("/help")
        (tmp_path / "secrets.json").write_text('{"manage_token": "another"}')
        tab.enter("Management token", "another")
        tab.press("Log out")
        expect(tab.field("Management token")).to_be_visible()
        tab.page.reload()
        expect(tab.field("Management token")).to_be_visible()


def test_without_a_session_nothing_but_the_pages_files_is_given(dev):
    url, _, code = dev.new_link().partition("/#login=")
    with httpx.Client(base_url=url, trust_env=False, timeout=PATIENCE) as client:
        assert "default-src 'none'" in client.get("/").headers["Content-Security-Policy"]
        assert client.get("/console/%2e%2e/logins.py").is_client_error
        assert client.get("/chat/pictures/unknown").status_code == 404
        for token in ("none", code, f"session.9999999999.{'0' * 64}"):
            headers = {"Authorization": f"Bearer {token}"}
            for path in ("/plugins", "/builds", "/chat/messages", "/logs", "/indexes", "/other"):
                assert client.get(path, headers=headers).status_code == 401
        answer = client.post("/sessions", headers={"Authorization": f"Bearer {code}"})
        client.headers["Authorization"] = f"Bearer {answer.json()['session']}"
        assert client.get("/plugins").status_code == 200
        assert client.post("/sessions").status_code == 401


def test_another_site_can_neither_frame_it_nor_use_its_session(visit, dev, web_server):
    class Site(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(f'<iframe src="{url}"></iframe>'.encode())

    tab = visit(dev.new_link())
    tab.page.wait_for_selector(".composer")
    url = tab.page.url
    other = tab.page.context.new_page()
    other.goto(web_server(Site))
    assert other.frames[1].url.startswith("chrome-error:")
    options = {"method": "POST", "mode": "no-cors", "credentials": "include"}
    other.evaluate(
        "(given) => fetch(...given).catch(String)", [f"{url}plugins/xq/disable", options]
    )
    tab.go("plugins/xq")
    tab.page.reload()
    expect(tab.state).to_have_text("Running")
