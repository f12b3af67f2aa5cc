import hashlib
import json
import os
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler

import pytest

from tests.kernel_manager import plugin_manager
from tests.plugins import Service, bundle
from tests.support import hmapdev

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


def test_a_checksum_in_a_url_is_checked(service, web_server, versions):
    path = versions["1.9.0"]
    url = f"{web_server(partial(SimpleHTTPRequestHandler, directory=path.parent))}/{path.name}"
    right = hashlib.sha256(path.read_bytes()).hexdigest()
    for host in ((), ("--to", web_server(plugin_manager(installed := {})))):
        install = partial(hmapdev, "install", "--home", service.home, *host)
        assert f"not {'0' * 64}" in install(f"{url}#sha256={'0' * 64}", status=1).stderr
        assert "not a checksum" in install(f"{url}#sha256=", status=1).stderr
        assert install(f"{url}#sha256={right.upper()}").stdout == "installed n 1.9.0\n"
    assert list(installed) == ["n"]
