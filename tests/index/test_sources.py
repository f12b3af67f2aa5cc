"""Installing from folders and git repositories."""

import json
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler

import pytest

from hmapdev.base.errors import HmapError, UsageError
from hmapdev.bundle.source import SOURCE_FILE, Order, Source
from hmapdev.confinement import landlock
from hmapdev.index.repositories import Repository
from hmapdev.workbench.confined_build import build_confined
from tests.build.dependencies.test_declared import library
from tests.build.dependencies.wheels import write_sdist, write_wheel
from tests.bundle.helpers import contents, write_bundle
from tests.index.test_registries import maibot_entry
from tests.kernel_manager import Kernel, handler
from tests.plugins import Service, bundle, project
from tests.support import git, hmapdev, output_of, write_tree

confined = pytest.mark.skipif(not landlock.version(), reason="this system has no Landlock")


def commit(folder, files=None):
    if not (write_tree(folder, files or {}) / ".git").exists():
        git(folder, "init", "--initial-branch=main")
    git(folder, "add", "--all")
    git(folder, "commit", "--allow-empty", "--message=A change")
    git(folder, "update-server-info")
    return output_of("git", "rev-parse", "HEAD", cwd=folder).strip()


def saying(root, word):
    """Commits the plugin `demo`, whose version never changes."""
    code = f"@plugin.tool\ndef word():\n    'A word.'\n    return {word}\n"
    return commit(project(root, "demo", code))


@pytest.fixture
def served(tmp_path, web_server):
    """`tmp_path` over HTTP, and the logins that were sent. What is under `private` needs one."""
    logins = []

    class Handler(SimpleHTTPRequestHandler):
        def do_GET(self):
            logins.extend(filter(None, [login := self.headers["Authorization"]]))
            if login or not self.path.startswith("/private"):
                return super().do_GET()
            self.send_response(401)
            self.send_header("WWW-Authenticate", 'Basic realm="git"')
            return self.end_headers()

        def log_message(self, *_):
            pass

    return web_server(partial(Handler, directory=tmp_path)), logins


def test_a_branch_is_followed_undone_and_remembered(tmp_path):
    first, address = saying(tmp_path, 1), f"git+file://{tmp_path}/demo"
    with Service(tmp_path / "home") as service:
        user = partial(hmapdev, env={"HMAPDEV_HOME": str(service.home)})
        done = user("install", address)
        assert f"unsigned code from file://{tmp_path}/demo" in done.stderr
        assert done.stdout == f"installed demo 1.0.0 ({first[:7]})\n"

        second = saying(tmp_path, 2)
        assert user("plugins", "upgrade").stdout == f"upgraded demo 1.0.0 ({second[:7]})\n"
        commit(project(tmp_path, "demo", "raise SystemExit('broken')"))
        assert "broken" in user("plugins", "upgrade", status=1).stderr
        assert service.call("demo_word") == 2
        assert "was rolled back from" in user("plugins", "upgrade").stderr

        third = saying(tmp_path, 3)
        said = user("plugins", "rollback", "demo", "--with-data").stdout
        assert said == f"rolled demo back from 1.0.0 ({second[:7]}) to 1.0.0 ({first[:7]})\n"
        assert service.call("demo_word") == 1
        user("backup", tmp_path / "backup.tar.gz")
    user = partial(hmapdev, env={"HMAPDEV_HOME": str(tmp_path / "restored")})
    user("restore", tmp_path / "backup.tar.gz")
    assert user("plugins", "upgrade", "--dry-run").stdout == f"demo {first[:7]} -> {third[:7]}\n"

    user("plugins", "remove", "demo")
    saying(tmp_path / "other", 4)
    refused = user("install", f"git+file://{tmp_path}/other/demo", status=1).stderr
    assert f"the data of a plugin demo from file://{tmp_path}/demo" in refused
    git(tmp_path / "demo", "tag", "--annotate", "--message=One", "v1", first)
    assert first[:7] in user("install", f"{address}@v1").stdout
    assert "demo is pinned at v1" in user("plugins", "upgrade").stderr


def test_the_console_installs_from_a_registry_and_checks_the_name(tmp_path, served):
    origin, _ = served
    saying(tmp_path, 1)
    ids = ("demo", "other")
    entries = [maibot_entry(f"{origin}/demo/.git", id=each, name="\ud800") for each in ids]
    (tmp_path / "plugins.json").write_text(json.dumps(entries))
    with Service(tmp_path / "home") as service:
        service.api.post("/indexes", json={"index": f"{origin}/plugins.json"}).raise_for_status()
        assert [each["name"] for each in service.api.get("/search").json()] == list(ids)
        (plan,) = service.api.post("/install", json={"names": ["demo"], "dry_run": True}).json()
        assert f"unsigned code from {origin}/demo" in plan["notice"]
        answer = service.api.post("/install", json={"names": ids}).json()
        assert answer["error"].endswith("holds the plugin demo, not other")
        saying(tmp_path, 2)
        assert service.api.post("/upgrade").json()[0]["action"] == "upgraded"
        assert service.call("demo_word") == 2


