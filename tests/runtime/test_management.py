import hashlib
import json
import os
import random
import shutil
import threading
import time
import zipfile
from functools import partial
from http.server import BaseHTTPRequestHandler, SimpleHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from hmapdev.testing import Harness
from tests.plugins import Service, bundle, project
from tests.support import hmapdev, write_tree

NOTES = """
@plugin.tool
async def note(key: str):
    await plugin.settings.set(key, True)
    open(f"note-{key}", "w").close()
    (await plugin.data_dir() / key).touch()
@plugin.tool
async def notes():
    kept = [await plugin.settings.keys(), os.listdir(await plugin.data_dir())]
    kept.append([name[5:] for name in os.listdir() if name.startswith("note-")])
    return {"notes": list(map(sorted, kept)), "version": VERSION, "asset": open("asset").read()}
"""


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    root = tmp_path_factory.mktemp("versions")
    return {
        v: bundle(root / v, "n", f"VERSION = {v!r}{NOTES}", {"asset": v}, version=v)
        for v in ("1.9.0", "1.10.0")
    }


@pytest.fixture
def service(tmp_path):
    with Service(tmp_path / "home") as running:
        yield running


@pytest.fixture
def web_server():
    servers = []

    def start(handler):
        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), handler))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        return f"http://127.0.0.1:{server.server_port}"

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def test_install_upgrade_and_remove(service, versions, web_server):
    old, new = versions.values()
    first = service.install(old).json()
    assert (first["status"], first["checksum"]) == (
        "installed",
        hashlib.sha256(old.read_bytes()).hexdigest(),
    )
    service.call("n_note", key="a")
    again = service.install(new)
    assert (again.status_code, again.json()["error"]) == (409, "plugin already exists")
    upgraded = service.api.post("/plugins", json={"path": str(new), "overwrite": True}).json()
    assert (upgraded["action"], upgraded["previous_version"]) == ("upgraded", "1.9.0")
    assert service.call("n_notes") == {"notes": [["a"]] * 3, "version": "1.10.0", "asset": "1.10.0"}
    url = f"{web_server(partial(SimpleHTTPRequestHandler, directory=old.parent))}/{old.name}"
    fetched = service.api.post("/plugins", json={"url": url, "overwrite": True}).json()
    assert (fetched["action"], fetched["source"]) == ("downgraded", "url")
    assert service.api.post("/plugins", json={"url": f"{url}x"}).status_code == 502
    assert "plugin.bin" in service.api.get("/plugins/n").json()["files"]
    for purge, kept in (("false", ["a"]), ("true", [])):
        assert (
            service.api.delete("/plugins/n", params={"purge": purge}).json()["status"] == "removed"
        )
        assert service.api.get("/plugins").json() == []
        service.install(old)
        assert service.call("n_notes")["notes"] == [kept] * 3


def test_failures_have_real_status_codes(service, tmp_path):
    foreign = tmp_path / "foreign.hmap"
    with zipfile.ZipFile(foreign, "w") as archive:
        manifest = {"name": "f", "version": "1", "entry": "plugin.bin", "platforms": ["freebsd"]}
        archive.writestr("plugin.json", json.dumps(manifest))
        archive.writestr("plugin.bin.freebsd.amd64", "")
    responses = [
        (400, service.api.post("/plugins", content=b"not a zip")),
        (400, service.install(foreign)),
        (400, service.api.post("/plugins", json={})),
        (400, service.api.post("/tools/plugin_list", content=b"{")),
        (404, service.api.get("/plugins/nothing")),
        (404, service.api.delete("/plugins/..%2Fdata")),
        (404, service.api.post("/tools/nothing")),
        (405, service.api.put("/plugins")),
        (422, service.install(bundle(tmp_path, "broken", "1 / 0"))),
    ]
    assert [(r.status_code, "error" in r.json()) for _, r in responses] == [
        (s, True) for s, _ in responses
    ]
    assert os.listdir(service.home / "plugins") == ["broken"]


def test_a_token_is_needed_by_default(service):
    assert (service.home / "secrets.json").stat().st_mode & 0o777 == 0o600
    assert service.secrets["manage_token"] not in service.log
    for value in ("", "Bearer", "Bearer wrong"):
        assert service.api.get("/plugins", headers={"Authorization": value}).status_code == 401


def test_without_a_token_web_pages_are_still_refused(tmp_path):
    with Service(tmp_path, "--no-auth") as service:
        assert service.api.get("/plugins").status_code == 200
        for headers in (
            {"Origin": "null"},
            {"Host": "evil.example"},
            {"Sec-Fetch-Site": "cross-site"},
        ):
            assert service.api.get("/plugins", headers=headers).status_code == 403
    refused = hmapdev("run", "--home", tmp_path, "--no-auth", "--manage", "0.0.0.0:0", status=2)
    assert "anyone" in refused.stderr


