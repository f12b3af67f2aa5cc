import json
import shutil
from contextlib import closing

import pytest
from playwright.sync_api import sync_playwright

from hmapdev.workbench.model import ScriptedModel
from tests.console import demos
from tests.console.driving import Tab
from tests.plugins import Service
from tests.support import write_tree


# Not for the session: while Playwright is open, its thread can run no other event loop.
@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])


@pytest.fixture
def visit(browser):
    """Opens a URL in a new browser profile. The test fails if a script or the policy does."""
    tabs = []

    def open_tab(url, **options):
        context = browser.new_context(**{"locale": "en-US", "reduced_motion": "reduce"} | options)
        context.set_default_timeout(60_000)
        tabs.append(tab := Tab(context.new_page()))
        tab.page.goto(url)
        return tab

    yield open_tab
    for tab in tabs:
        tab.page.context.close()
    assert [fault for tab in tabs for fault in tab.faults] == []


@pytest.fixture(scope="session")
def scripted():
    with closing(ScriptedModel()) as model:
        yield model


@pytest.fixture(scope="session")
def service(tmp_path_factory, scripted):
    """`hmapdev run`, with every demo, a model and a OneBot endpoint."""
    root = tmp_path_factory.mktemp("console")
    registry = {
        "providers": {"local": {"api_base": scripted.url}},
        "models": {"small": {"provider": "local", "model": "small"}},
        "routes": {"default": {"models": ["small"]}},
    }
    config = {"ai": registry, "chat_tools": ["py_*"]}
    home = write_tree(root / "home", {"config.json": json.dumps(config)})
    with Service(home, *demos.write_projects(root).values(), "--onebot", "127.0.0.1:0") as running:
        values = {"values": {"token": demos.SECRET}}
        running.api.put("/plugins/py/config", json=values).raise_for_status()
        yield running


@pytest.fixture
def log_in(visit, service):
    def logged_in(**options):
        tab = visit(service.url, **options)
        tab.page.locator("input").fill(service.secrets["manage_token"])
        tab.page.keyboard.press("Enter")
        tab.page.wait_for_selector(".composer")
        return tab

    return logged_in


@pytest.fixture
def tab(log_in):
    return log_in()
