"""An owner's commands, routes and console views, at the usual size and at ten times that.

`sized.USUAL` has the sizes. A figure is the median of 3 runs, or of fewer if they take
half a second together. A stall is the longest wait of a trivial request, which is sent every 5 ms
during the runs. The console stays open while routes are timed.
"""

import itertools
import json
import os
import shutil
import statistics
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from http.client import HTTPConnection
from http.server import SimpleHTTPRequestHandler
from unittest.mock import patch

from playwright.sync_api import sync_playwright

from tests.benchmarks import sized
from tests.benchmarks.measure import compared, duration, timed
from tests.build.dependencies.wheels import write_wheel
from tests.console.conftest import BROWSER_OPTIONS
from tests.console.driving import opened
from tests.families.maibot import helpers as maibot
from tests.index.test_registries import dated_index
from tests.index.test_sources import commit
from tests.loopback import serving
from tests.plugins import Service, project
from tests.support import HMAPDEV, eventually, hmapdev

# A line is `command`, or `(command, what is done before each run of it)`.
ANY_HOME = [
    "plugins grant p1 moderate",
    "plugins revoke p1 moderate",
    "plugins config p1 option1=2 --type int",
    "usage --days 30 --by user",
    "backup backup.tar.gz",
    "plugins rollback p0 --with-data",
]
RUNNING_HOME = [
    "plugins logs --search absent",
    "plugins logs --level warning",
    "say p1 /p1_0 --nickname Ann --group 1 --at 2",
    "install ./folder",
    ("install git+file://{root}/cloned", "plugins remove cloned"),
    "search 天气",
    ("install test.demo", "plugins remove test_demo"),
    ("install nonebot-plugin-demo", "plugins remove nonebot-plugin-demo"),
]
STOPPED_HOME = [
    "plugins list",
    "plugins status",
    "plugins disable p1",
    "plugins enable p1",
    "plugins restart p1",
    "plugins reload",
    "plugins upgrade --dry-run",
    ("install ../1.0.0/extra.hmap", "plugins remove extra"),
    ("plugins remove extra", "install ../1.0.0/extra.hmap"),
]
NO_HOME = [
    "restore backup.tar.gz --home new",
    "init new --template chat",
    "init new --template nonebot",
    "build large --large --outdir new",
    ("publish --yank plugin1==1.9.0 --to site", "publish --unyank plugin1==1.9.0 --to site"),
]
ROUTES = [
    ("GET /live", None),
    ("GET /usage?days=30", None),
    ("GET /traffic?days=30", None),
    ("GET /groups", None),
    ("GET /access", None),
    ("PATCH /access", {"private": "friends"}),
    ("POST /access/block", {"users": [5], "blocked": True}),
    ("POST /access/switch", {"group": sized.FIRST_GROUP, "plugin": "p1", "on": False}),
    ("PATCH /limits", {"user_per_minute": 20}),
    ("POST /plugins/p1/grants", {"add": ["moderate"]}),
    ("GET /sources", None),
    ("GET /logs?text=absent", None),
    ("GET /search", None),
    ("POST /tools/p1_run/guarded", {"source": "asyncio.sleep(0)"}),
]
SAID = ["/help", "/help p1", "/block 6", "/plugin off p2", "/reset", "/p0_0"]
SDK = [
    "plugin.store.get('user:7')",
    "plugin.store.set('user:7', 1)",
    "plugin.store.update('user:7', abs)",
    "plugin.store.items()",
    "plugin.at(timedelta(days=9), job, user=0)",
    "plugin.timers.pending()",
]
# Each view's address, and all that must show.
VIEWS = {
    "overview": [".chart", ".recent .log-line"],
    "rules/groups": [".grid td input"],
    "rules/users": [".blocked button"],
    "rules/limits": [".rules .field"],
    "logs": [".log-line"],
    "plugins/p1/grants": [".grant"],
    "plugins/p1/settings": [".field"],
    "tools": [".field"],
    "install": [".offers .row"],
    "chat/list": [".composer"],
}
_PAINTED = """async (selectors) => {
    const frame = () => new Promise(requestAnimationFrame);
    const patience = AbortSignal.timeout(30_000);
    while (!selectors.every((each) => document.querySelector(each))) {
        patience.throwIfAborted();
        await frame();
    }
    await frame();
    await frame();
}"""
_NONEBOT_PLUGIN = "from nonebot import on_command\non_command('demo')\n"


def rows(scratch):
    sized.release(scratch, "extra").rename(scratch / "1.0.0/extra.hmap")
    commit(maibot.folder(scratch / "served"))
    code = {"nonebot_plugin_demo/__init__.py": _NONEBOT_PLUGIN}
    write_wheel(scratch / "wheels", "nonebot_plugin_demo", files=code)
    with (
        serving(partial(_Quiet, directory=scratch / "served")) as files,
        serving(dated_index(scratch / "wheels", {})) as packages,
        patch.dict(os.environ, UV_INDEX=packages.origin),
    ):
        usual, tenfold = (dict(measure(scratch, scale, files.origin)) for scale in (1, 10))
    for work, (small, _) in usual.items():
        large, stall = tenfold[work]
        row = compared(f"Tenfold: {work}", large, "usual", small)
        yield row._replace(ours=f"{row.ours}, stall {duration(stall)}") if stall else row