def test_trust_admits_only_signed_bundles(tmp_path, versions):
    signed = shutil.copy(versions["1.9.0"], tmp_path)
    hmapdev("keygen", tmp_path / "key")
    hmapdev("sign", signed, "--key", tmp_path / "key")
    with Service(tmp_path / "home", "--trust", tmp_path / "key.pub") as service:
        assert service.install(versions["1.9.0"]).status_code == 400
        assert service.install(signed).status_code == 200


def test_an_upgrade_keeps_local_files_and_loses_no_edit(tmp_path):
    def release(number, **files):
        return project(
            tmp_path / number,
            "p",
            "",
            {f"{k}.txt": v for k, v in files.items()} | {"lib.py": f"V = {number}"},
        )

    with Harness(release("1", same="1", moved="1", both="1", dropped="1")) as plugin:
        folder = plugin.runtime.home.plugins / "p"
        edits = {"same.txt": "mine", "both.txt": "mine", "lib.py": "mine", "deep/made.db": "mine"}
        write_tree(folder, edits | {"__pycache__/lib.pyc": ""})
        plugin.install(release("2", same="1", moved="2", both="2"))
        files = [
            p
            for p in folder.rglob("*")
            if p.is_file() and ".hmap" not in p.parts and p.stem != "plugin"
        ]
        assert {str(path.relative_to(folder)): path.read_text() for path in files} == edits | {
            "moved.txt": "2",
            "both.txt.new": "2",
            "lib.py": "V = 2",
            "lib.py.old": "mine",
        }


def test_fifty_kills_during_upgrades_leave_one_version_whole(tmp_path, versions):
    chance, acknowledged, home = random.Random(2), [], tmp_path / "home"
    with Service(home, versions["1.9.0"]) as service:
        start = time.monotonic()
        service.install(versions["1.10.0"], overwrite="true").raise_for_status()
        duration = time.monotonic() - start
    for attempt in range(51):
        with Service(home) as service:
            state = service.call("n_notes")
            assert (
                state["asset"]
                == state["version"]
                == service.api.get("/plugins/n").json()["version"]
            )
            assert state["notes"] == [acknowledged] * 3
            acknowledged.append(f"{attempt:02}")
            service.call("n_note", key=acknowledged[-1])
            other = next(path for v, path in versions.items() if v != state["version"])
            killer = threading.Timer(chance.random() * duration, service.kill)
            killer.start()
            try:
                service.install(other, overwrite="true")
            except httpx.TransportError:
                continue
            finally:
                killer.join()


def test_a_kill_between_the_two_renames_restores_the_old_version(tmp_path, versions):
    Harness(versions["1.9.0"], home=tmp_path).close()
    (tmp_path / "plugins/n").rename(tmp_path / ".work/previous/n")
    with Service(tmp_path) as service:
        assert service.call("n_notes")["version"] == "1.9.0"


def test_the_client_finds_the_runtime_through_its_home(service, versions):
    def client(*args, **options):
        return hmapdev(*args, "--home", service.home, **options)

    assert client("install", versions["1.9.0"]).stdout == "installed n 1.9.0\n"
    assert client("install", versions["1.10.0"]).stdout == "upgraded n 1.10.0\n"
    assert client("plugins", "list").stdout.split()[4:7] == ["n", "1.10.0", "running"]
    assert "tools: n_note, n_notes" in client("plugins", "status", "n").stdout
    assert client("plugins", "reload").stdout == "reloaded 0 plugins, 1 unchanged\n"
    assert json.loads(client("plugins", "restart", "n", "--json").stdout)["status"] == "restarted"
    assert "HMAPDEV_TOKEN" in client("plugins", "list", env={"HMAPDEV_TOKEN": "x"}, status=1).stderr
    client("plugins", "remove", "n")
    assert "no plugin 'n'" in client("plugins", "remove", "n", status=1).stderr


def test_the_client_understands_a_real_kernel(web_server, versions, tmp_path):
    class PluginManager(BaseHTTPRequestHandler):
        def answer(self, status, body):
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body.encode())

        def do_GET(self):
            self.answer(
                *((200, "null") if self.path == "/plugins" else (404, "404 page not found"))
            )

        def do_POST(self):
            source = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            good = {
                "status": "installed",
                "name": "n",
                "version": "1.9.0",
                "action": "reload_required",
            }
            bad = {"error": "invalid package", "details": "no plugin.json"}
            self.answer(200, json.dumps(good if zipfile.is_zipfile(source["path"]) else bad))

    kernel = ("--to", web_server(PluginManager), "--home", tmp_path)
    assert "plgreload" in hmapdev("install", versions["1.9.0"], *kernel).stderr
    assert "no plugin.json" in hmapdev("install", __file__, *kernel, status=1).stderr
    assert "no reload route" in hmapdev("plugins", "reload", *kernel, status=1).stderr
    assert "--purge" in hmapdev("plugins", "remove", "n", *kernel, status=1).stderr
    assert hmapdev("plugins", "status", "--json", *kernel).stdout == "[]\n"
