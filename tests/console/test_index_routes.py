from hmapdev.index.publishing import publish
from tests.plugins import Service, requiring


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
        assert "SHA-256" in post("/upgrade")["error"]
        assert service.api.get("/plugins/base").json()["version"] == "1.0.0"
        assert post("/upgrade", names=[base.name])[0]["action"] == "upgraded"
        assert service.api.request("DELETE", "/indexes", json={"index": str(site)}).json() == []
