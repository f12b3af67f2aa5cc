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

# A browser's own services get no further than this machine.
BROWSER_OPTIONS = {
    "chromium": {
        "args": ["--disable-gpu", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    },
    # This channel speaks WebDriver BiDi, and so needs no build of Playwright's own.
    "firefox": {"channel": "moz-firefox", "firefox_user_prefs": {"network.dns.disabled": True}},
}


# Not for the session: while Playwright is open, its thread can run no other event loop.
@pytest.fixture(scope="module")
def launch(tmp_path_factory):
    """Starts the machine's own Chromium or Firefox."""
    env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path_factory.mktemp("browser"))}

    def start(name):
        if not (path := shutil.which(name) or shutil.which(f"{name}-esr")):
            pytest.skip(f"needs {name} on PATH")
        kind = getattr(playwright, name)
        return closing(kind.launch(executable_path=path, env=env, **BROWSER_OPTIONS[name]))

    with sync_playwright() as playwright:
        yield start


@pytest.fixture(scope="module")
def browser(launch):
    with launch("chromium") as running:
        yield running


@pytest.fixture(scope="module", params=BROWSER_OPTIONS)
def each_browser(request, launch):
    with launch(request.param) as running:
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
    projects = [*demos.write_projects(root).values(), demos.write_lua_project(root)]
    with Service(home, *projects, "--onebot", "127.0.0.1:0") as running:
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
    shared_tab.page.evaluate("sessionStorage.clear()")
    shared_tab.page.reload()


@pytest.fixture
def new_tab(visit, service):
    return visit(service.url).log_in(service)
