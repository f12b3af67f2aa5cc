"""The pages on projects, bundles and publishing, each followed as its reader would."""

import hashlib
import json
import re
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler

import pytest

from hmapdev.testing import Harness
from tests.build.dependencies.conftest import wheels  # noqa: F401
from tests.build.dependencies.wheels import NATIVE, source_of, write_wheel
from tests.build.standalone.conftest import channel  # noqa: F401
from tests.bundle.helpers import contents
from tests.docs.reader import Reader, blocks
from tests.families.go.fixtures import go_store  # noqa: F401
from tests.kernel_manager import API_KEY, Kernel, handler
from tests.sdk.helpers import go_sdk, tarball
from tests.support import hmapdev, write_tree

BYTES = r"\d+ B\b"
SWAPPING = """local function order(args)
  local a, b = args.a, args.b
  if a > b then a, b = b, a end
  return { low = a, high = b }
end

sdk.register_tool("sorter_order", { description = "Order two numbers." }, order)
"""


@pytest.fixture
def go(request):
    return request.getfixturevalue("go_store")


@pytest.fixture
def packages(request):
    return request.getfixturevalue("wheels")


@pytest.fixture
def greeter(tmp_path):
    hmapdev("init", "greeter", cwd=tmp_path)
    return tmp_path / "greeter"


def page(name):
    return f"reference/authors/{name}.md"


def add_keys(project, *fragments):
    """Put a page's JSON blocks into `plg.json`."""
    path = project / "plg.json"
    keys = json.loads("{" + ",".join(fragments) + "}")
    path.write_text(json.dumps(json.loads(path.read_text()) | keys))


def build(project, *options):
    (bundle,) = json.loads(hmapdev("build", project, "--json", *options).stdout)["bundles"]
    return bundle


def test_upstream_s_go_and_lua_projects_are_moved(tmp_path, go):
    hmapdev("init", "greeter", "--go", cwd=tmp_path, env=go)
    sorter = {"name": "sorter", "version": "1", "entry": "main.lua", "sdk": "1.2.0"}
    upstream_s = {
        "greeter/plugin.json": '{"name": "greeter", "entry": "plugin.bin"}',
        "greeter/z_proc_gen.go": "left over",
        "sorter/plg.json": json.dumps(sorter | {"targets": "lua"}),
        "sorter/main.lua": SWAPPING,
        "sorter/sdk.lua": "error('the mock')",
    }
    write_tree(tmp_path, upstream_s)
    Reader(tmp_path / "greeter", env=go, varying=BYTES).follow("guides/authors/switching.md")


def test_projects(tmp_path, web_server):
    Reader(tmp_path).follow(page("projects"))

    rawfiles, overruled = blocks(page("projects"), "json")
    node = tarball({"bin/node": "node"}, "node-v22/")
    files = dict.fromkeys(["config/defaults.json", "dist/web/app.js", "dist/web/maps/app.map"], "1")
    files |= {"plugin.py": "import helper", "templates/new.py": "def {{ name }}"}
    project = write_tree(tmp_path / "greeter", files)
    site = write_tree(tmp_path / "site", {"node.tar.gz": node})
    origin = web_server(partial(SimpleHTTPRequestHandler, directory=site))
    problems = json.loads(hmapdev("check", project, "--json", status=1).stdout)["problems"]
    assert {"import-missing", "syntax"} <= {problem["code"] for problem in problems}

    rawfiles = rawfiles.replace("https://example.org", origin)
    add_keys(project, rawfiles.replace("…", hashlib.sha256(node).hexdigest()), overruled)
    shipped = {name for name in contents(build(project)["path"]) if name.startswith("rawfile/")}
    assert shipped == {"rawfile/defaults.json", "rawfile/web/app.js", "rawfile/node/bin/node"}


