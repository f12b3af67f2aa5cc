import json
import shutil
import subprocess
from functools import partial
from http.server import SimpleHTTPRequestHandler

import pytest

from hmapdev.base.errors import HmapError
from hmapdev.bundle.filelist import Record
from hmapdev.index.choosing import Chooser, Present
from hmapdev.index.fetching import Index
from hmapdev.index.publishing import publish
from hmapdev.index.searching import search
from tests.bundle.helpers import alter, manifest, write_bundle
from tests.support import HMAPDEV, hmapdev


@pytest.fixture
def made(tmp_path):
    """Writes a small bundle with these keys in its manifest."""
    (folder := tmp_path / "made").mkdir()

    def make(name="demo", version="1.0", targets=(), **fields):
        files = {"plugin.json": manifest(name=name, version=version, **fields)}
        path = folder / f"{len(list(folder.iterdir()))}.hmap"
        return write_bundle(path, files, Record(targets))

    return make


@pytest.fixture
def site(tmp_path):
    return tmp_path / "站 点"


def tree(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def on_amd64(needs, subject):
    fits = not needs.platforms or "linux/amd64" in needs.platforms
    return None if fits else HmapError(f"{subject} is for another platform")


def chooser(*sites, installed=None, **options):
    present = {name: Present(*each) for name, each in (installed or {}).items()}
    return Chooser(list(map(str, sites)), present, on_amd64, **options)


def chosen(choices):
    return [f"{name} {release.version}" for name, release, _ in choices]


def test_a_published_version_never_changes(made, site):
    first = made(description="one")
    assert hmapdev("publish", first, "--to", site).stdout == "published demo 1.0 for any platform\n"
    before = tree(site)
    assert "already there" in hmapdev("publish", first, "--to", site).stdout
    for other in (made(), made(version="v1.0.0"), made(targets=("linux/arm64",))):
        with pytest.raises(HmapError, match="already published"):
            publish([made("fine"), other], site)
    assert tree(site) == before


def test_only_intact_bundles_of_the_tag_and_with_a_usable_version_are_published(made, site):
    for bundle, tag, why in [
        (alter(made(), {"plugin.bin": b"changed"}), None, "was changed"),
        (made(version="../x"), None, "cannot be published"),
        (made(), "v1.1", "the tag is v1.1"),
    ]:
        with pytest.raises(HmapError, match=why):
            publish([bundle], site, tag)
    assert not (site / "index.json").exists()
    assert publish([made()], site, "v1.0")[0].is_new


def test_publishers_that_run_at_once_lose_nothing(made, site):
    names = [f"p{number}" for number in range(6)]
    commands = [[HMAPDEV, "publish", made(name), "--to", site] for name in names]
    assert [run.wait() for run in list(map(subprocess.Popen, commands))] == [0] * 6
    assert list(Index(str(site)).plugins) == names


def test_an_authors_text_stays_text_on_the_page(made, site):
    markup = "<script>alert(1)</script>"
    publish([made("插件 a", description=markup, author=markup, name_zh=markup)], site)
    page = (site / "index.html").read_text()
    assert "<script" not in page
    assert page.count("&lt;script&gt;") == 3
    assert 'href="./bundles/%E6%8F%92%E4%BB%B6%20a/1.0/' in page


def test_search_matches_chinese_and_english_and_prefers_names(made, site):
    bundles = [
        made("almanac", description="黄历，附带天气 and Weather"),
        made("weather", version="0.9", description="an old text"),
        made("weather", name_zh="天气预报", tags=["forecast"]),
    ]
    publish(bundles, site)
    for words, names in {
        "天气": ["weather", "almanac"],
        "ＷＥＡＴＨＥＲ": ["weather", "almanac"],
        "forecast 预报": ["weather"],
        "old": [],
        "": ["almanac", "weather"],
    }.items():
        assert [found["name"] for found in search([str(site)], [words])] == names
    assert "天气预报" in hmapdev("search", "天气", "--index", site / "index.json").stdout


def test_the_newest_release_that_fits_is_chosen(made, site):
    arm, amd = ("linux/arm64",), ("linux/amd64",)
    versions = [("1.9", amd), ("1.10", arm), ("1.10", amd), ("2.0", arm), ("3.0rc1", ())]
    publish([made("demo", version, targets) for version, targets in versions], site)
    ((_, release, _),) = chooser(site).for_install(["demo"])
    assert (release.version, release.platforms) == ("1.10", amd)
    assert chosen(chooser(site).for_install(["demo==3.0rc1"])) == ["demo 3.0rc1"]
    for request, why in {"demo==2.0": "another platform", "demo==7": "1.10, 1.9"}.items():
        with pytest.raises(HmapError, match=why):
            chooser(site).for_install([request])
    for version, newer in {"1.9": ["demo 1.10"], "1.10": [], "3.0a1": ["demo 3.0rc1"]}.items():
        assert chosen(chooser(installed={"demo": (version, str(site))}).for_upgrade([])) == newer


def test_what_a_plugin_requires_comes_first(made, site):
    publish([made("top", requires={"mid": "<2", "base": ""}), made("mid", "2.0")], site)
    publish([made("mid", requires={"base": ">=1"}), made("base")], site)
    publish([made("a", requires={"b": ""}), made("b", requires={"a": ""})], site)
    publish([made("lonely", requires={"gone": ""})], site)
    assert chosen(chooser(site).for_install(["top"])) == ["base 1.0", "mid 1.0", "top 1.0"]
    having = chooser(site, installed={"base": ("1.5", "")})
    assert chosen(having.for_install(["top"])) == ["mid 1.0", "top 1.0"]
    for requests, why in [
        (["a"], "a -> b -> a"),
        (["lonely"], "requires the plugin gone"),
        (["top", "mid"], "2.0 was chosen"),
    ]:
        with pytest.raises(HmapError, match=why):
            chooser(site).for_install(requests)


def test_a_name_stays_bound_to_its_index(made, site, tmp_path):
    publish([made()], site)
    publish([made(version="99")], other := tmp_path / "other")
    with pytest.raises(HmapError, match="several indexes"):
        chooser(other, site).for_install(["demo"])
    bound = partial(chooser, other, site, installed={"demo": ("0.1", str(site))})
    assert chosen(bound().for_install(["demo"])) == chosen(bound().for_upgrade([])) == ["demo 1.0"]
    with pytest.raises(HmapError, match="--switch-index"):
        bound(only=str(other)).for_install(["demo"])
    assert chosen(bound(only=str(other), may_switch=True).for_install(["demo"])) == ["demo 99"]


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({"sha256": "0" * 64}, "has the SHA-256"),
        ({"signer": "f" * 32}, "signed by nobody"),
        ({"version": "2.0"}, "is demo 1.0, not demo 2.0"),
        ({"file": "../made/0.hmap"}, "outside it"),
    ],
)
def test_a_download_must_be_what_the_index_says(made, site, tmp_path, changes, why):
    publish([made()], site)
    listing = json.loads((site / "index.json").read_bytes())
    listing["plugins"]["demo"]["releases"][0].update(changes)
    (site / "index.json").write_text(json.dumps(listing))
    ((name, release, index),) = chooser(site).for_install(["demo"])
    with pytest.raises(HmapError, match=why):
        index.fetch(name, release, tmp_path / "got", None)


