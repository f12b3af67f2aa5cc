import json
import shutil
from concurrent.futures import ThreadPoolExecutor

from hmapdev.index.publishing import publish
from tests.index.hosts import signed
from tests.index.test_registries import maibot_entry
from tests.plugins import Service, bundle, requiring
from tests.support import hmapdev


def test_the_management_api_searches_installs_and_upgrades(tmp_path):
    site = tmp_path / "site"
    publish([requiring(tmp_path, "top", base=""), requiring(tmp_path, "base")], site)
    with Service(tmp_path / "home") as service:

        def post(path, **body):
            return service.api.post(path, json=body).json()

        assert "cannot read" in post("/indexes", index=str(tmp_path))["error"]
        assert post("/indexes", index=str(site)) == [str(site)]
        assert [each["name"] for each in service.api.get("/search?q=top").json()] == ["top"]
        assert [each["name"] for each in post("/install", names=["top"])] == ["base", "top"]

        (base, top) = publish([requiring(tmp_path, n, "2.0.0") for n in ("base", "top")], site)
        assert [each["version"] for each in post("/upgrade", dry_run=True)] == ["2.0.0"] * 2
        (site / top.release.file).write_bytes(b"cut")
        failed = post("/upgrade")
        assert "SHA-256" in failed["error"]
        outcomes = {each["name"]: each["status"] for each in failed["results"]}
        assert outcomes == {"top": "failed", "base": "installed"}

        service.api.post("/plugins/base/rollback").raise_for_status()
        assert post("/upgrade")["results"][0] == {
            "name": "base",
            "status": "passed_over",
            "reason": "base was rolled back from 2.0.0",
            "hint": "To upgrade it all the same: hmapdev plugins upgrade base",
        }
        assert post("/upgrade", names=[base.name])[0]["action"] == "upgraded"
        assert post("/install", names=["base==1.0.0"])[0]["action"] == "downgraded"
        assert service.api.get("/plugins/base").json()["pinned"]
        assert service.api.request("DELETE", "/indexes", json={"index": str(site)}).json() == []


def test_the_routes_keep_the_rules_of_the_commands(tmp_path):
    site, gone = tmp_path / "site", tmp_path / "gone"
    hmapdev("keygen", tmp_path / "key")
    top = signed(requiring(tmp_path, "top", base=""), tmp_path / "key")
    publish([top, requiring(tmp_path, "base")], site)
    with Service(tmp_path / "home") as service:
        post = service.api.post
        for index in (shutil.copytree(site, gone), site):
            post("/indexes", json={"index": str(index)}).raise_for_status()
        shutil.rmtree(gone)
        found = service.api.get("/search").json()
        assert str(gone) in found["error"]
        assert [each["name"] for each in found["results"]] == ["base", "top"]
        for address in ("http://[bad", "http://127.0.0.1:99999", "a\0b", "~nobody-at-all/x"):
            assert post("/indexes", json={"index": address}).status_code == 400
            assert post("/plugins", json={"url": address}).status_code == 400

        wanted = {"names": ["top"], "index": str(site)}
        refused = post("/install", json=wanted)
        assert (refused.status_code, refused.json()["action"]) == (409, "accept_signer")
        assert service.api.get("/plugins").json() == []
        assert len(post("/install", json=wanted | {"accept_signer": True}).json()) == 2


def test_a_page_gets_a_registry_as_it_is_and_its_failure_masked(tmp_path):
    (registry := tmp_path / "plugins.json").write_text(json.dumps([maibot_entry(description="Hi")]))
    with Service(tmp_path / "home") as service:
        token = service.secrets["manage_token"]
        page = {"Authorization": f"Bearer {service.api.post('/sessions').json()['session']}"}

        def search(path):
            return service.api.get("/search", params={"index": str(path)}, headers=page).json()

        assert [each["description"] for each in search(registry)] == ["Hi"]
        assert "/********.json" in search(tmp_path / f"{token}.json")["error"]


def test_a_page_is_answered_while_plugins_are_removed(tmp_path):
    names = [f"p{n}" for n in range(6)]
    bundles = [bundle(tmp_path, name, "") for name in names]
    with Service(tmp_path / "home", *bundles) as service, ThreadPoolExecutor(1) as thread:
        removals = [thread.submit(service.api.delete, f"/plugins/{name}") for name in names[::-1]]
        while not removals[-1].done():
            state = service.api.get("/live").raise_for_status().json()["changed"]
            listed = [each["name"] for each in state["plugins"]]
            assert listed == names[: len(listed)]
        assert service.api.get("/live").json()["changed"]["plugins"] == []