def test_a_kernel_is_given_the_bundle_and_the_home_remembers_the_rest(tmp_path, web_server):
    url = web_server(handler((kernel := Kernel()).manage))
    user = partial(hmapdev, env={"HMAPDEV_HOME": str(tmp_path / "home")})
    terms = "--to", url, "--python", f"3.{sys.version_info.minor}"
    saying(tmp_path, 1)
    user("install", f"git+file://{tmp_path}/demo", *terms)
    first, second = kernel.installed["demo"], saying(tmp_path, 2)
    assert second[:7] in user("plugins", "upgrade", *terms).stdout
    assert kernel.installed["demo"] != first


def test_a_login_is_used_once_and_kept_nowhere(tmp_path, served):
    (origin, logins), home = served, tmp_path / "home"
    saying(tmp_path / "private", 1)
    settings = write_tree(tmp_path / "owner", {".gitconfig": "[credential]\nhelper = store\n"})
    address = f"git+{origin.replace('://', '://me:s3cret@')}/private/demo/.git"
    done = hmapdev("install", address, "--home", home, "--json", env={"HOME": str(settings)})
    assert logins
    assert json.loads(done.stdout)[0]["name"] == "demo"
    assert "s3cret" not in done.stdout + done.stderr
    files = [path for top in (home, settings) for path in top.rglob("*") if path.is_file()]
    assert not [path for path in files if b"s3cret" in path.read_bytes()]


def test_a_strangers_address_gets_no_login_and_a_checkout_runs_nothing(
    tmp_path, served, monkeypatch
):
    origin, logins = served
    private = saying(tmp_path / "private", 1)
    inner = commit(tmp_path / "inner", {"word.txt": "inside"})
    ran, owner = tmp_path / "ran", tmp_path / "owner"
    settings = f'[core]\nhooksPath = {owner}\n[filter "x"]\nsmudge = touch {ran}\n'
    files = {".netrc": "machine 127.0.0.1 login me password s3cret", ".gitconfig": settings}
    write_tree(owner, files | {"post-checkout": f"#!/bin/sh\ntouch {ran}"})
    (owner / "post-checkout").chmod(0o755)
    outer = tmp_path / "outer"

    def with_submodule(url, at, folder):
        modules = f'[submodule "s"]\npath = s\nurl = {url}\n'
        commit(outer, {".gitmodules": modules, ".gitattributes": "* filter=x"})
        git(outer, "update-index", "--add", "--cacheinfo", f"160000,{at},s")
        git(outer, "commit", "--message=A submodule")
        git(outer, "update-server-info")
        with monkeypatch.context() as patch:
            patch.setenv("HOME", str(owner))
            repository = Repository.parse(f"git+{origin}/outer/.git")
            repository.check_out(repository.newest().commit[:8], tmp_path / folder)

    with_submodule("../../inner/.git", inner, "a")
    assert (tmp_path / "a/s/word.txt").read_text() == "inside"
    with pytest.raises(HmapError, match="none of your logins"):
        with_submodule("../../private/demo/.git", private, "b")
    for number, url in enumerate([f"file://{tmp_path}/inner", f"ext::touch {ran}", "--help"]):
        with pytest.raises(HmapError, match="no public https address"):
            with_submodule(url, inner, f"c{number}")
    assert not logins
    assert not ran.exists()


@pytest.mark.parametrize(
    "request_",
    [
        "git+ext::sh -c id",
        "git+--upload-pack=id",
        "git+ssh://-oProxyCommand=id/x",
        "git+https://example.org/x@--help",
        "git+https://example.org/x?token=s3cret",
        "git+https://me:s3cret@example.org/x\n",
        "git+https://me:s3cret/x@example.org/x",
    ],
)
def test_what_is_no_git_address(request_):
    with pytest.raises(UsageError) as caught:
        Repository.parse(request_)
    assert "s3cret" not in str(caught.value)


