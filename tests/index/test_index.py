import shutil
import subprocess
from functools import partial
from http.server import SimpleHTTPRequestHandler

import pytest

from hmapdev.base.errors import HmapError
from hmapdev.index.fetching import Index
from hmapdev.index.publishing import publish
from hmapdev.index.searching import search
from tests.bundle.helpers import alter
from tests.index.hosts import Host, edit_release
from tests.support import HMAPDEV, hmapdev


def tree(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_a_published_version_never_changes(made, site):
    first = made(description="one")
    assert hmapdev("publish", first, "--to", site).stdout == "published demo 1.0 for any platform\n"
    before = tree(site)
    assert "already there" in hmapdev("publish", first, "--to", site).stdout
    for other in (made(), made(version="v1.0.0"), made(targets=("linux/arm64",))):
        with pytest.raises(HmapError, match="already published"):
            publish([made("fine"), other], site)
    assert tree(site) == before


def test_two_files_for_one_release_are_both_named(made, site):
    old, new = made(description="old"), made()
    with pytest.raises(HmapError) as refused:
        publish([old, made("fine"), new], site)
    assert refused.value.message == f"{old} and {new} are both demo 1.0, for one platform"
    assert not (site / "index.json").exists()
    assert [each.is_new for each in publish([new, new], site)] == [True, False]


def test_only_intact_bundles_of_the_tag_and_with_a_usable_version_are_published(made, site):
    for bundle, tag, why in [
        (alter(made(), {"plugin.bin": b"changed"}), None, "was changed"),
        (made(version="1/x"), None, "cannot be published"),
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
        assert [found["name"] for found in search([str(site)], [words]).plugins] == names
    assert "天气预报" in hmapdev("search", "天气", "--index", site / "index.json").stdout


def test_the_newest_release_that_fits_is_chosen(made, site):
    arm, amd = ("linux/arm64",), ("linux/amd64",)
    versions = [("1.9", amd), ("1.10", arm), ("1.10", amd), ("2.0", arm), ("3.0rc1", ())]
    publish([made("demo", version, targets) for version, targets in versions], site)
    assert (host := Host(site)).install("demo") == ["demo 1.10"]
    assert host.releases["demo"].platforms == amd
    assert Host(site).install("demo==3.0rc1") == ["demo 3.0rc1"]
    assert search([str(site)], []).plugins[0]["version"] == "2.0"
    for request, why in {"demo==2.0": "another platform", "demo==7": "1.10, 1.9"}.items():
        assert why in Host(site).install(request)[0]
    for version, newer in {"1.9": ["demo 1.10"], "1.10": [], "3.0a1": ["demo 3.0rc1"]}.items():
        assert Host(site).having("demo", version).upgrade() == newer


def test_what_a_plugin_requires_comes_first(made, site):
    publish([made("top", requires={"mid": "<2", "base": ""}), made("mid", "2.0")], site)
    publish([made("mid", requires={"base": ">=1"}), made("base")], site)
    publish([made("a", requires={"b": ""}), made("b", requires={"a": ""})], site)
    publish([made("lonely", requires={"gone": ""})], site)
    assert Host(site).install("top") == ["base 1.0", "mid 1.0", "top 1.0"]
    assert Host(site).install("top", "base") == ["base 1.0", "mid 1.0", "top 1.0"]
    assert Host(site).having("base", "1.5", index="").install("top") == ["mid 1.0", "top 1.0"]
    for requests, why in [
        (["a"], "a -> b -> a"),
        (["lonely"], "requires the plugin gone"),
        (["top", "mid"], "2.0 was chosen"),
    ]:
        assert why in Host(site).install(*requests)[0]


def test_a_name_stays_bound_to_its_index(made, site, tmp_path):
    publish([made()], site)
    publish([made(version="99")], other := tmp_path / "other")
    assert "several indexes" in Host(site, other).install("demo")[0]

    def bound():
        return Host(site, other).having("demo", "0.1")

    assert bound().install("demo") == bound().upgrade() == ["demo 1.0"]
    assert "--switch-index" in bound().install("demo", only=str(other))[0]
    assert bound().install("demo", only=str(other), may_switch=True) == ["demo 99"]


@pytest.mark.parametrize(
    ("changes", "why"),
    [
        ({"sha256": "0" * 64}, "has the SHA-256"),
        ({"signer": "f" * 32}, "signed by nobody"),
        ({"version": "2.0"}, "is demo 1.0, not demo 2.0"),
        ({"file": "../made/0.hmap"}, "outside it"),
    ],
)
def test_a_download_must_be_what_the_index_says(made, site, changes, why):
    publish([made()], site)
    edit_release(site, "demo", **changes)
    assert why in (host := Host(site)).install("demo")[0]
    assert not host.releases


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
            assert why in str(search([address], []).failures[0])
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

    def host():
        return Host(site).having("base", "1.0").having("top", "1.0", requires={"base": "<2"})

    assert host().upgrade("base") == ["base 1.5"]
    assert host().upgrade() == ["top 2.0", "base 2.0"]
    (stuck := host()).failing = {"top"}
    assert "top stays as it is" in stuck.upgrade()[1]
    assert not stuck.releases


def test_a_sites_own_front_page_is_left_alone(made, site):
    for name in ("first", "second"):
        publish([made(name)], site)
    assert "second" in (site / "index.html").read_text()
    (site / "index.html").write_text("my blog")
    publish([made("third")], site)
    assert (site / "index.html").read_text() == "my blog"
