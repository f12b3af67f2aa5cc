import hashlib
import io
import json
import tarfile
from functools import partial
from http.server import SimpleHTTPRequestHandler

import pytest

from hmapdev.families.local import snapshot
from tests.build.projects import build, build_one, make_project, problems
from tests.build.test_audit import found
from tests.bundle.helpers import contents, modes, write_zip
from tests.support import write_tree


def raw(bundle):
    files = contents(bundle).items()
    return {name[len("rawfile/") :]: data for name, data in files if name.startswith("rawfile/")}


@pytest.fixture
def publish(tmp_path, monkeypatch, web_server):
    """Serve a file on loopback, and give the keys that declare it."""
    monkeypatch.setenv("HMAPDEV_CACHE_DIR", str(tmp_path / "cache"))
    site = tmp_path / "site"
    origin = web_server(partial(SimpleHTTPRequestHandler, directory=site))

    def publish(file, data, **keys):
        write_tree(site, {file: data})
        url = f"{origin}/{file}"
        return {"name": "tool", "url": url, "sha256": hashlib.sha256(data).hexdigest()} | keys

    return publish


def tar(links):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, mode in {"./package/lib/run.js": 0o755, "package/test.key": 0o644}.items():
            info = tarfile.TarInfo(name)
            info.size, info.mode = 2, mode
            archive.addfile(info, io.BytesIO(b"hi"))
        for name, target in links.items():
            info = tarfile.TarInfo(name)
            info.type, info.linkname = tarfile.SYMTYPE, target
            archive.addfile(info)
    return buffer.getvalue()


def test_local_sources_land_under_their_last_name_whatever_is_ignored(tmp_path):
    files = {
        "config/a.json": "{}",
        "dist/web/tests/i.html": "i",
        "dist/web/tmp/x": "",
        "dist/b": "",
    }
    files |= {"dist/web/.gitkeep": "", "dist/web/.env": "", "rawfile/a.json": "{}"}
    declared = [
        "config/a.json",
        {"from": "./dist/web/", "exclude": ["tmp"]},
        {"from": "absent", "optional": True},
    ]
    make_project(tmp_path, files | {".gitignore": "*.html"}, rawfiles=declared, outdir="out")
    assert set(problems(tmp_path)) == {"secret-skipped", "rawfile-skipped"}
    assert raw(build_one(tmp_path)) == {"a.json": b"{}", "web/tests/i.html": b"i"}
    write_tree(tmp_path, {"rawfile/a.json": "other"})
    assert "two different files would be rawfile/a.json" in problems(tmp_path)["rawfile"]


SOUND = {"name": "a", "url": "http://127.0.0.1:0/a", "sha256": "0" * 64, "os": "plan9"}


@pytest.mark.parametrize(
    ("item", "why"),
    [
        ("absent", "does not exist"),
        ("a/../../up", "inside the project"),
        ("/absolute", "inside the project"),
        ({}, 'either "from" or "url"'),
        (SOUND | {"from": "a"}, 'either "from" or "url"'),
        ({"from": "plugin.py", "os": "linux"}, '"os" goes only with "url"'),
        (SOUND | {"sha256": None}, "sha256: is missing"),
        (SOUND | {"name": "../a"}, "name: "),
        (SOUND | {"name": "rawfile/a"}, "name: "),
        (SOUND | {"optional": True}, "cannot be optional"),
        (SOUND | {"strip_prefix": "a"}, "only for an archive"),
    ],
)
def test_a_wrong_item_is_named(tmp_path, item, why):
    (said,) = problems(make_project(tmp_path, rawfiles=[item])).values()
    assert said.startswith("plg.json: rawfiles[0]")
    assert why in said


def test_an_archive_is_unpacked_with_its_modes_and_links(tmp_path, publish):
    item = publish("t.tgz", tar({"package/bin/run": "../lib/run.js"}), strip_prefix="package/")
    link = write_zip(tmp_path / "l.zip", {"a": "../../outside"}, mode=0o120777).read_bytes()
    bundle = build_one(make_project(tmp_path / "p", rawfiles=[item]))
    assert raw(bundle) == dict.fromkeys(["tool/lib/run.js", "tool/bin/run", "tool/test.key"], b"hi")
    assert modes(bundle)["rawfile/tool/bin/run"] == 0o755
    assert found(bundle) == set()
    for wrong, why in [
        (item | {"strip_prefix": "package/lib"}, "not under its"),
        (publish("loop.tgz", tar({"a": "b", "b": "a"})), "does not lead to"),
        (publish("l.zip", link), "does not lead to"),
    ]:
        assert why in problems(make_project(tmp_path / "p", rawfiles=[wrong]))["rawfile"]


def test_each_target_gets_its_own_download_and_no_other_is_fetched(tmp_path, publish):
    items = [publish(system, system.encode(), os=system) for system in ("linux", "darwin")]
    root = make_project(tmp_path / "p", rawfiles=[*items, SOUND])
    for target, bundle in build(root, "linux/arm64", "darwin/arm64").items():
        assert raw(bundle) == {"tool": target.partition("/")[0].encode()}
        assert modes(bundle)["rawfile/tool"] == 0o755
        assert json.loads(contents(bundle)[".hmap/files.json"])["targets"] == [target]
    assert "--no-bundle" in problems(root, bundle=True)["rawfile"]


def test_only_the_declared_bytes_ship_from_the_network_or_the_cache(tmp_path, publish):
    item = publish("a", b"right")
    root = make_project(tmp_path / "p", rawfiles=[item])
    assert "--offline" in problems(root, offline=True)["rawfile"]
    build(root)
    publish("a", b"replaced")
    assert raw(build_one(root, offline=True)) == {"tool": b"right"}
    (tmp_path / "cache/rawfiles" / item["sha256"]).write_bytes(b"rotten")
    assert hashlib.sha256(b"replaced").hexdigest() in problems(root)["rawfile"]


def test_dev_watches_a_source_that_is_ignored(tmp_path):
    files = {"dist/web/app.js": "1", "dist/other.js": "1"}
    root = make_project(tmp_path / "demo", files, rawfiles=[{"From": "./dist/web"}, "/", "../x"])
    before = snapshot(root)
    assert root / "dist/web" in before.folders
    assert snapshot(write_tree(root, {"dist/other.js": "22"})) == before
    assert snapshot(write_tree(root, {"dist/web/app.js": "22"})).stamps != before.stamps
    assert snapshot(write_tree(root, {"plg.json": "{"})).folders == [root]