@confined
@pytest.mark.parametrize("way", ["link", "lock", "wheel", "sdk", "git", "pointer"])
def test_a_build_reaches_nothing_of_the_owners(tmp_path, way):
    private = write_tree(tmp_path / "private", {"notes.txt": "s3cret"})
    wheel = write_wheel(private, "diary")
    keys = {
        "wheel": {"dependencies": [f"diary @ {wheel.as_uri()}"]},
        "sdk": {"sdk_path": str(private)},
    }
    folder = project(tmp_path, "demo", "", **keys.get(way, {}))
    commit(folder if way == "git" else tmp_path)
    links = {"link": ("a.txt", private / "notes.txt"), "lock": ("plg.lock", private / "notes.txt")}
    if link := (links | {"git": ("a.txt", ".git/config")}).get(way):
        (folder / link[0]).symlink_to(link[1])
    if way == "pointer":
        pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 9\n"
        (folder / "font.ttf").write_text(pointer)
        commit(folder)
        with pytest.raises(HmapError, match="clone it yourself"):
            build_confined(Order(str(folder), "linux/amd64", "3.11", Source(address="x")), tmp_path)
    said = {"link": "not in the plugin's", "sdk": "not an SDK", "git": "version", "pointer": "LFS"}
    with pytest.raises(HmapError, match=said.get(way, "no access to your other files")):
        build_confined(Order(str(folder), "linux/amd64", "3.11", Source()), tmp_path)


@confined
def test_a_folder_is_built_by_its_owners_ignore_rules_and_left_as_it_is(tmp_path, monkeypatch):
    # Its build code is confined once more, inside the confined build.
    (tmp_path / "wheels").mkdir()
    write_sdist(tmp_path / "wheels", write_wheel(tmp_path, "lib"))
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "wheels"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("XDG_CONFIG_HOME", str(write_tree(tmp_path / "c", {"git/ignore": "b.txt"})))
    files = dict.fromkeys(["a.txt", "b.txt", "c.txt"], "") | {".env": "A=1"}
    folder = project(tmp_path / "仓 库", "demo", "import lib", files, dependencies=["lib"])
    commit(folder.parent, {".gitignore": "a.txt"})
    before = sorted(folder.rglob("*"))
    said = hmapdev("install", folder, "--home", tmp_path / "home").stderr
    assert "can " not in said
    assert "its settings with: hmapdev plugins config demo" in said
    assert [path.name for path in (tmp_path / "home/plugins/demo").glob("*.txt")] == ["c.txt"]
    assert sorted(folder.rglob("*")) == before


@confined
def test_a_folder_in_a_monorepo_is_built_unless_it_is_in_a_workspace(tmp_path):
    folder = project(tmp_path / "all", "demo", "", {"pyproject.toml": '[project]\nname = "demo"'})
    (folder / "empty").mkdir()
    commit(folder.parent, {"pyproject.toml": "[tool.ruff]", ".gitmodules": ""})
    assert "installed demo" in hmapdev("install", folder, "--home", tmp_path / "home").stdout
    write_tree(folder.parent, {"pyproject.toml": '[tool.uv.workspace]\nmembers = ["*"]'})
    with pytest.raises(HmapError, match="no access to your other files"):
        build_confined(Order(str(folder), "linux/amd64", "3.11", Source()), tmp_path)


def test_a_plugin_in_a_subfolder_gets_its_sibling_and_is_followed(tmp_path):
    top, user = tmp_path / "all", partial(hmapdev, env={"HMAPDEV_HOME": str(tmp_path / "home")})
    code = "import other\n@plugin.tool\ndef n():\n    'N.'\n    return other.N\n"
    project(top / "我的 插件", "demo", code, {"requirements.txt": "../../other"})
    library(top / "other", "other")
    (top / "out").symlink_to(project(tmp_path, "private", ""))
    commit(top)
    address = f"git+file://{top}@main#subdirectory="
    for outside in ("out", "../private", "missing"):
        assert "has no folder" in user("install", address + outside, status=1).stderr
    user("install", f"{address}我的 插件/demo/")
    commit(top, {"other/other/__init__.py": "N = 7"})
    assert "upgraded demo" in user("plugins", "upgrade").stdout
    assert user("call", "demo", "demo_n").stdout == "7\n"


def test_a_bundle_cannot_claim_a_source_and_a_trusting_home_builds_nothing(tmp_path):
    files = contents(path := bundle(tmp_path, "demo", ""))
    del files[".hmap/files.json"]
    claim = {"format": 1, "address": "https://example.org/x", "commit": "0" * 40}
    write_bundle(path, files | {SOURCE_FILE: json.dumps(claim).encode()})
    user = partial(hmapdev, env={"HMAPDEV_HOME": str(tmp_path / "home")})
    user("install", path)
    assert "source" not in json.loads(user("plugins", "list", "--json").stdout)[0]

    hmapdev("keygen", tmp_path / "key")
    write_tree(tmp_path / "home", {"trusted/key.pub": (tmp_path / "key.pub").read_bytes()})
    said = user("install", f"git+file://{tmp_path}/missing", tmp_path / "demo", status=1).stderr
    assert said.count("what is built from source is not signed") == 2