def measure(scratch, scale, origin):
    """Yields `(work, (seconds, stall))`."""
    size, root = {name: count * scale for name, count in sized.USUAL.items()}, scratch / str(scale)
    user = partial(_type, root)
    sized.write_rules(root / "home", size)
    project(root, "folder", "")
    commit(project(root, "cloned", ""))
    project(root, "large", "", sized.assets(size))
    sized.write_index(root / "site", size)
    bundles = [sized.release(root, f"p{n}") for n in range(size["plugins"])]
    with Service(root / "home", *bundles) as service:
        sized.fill(service, size)
        service.install(sized.release(root, "p0", "2.0.0"), overwrite=True).raise_for_status()
        folder = scratch / f"served/{scale}"
        for name in sized.write_registries(folder, size, f"{origin}/test.demo/.git"):
            user(f"index add {origin}/{scale}/{name}")
        os.sync()
        with console(service) as page:
            for work, trial in itertools.chain(requests(service), views(page)):
                yield work, with_stall(service, trial)
        yield "`mcp`, until it has listed the tools", with_stall(service, timed(lambda: mcp(root)))
        for work, trial in commands(user, [*ANY_HOME, *RUNNING_HOME]):
            yield work, with_stall(service, trial)
            _settle(service)
    for work, trial in commands(user, [*ANY_HOME, *STOPPED_HOME]):
        yield f"{work}, stopped", (median(trial), None)
    with patch.dict(os.environ, HMAPDEV_CACHE_DIR=str(root / "cache")):
        for work, trial in commands(user, NO_HOME):
            yield work, (median(partial(_afresh, root, trial)), None)


def _afresh(root, trial):
    for folder in ("new", "cache", "large/build"):
        shutil.rmtree(root / folder, ignore_errors=True)
    return trial()


def _settle(service):
    """No trial pays for the deleting of a backup's copy."""
    work = service.home / ".work"
    eventually(lambda: not [*work.glob("backup"), *work.glob("scratch/*/backup")])


def _type(root, line, status=0):
    words = line.format(root=root).split()
    hmapdev(*words, cwd=root, env={"HMAPDEV_HOME": str(root / "home")}, status=status)


def commands(user, lines):
    for line in lines:
        command, before = line if isinstance(line, tuple) else (line, None)
        trial = timed(partial(user, command), before and partial(user, before, status=None))
        yield f"`{command.format(root='/PATH')}`", trial


def requests(service):
    def ask(line, body):
        service.api.request(*line.split(), json=body).raise_for_status()

    for line, body in ROUTES:
        yield f"`{line}`", timed(partial(ask, line, body))
    token = {"token": service.secrets["manage_token"]}
    yield "`POST /backups`", timed(partial(ask, "POST /backups", token))
    _settle(service)
    for text in SAID:
        said = {"message": text, "group": 1, "admin": True}
        work = "`chat.history`, in a command" if text == "/p0_0" else f"`{text}`"
        yield work, timed(partial(ask, "POST /chat/messages", said))
    for source in SDK:
        yield f"`{source.partition('(')[0]}`", timed(partial(service.call, "p0_run", source=source))


@contextmanager
def console(service):
    options = {"executable_path": shutil.which("chromium"), **BROWSER_OPTIONS["chromium"]}
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(**options)) as browser,
        opened(browser, service.url) as tab,
    ):
        yield tab.log_in(service).page


def views(page):
    """Each is opened from another view, and timed until it is painted."""

    def show(path):
        page.evaluate("(path) => { location.hash = `#/${path}` }", path)
        page.evaluate(_PAINTED, VIEWS[path])

    def load():
        page.reload(wait_until="commit")
        page.evaluate(_PAINTED, VIEWS["overview"])

    yield "Console: loading the page", timed(load, partial(show, "overview"))
    for path in VIEWS:
        other = "rules/limits" if path == "chat/list" else "chat/list"
        yield f"Console: `{path}`", timed(partial(show, path), partial(show, other))


def mcp(root):
    about = {"protocolVersion": "2025-06-18", "capabilities": {}}
    about["clientInfo"] = {"name": "benchmark", "version": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([HMAPDEV, "mcp", "--home", root / "home"], **pipes) as server:
        for number, (method, params) in enumerate({"initialize": about, "tools/list": {}}.items()):
            call = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
            print(json.dumps(call), file=server.stdin, flush=True)
            answer = json.loads(server.stdout.readline())
        assert answer["result"]["tools"]


def median(trial):
    times = [trial()]
    while len(times) < 3 and sum(times) < 0.5:
        times.append(trial())
    return statistics.median(times)


def with_stall(service, trial):
    def probe():
        waits = []
        with closing(HTTPConnection(service.url.removeprefix("http://"))) as connection:
            while not (waits and is_over.wait(0.005)):
                began = time.perf_counter()
                connection.request("GET", "/limits", headers=service.api.headers)
                connection.getresponse().read()
                waits.append(time.perf_counter() - began)
        return max(waits)

    is_over = threading.Event()
    with ThreadPoolExecutor() as threads:
        stall = threads.submit(probe)
        try:
            seconds = median(trial)
        finally:
            is_over.set()
    return seconds, stall.result()


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass
