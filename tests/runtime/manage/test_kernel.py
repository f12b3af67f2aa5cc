"""The client against a kernel as it is deployed."""

import hashlib
import sys
from functools import partial
from http.server import SimpleHTTPRequestHandler

import httpx
import pytest

from hmapdev.base import pythons
from hmapdev.base.errors import HmapError
from hmapdev.cli.destination import connect_to
from hmapdev.runtime.manage.client import Client
from hmapdev.runtime.manage.offering import offering
from tests.bundle.helpers import manifest, write_bundle
from tests.kernel_manager import API_KEY, Kernel, handler
from tests.plugins import bundle
from tests.support import hmapdev


@pytest.fixture
def versions(tmp_path):
    return [
        write_bundle(tmp_path / f"{version}.hmap", {"plugin.json": manifest(version=version)})
        for version in "123"
    ]


@pytest.fixture
def manager(web_server):
    def serve(kernel):
        url = web_server(handler(kernel.manage))
        return lambda *args, **options: hmapdev(*args, "--to", url, **options)

    return serve


@pytest.fixture
def webui(web_server):
    def serve(kernel):
        url, env = f"{web_server(handler(kernel.webui))}/api/v1", {"HMAPDEV_TOKEN": API_KEY}
        return lambda *args, **options: hmapdev(*args, "--to", url, env=env, **options)

    return serve


@pytest.fixture
def destination(web_server, tmp_path):
    def connect(kernel, python=None, is_local=True):
        url, terms = web_server(handler(kernel.manage)), {"accept_signer": False, "target": None}
        connected = connect_to(url, tmp_path, no_snapshot=False, python=python, **terms)
        connected.host.is_local = is_local
        return connected

    return connect


def test_the_plugin_manager_upgrades_from_a_file_that_it_cannot_see(manager, versions):
    run = manager(kernel := Kernel(broken={"3"}))
    assert run("plugins", "status", "--json").stdout == "[]\n"
    assert "plgreload" in run("install", versions[0]).stderr
    kernel.load("demo")
    done = run("install", versions[1])
    assert (done.stdout, done.stderr) == ("upgraded demo 2\n", "")
    assert kernel.installed["demo"] == versions[1].read_bytes()
    failed = run("install", versions[2], status=1)
    assert (failed.stdout, "demo 3 is installed, but did not start" in failed.stderr) == ("", True)
    assert "/api/v1" in run("plugins", "reload", status=1).stderr


def test_a_failed_restart_is_a_failure_from_a_url_too(destination, web_server, versions, tmp_path):
    site = web_server(partial(SimpleHTTPRequestHandler, directory=tmp_path))
    for ending in ("", f"#sha256={hashlib.sha256(versions[1].read_bytes()).hexdigest()}"):
        host = destination(kernel := Kernel(broken={"2"}), is_local=False)
        host.install_file(versions[0])
        kernel.load("demo")
        with pytest.raises(HmapError, match="did not start"):
            host.install_url(f"{site}/2.hmap{ending}")


@pytest.mark.parametrize("released", [True, False])
def test_the_webui_starts_what_it_installs(webui, versions, released):
    run = webui(kernel := Kernel(released=released, broken={"3"}))
    for path in versions[:2]:
        assert (run("install", path).stderr, kernel.loaded) == ("", {"demo"})
    assert "did not start" in run("install", versions[2], status=1).stderr
    assert "did not start" in run("plugins", "enable", "demo", status=1).stderr


@pytest.mark.parametrize(("verb", "why"), [("disable", "not installed"), ("enable", "failed")])
def test_the_webui_switches_no_unknown_plugin(webui, verb, why):
    done = webui(Kernel())("plugins", verb, "typo", status=1)
    assert (done.stdout, f"plugin typo {why}" in done.stderr) == ("", True)


def test_the_webui_is_not_taken_for_our_runtime(webui, versions):
    run = webui(kernel := Kernel())
    kernel.install(versions[0].read_bytes(), overwrite=False)
    assert run("plugins", "reload").stdout == "reloaded\n"
    assert run("plugins", "status").stdout == "demo: running\n"
    run("plugins", "disable", "demo")
    assert "is not running" in run("install", versions[1]).stderr
    run("plugins", "enable", "demo")
    assert kernel.loaded == {"demo"}
    assert "--purge" in run("plugins", "remove", "demo", status=1).stderr
    assert kernel.installed
    assert "plugin_data/demo" in run("plugins", "remove", "demo", "--purge").stderr
    assert not kernel.installed


