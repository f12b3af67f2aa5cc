import json
import os
import shutil
from contextlib import ExitStack, closing

import pytest
from playwright.sync_api import sync_playwright

from hmapdev.workbench.model import ScriptedModel
from tests.console import demos
from tests.console.driving import opened
from tests.plugins import Service
from tests.support import write_tree

_FLAGS = [
    "--disable-gpu",
    # The browser's own services get no further than this machine.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


# Not for the session: while Playwright is open, its thread can run no other event loop.
@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path_factory.mktemp("browser"))}
    with sync_playwright() as playwright:
        running = playwright.chromium.launch(executable_path=chromium, args=_FLAGS, env=env)
        with closing(running):
            yield running


@pytest.fixture
def visit(browser):
    """Opens a URL in a new browser profile."""
    with ExitStack() as stack:
        yield lambda url, **options: stack.enter_context(opened(browser, url, **options))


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


@pytest.fixture(scope="module")
def shared_tab(browser, service):
    with opened(browser, service.url) as tab:
        yield tab.log_in(service)


@pytest.fixture
def tab(shared_tab):
    """For a test that leaves the browser's own users and groups as it found them."""
    yield shared_tab
    shared_tab.page.keyboard.press("Escape")
    shared_tab.go("tools")


@pytest.fixture
def new_tab(visit, service):
    return visit(service.url).log_in(service)