def test_dependencies(tmp_path, greeter, packages):
    write_wheel(packages, "idna", "3.20", headers=["Requires-Dist: scipy", "Requires-Dist: fast"])
    write_wheel(packages, "scipy")
    for python in ("cp311", "cp312"):
        for platform in NATIVE.values():
            write_wheel(packages, "fast", tag=f"{python}-{python}-{platform}")
    write_tree(tmp_path / "common", source_of(write_wheel(tmp_path, "common")))
    add_keys(greeter, *blocks(page("dependencies"), "json"))
    (greeter / "requirements.txt").write_text("fast\n")
    hmapdev("update", cwd=greeter)

    Reader(greeter).follow(page("dependencies"))
    bundle = build(greeter, "--target", "linux/amd64")
    assert bundle["needs"].startswith("Python 3.11 or 3.12")
    found = re.findall(r"\.hmap/lib[^/]*/(\w+)/__init__", " ".join(contents(bundle["path"])))
    assert set(found) == {"common", "fast", "idna"}


def test_the_cut_off_date(tmp_path, greeter, packages, web_server, monkeypatch):
    class Index(BaseHTTPRequestHandler):
        """Each package has a release from the start of 2025, and one from 2026."""

        def do_GET(self):
            name = self.path.strip("/")
            files = [
                {"filename": path.name, "url": path.as_uri(), "hashes": {}, "upload-time": time}
                for time in ("2025-01-01T00:00:00Z", "2026-01-01T00:00:00Z")
                for path in [write_wheel(tmp_path / "index", name, time[:4])]
            ]
            self.send_response(200)
            self.send_header("Content-Type", "application/vnd.pypi.simple.v1+json")
            self.end_headers()
            self.wfile.write(json.dumps({"files": files}).encode())

    monkeypatch.delenv("PIP_NO_INDEX")
    monkeypatch.setenv("PIP_INDEX_URL", web_server(Index))
    write_tree(greeter, {"pyproject.toml": blocks(page("dependencies"), "toml")[0]})
    assert hmapdev("add", "idna", "six", cwd=greeter).stdout == "+ idna 2026\n+ six 2025\n"


def test_bundles_and_indexes(tmp_path, greeter):
    build(greeter)
    reader = Reader(greeter, instead={"/home/me": tmp_path, "~": tmp_path})
    reader.follow(page("bundles"))
    reader.follow(page("indexes"))


def test_the_format_of_an_index(tmp_path, greeter):
    hmapdev("publish", build(greeter)["path"], "--to", tmp_path / "index")
    written = json.loads((tmp_path / "index/index.json").read_text())
    (release,) = written["plugins"]["greeter"]["releases"]
    shown = blocks("internals/formats.md", "json")[0].replace("119507", str(release["size"]))
    shown = shown.replace("_…", f"_{release['sha256'][:12]}").replace("…", release["sha256"])
    assert json.loads(shown) == written


def test_ci(tmp_path, greeter):
    Reader(greeter, instead={"/home/me": tmp_path}).follow(page("ci"))


@pytest.mark.usefixtures("channel")
def test_standalone(greeter):
    add_keys(greeter, '"python": "3.12"')
    Reader(greeter, varying=r"(glibc|macOS) [\d.]+").follow(page("standalone"))


def test_the_sdk_store(tmp_path, web_server):
    write_tree(tmp_path, {"sdk/-/archive/v1.2.0/sdk-v1.2.0.tar.gz": tarball(go_sdk())})
    origin = web_server(partial(SimpleHTTPRequestHandler, directory=tmp_path))
    env = {"HMAPDEV_SDK_REMOTE": f"{origin}/sdk.git", "HOMEAGENT_SDK_DIR": f"{tmp_path}/store"}
    Reader(tmp_path, env=env).follow(page("sdk-store"))


def test_go(tmp_path, go):
    Reader(tmp_path, env=go).follow(page("go"))
    (factory,) = blocks(page("go"), "go")
    assert factory.strip() in (tmp_path / "greeter/plugin.go").read_text()


def test_lua_and_a_kernel(tmp_path, web_server):
    Reader(tmp_path).follow(page("lua"))
    (settings,) = blocks(page("lua"), "lua")
    tool = "sdk.register_tool('next', {}, function() return limit + 1 end)"
    code = f"return {{ start = function(sdk)\n{settings}{tool} end }}"
    project = write_tree(tmp_path / "greeter", {"main.lua": code})
    with Harness(project) as plugin:
        assert plugin.call("next") == 21

    build(project)
    kernel = Kernel()
    instead = {"http://HOST:8080": web_server(handler(kernel.webui))}
    Reader(project, instead=instead, env={"HMAPDEV_TOKEN": API_KEY}).follow(page("kernels"))
    assert kernel.loaded == {"greeter"}