@pytest.mark.parametrize(
    ("path", "token", "hint"),
    [("/api/v1", "wrong", "api_key"), ("", "wrong", "/api/v1"), ("", API_KEY, "/api/v1")],
)
def test_a_wrong_way_into_the_webui(web_server, tmp_path, monkeypatch, path, token, hint):
    monkeypatch.setenv("HMAPDEV_TOKEN", token)
    with pytest.raises(HmapError) as failure:
        Client(web_server(handler(Kernel().webui)) + path, tmp_path).status(None)
    assert hint in failure.value.hint


def test_a_stranger_is_sent_nothing(web_server, tmp_path, versions):
    client = Client(web_server(handler(lambda *_: (200, {"ok": True}))), tmp_path)
    with pytest.raises(HmapError, match="neither a runtime nor a kernel"):
        client.install(versions[0])


def test_an_offer_works_once_and_only_by_its_name(web_server, versions):
    get = partial(httpx.get, trust_env=False)
    with offering(versions[0], web_server(handler(Kernel().manage))) as url:
        assert url.startswith("http://127.0.0.1:")
        assert get(url.replace(".hmap", "")).status_code == 404
        assert get(url).content == versions[0].read_bytes()
        assert get(url).status_code == 404
    with pytest.raises(httpx.ConnectError):
        get(url)


@pytest.mark.parametrize("is_local", [True, False])
def test_a_kernel_that_cannot_reach_us(destination, versions, is_local):
    def download(url):
        if url != "published":
            raise httpx.ConnectError("connection refused")
        return published.read_bytes()

    host = destination(kernel := Kernel(), is_local=is_local)
    kernel.download, published = download, versions[1]
    host.install_file(versions[0])
    with pytest.raises(HmapError, match=r"demo stays at 1: .*connection refused"):
        host.install_file(versions[1])
    assert host.install_file(versions[1], "published")["version"] == "2"
    with pytest.raises(HmapError, match="other bytes"):
        host.install_file(versions[2], "published")


def test_a_url_that_only_the_kernel_can_reach(manager, web_server, versions):
    run, url = manager(kernel := Kernel()), f"{web_server(handler(lambda *_: (404, '')))}/1.hmap"
    kernel.download = {url: versions[0].read_bytes()}.get
    run("install", f"{url}#sha256={'0' * 64}", status=1)
    assert not kernel.installed
    assert "unchecked" in run("install", url).stderr
    assert kernel.installed == {"demo": versions[0].read_bytes()}


def test_nothing_is_offered_in_the_clear_to_a_kernel_behind_tls(tmp_path, versions):
    client = Client("https://kernel.invalid/api/v1", tmp_path)
    with pytest.raises(HmapError, match="plain HTTP"):
        client._replace_in_kernel(versions[1], "", {})


def test_python_is_judged_by_what_the_kernel_would_find(
    destination, web_server, tmp_path, monkeypatch
):
    needy, kernel = bundle(tmp_path / "needy", "needy", ""), Kernel()
    (folder := tmp_path / "bin").mkdir()
    monkeypatch.setattr(pythons, "SERVICE_PATH", str(folder))
    with pytest.raises(HmapError, match="would not find") as refusal:
        destination(kernel).install_file(needy)
    site = web_server(partial(SimpleHTTPRequestHandler, directory=needy.parent))
    with pytest.raises(HmapError, match="would not find"):
        destination(kernel).install_url(f"{site}/{needy.name}")
    assert ("--standalone" in refusal.value.hint, kernel.installed) == (True, {})
    assert "warnings" not in destination(kernel, python="3.12").install_file(needy)
    (warning,) = destination(kernel, is_local=False).install_file(needy)["warnings"]
    assert "--standalone" in warning

    (folder / "python3").write_text(f'#!/bin/sh\nexec "{sys.executable}" "$@"\n')
    (folder / "python3").chmod(0o755)
    assert destination(kernel).install_file(needy)["status"] == "installed"
    assert not pythons.service_has_python({sys.version_info.minor + 1})