def test_a_bad_index_is_named_and_changes_nothing(made, site, web_server, tmp_path):
    publish([made()], site)
    url = web_server(partial(SimpleHTTPRequestHandler, directory=site))
    listing, home = site / "index.json", tmp_path / "home"
    for content, why in [
        (listing.read_bytes()[:-9], "cut short"),
        (b"<html>", "not an index"),
        (b'{"format": 1, "plugins": {"a": {"releases": []}}}', "damaged"),
        (b'{"format": 2, "plugins": 1}', "Upgrade hmapdev"),
        (b" " * (65 << 20), "over 64 MiB"),
    ]:
        listing.write_bytes(content)
        for address in (url, str(site)):
            with pytest.raises(HmapError, match=why):
                search([address], [])
        with pytest.raises(HmapError):
            publish([made("more")], site)
        assert listing.read_bytes() == content
    shutil.rmtree(site)
    assert "HTTP 404" in hmapdev("index", "add", url, "--home", home, status=1).stderr
    assert hmapdev("index", "list", "--json", "--home", home).stdout == "[]\n"


def test_a_home_keeps_its_list_of_indexes(made, site, tmp_path):
    publish([made()], site)
    index = partial(hmapdev, "index", env={"HMAPDEV_HOME": str(tmp_path / "home")}, cwd=tmp_path)
    for spelling in (site.name, f"{site}/", site / "index.json"):
        assert index("add", spelling).stdout == f"added {site}, with 1 plugin\n"
    index("add", "index.json", cwd=site)
    assert index("list").stdout == f"{site}\n"
    index("remove", site)
    assert "does not use" in index("remove", site, status=1).stderr
    assert "password" in index("add", "https://me:pw@example.com/", status=2).stderr


def test_an_upgrade_keeps_to_what_other_plugins_require(made, site):
    publish([made("base", "1.5"), made("base", "2.0"), made("base", "3.0")], site)
    publish([made("top", "2.0", requires={"base": "<3"})], site)
    installed = {"base": ("1.0", str(site)), "top": ("1.0", str(site), {"base": "<2"})}
    assert chosen(chooser(installed=installed).for_upgrade(["base"])) == ["base 1.5"]
    assert chosen(chooser(installed=installed).for_upgrade([])) == ["base 2.0", "top 2.0"]


def test_a_sites_own_front_page_is_left_alone(made, site):
    for name in ("first", "second"):
        publish([made(name)], site)
    assert "second" in (site / "index.html").read_text()
    (site / "index.html").write_text("my blog")
    publish([made("third")], site)
    assert (site / "index.html").read_text() == "my blog"
