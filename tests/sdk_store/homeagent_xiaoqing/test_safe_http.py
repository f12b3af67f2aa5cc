"""Every name resolves to this test's own server, which counts as public unless a test says not."""

import asyncio
import gzip
import socket
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

import pytest

from homeagent.onebot import addresses
from homeagent_xiaoqing.core.safe_http import (
    SafeHttpError,
    UnsafeUrlError,
    fetch_public_bytes,
    fetch_public_html,
    validate_public_url,
    validated_proxy_url,
)
from homeagent_xiaoqing.web import model
from tests.loopback import serving

HTML, PNG = {"Content-Type": "text/html; charset=gbk"}, {"Content-Type": "image/png"}
GZIP = {"Content-Encoding": "gzip"}
PAGES = {
    "/page": (200, HTML | GZIP, gzip.compress(b"<p>")),
    "/bomb": (200, HTML | GZIP, gzip.compress(bytes(1 << 20))),
    "/image": (200, PNG, b"png"),
    "/packed": (200, PNG | GZIP, gzip.compress(b"png")),
    "/missing": (404, HTML, b""),
    "/nowhere": (302, {}, b""),
    "/loop": (302, {"Location": "/loop"}, b""),
}


@pytest.fixture
def server(monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.seen.append(self.headers)
            if self.path == "/slow":
                released.wait()
            moved = 302, {"Location": self.path.removeprefix("/to/")}, b""
            status, headers, body = PAGES.get(self.path, moved)
            with suppress(OSError):
                self.send_response_only(status)
                for header in headers.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(body)

    def resolve(host, port, *_, **__):
        server.lookups.append(host)
        return [(socket.AF_INET, socket.SOCK_STREAM, 0, "", ("127.0.0.1", port))]

    released = threading.Event()
    with serving(Handler) as server:
        server.seen, server.lookups, server.is_public = [], [], True
        server.url = lambda path, host="a.test": f"http://{host}:{server.server_port}{path}"
        monkeypatch.setattr(socket, "getaddrinfo", resolve)
        monkeypatch.setitem(model.DEFAULT_PORTS, "http", server.server_port)
        real = addresses.is_public
        monkeypatch.setattr(addresses, "is_public", lambda text: server.is_public or real(text))
        yield server
        released.set()


@pytest.mark.parametrize(
    "host",
    [
        "localhost.",
        "a.localhost",
        "127.0.0.1",
        "[::1]",
        "[::ffff:127.0.0.1]",
        "2130706433",
        "0x7f.1",
        "0177.0.0.1",
        "me@a.test",
        "a.test:81",
        "a.test:x",
        "",
    ],
)
def test_urls_that_are_refused_by_their_text_alone(host):
    with pytest.raises(UnsafeUrlError):
        validate_public_url(f"http://{host}/")
    assert validate_public_url("https://1.a.test:443/x").path == "/x"


def test_a_name_with_a_private_address_is_never_connected_to(server):
    server.is_public = False
    with pytest.raises(UnsafeUrlError, match="not public"):
        asyncio.run(fetch_public_html(server.url("/page")))
    assert server.seen == []


def test_each_hop_is_looked_up_once_and_another_host_gets_no_key(server):
    final = server.url("/page", "b.test")
    headers = {"X-Key": "k", "user-agent": "us"}
    page = asyncio.run(fetch_public_html(server.url(f"/to/{final}"), headers=headers))
    assert (page.url, page.body, page.charset) == (final, b"<p>", "gbk")
    assert [(seen["X-Key"], seen["User-Agent"]) for seen in server.seen] == [
        *(("k", "us"), (None, "us"))
    ]
    assert server.lookups == ["a.test", "b.test"]


def test_what_gives_none(server):
    for path in ("/missing", "/nowhere", "/image"):
        assert asyncio.run(fetch_public_html(server.url(path))) is None
    assert asyncio.run(fetch_public_bytes(server.url("/image"))).body == b"png"
    assert server.seen[-1]["Accept-Encoding"] == "identity"


@pytest.mark.parametrize(
    ("fetch", "path", "options", "error", "requests"),
    [
        (fetch_public_html, "/bomb", {}, SafeHttpError, 1),
        (fetch_public_html, "/loop", {}, UnsafeUrlError, 4),
        (fetch_public_html, "/to/http://b.test", {"allowed_hosts": ["A.test."]}, UnsafeUrlError, 1),
        (fetch_public_html, "/to/http://localhost", {}, UnsafeUrlError, 1),
        (fetch_public_html, "/page", {"timeout_seconds": 0}, ValueError, 0),
        (fetch_public_html, "/page", {"allow_transparent_proxy_fake_dns": True}, ValueError, 0),
        (fetch_public_bytes, "/image", {"allowed_schemes": ["https"]}, UnsafeUrlError, 0),
        (fetch_public_bytes, "/image", {"max_bytes": 2}, SafeHttpError, 1),
        (fetch_public_bytes, "/image", {"allowed_content_types": ["image/gif"]}, SafeHttpError, 1),
        (fetch_public_bytes, "/page", {}, SafeHttpError, 1),
        (fetch_public_bytes, "/packed", {}, SafeHttpError, 1),
    ],
)
def test_refusals(server, fetch, path, options, error, requests):
    with pytest.raises(error):
        asyncio.run(fetch(server.url(path), **options))
    assert len(server.seen) == requests


def test_the_whole_call_has_a_deadline(server):
    with pytest.raises(TimeoutError):
        asyncio.run(fetch_public_html(server.url("/slow"), timeout_seconds=0.05))


@pytest.mark.parametrize("url", ["http://127.0.0.1:7890", "HTTPS://me:hunter2@[::1]/"])
def test_a_proxys_url_is_given_back_as_it_is(url):
    assert validated_proxy_url(url) == url
    assert validated_proxy_url(f"{url}/path", allow_path=True) == f"{url}/path"


@pytest.mark.parametrize(
    "ending",
    ["", ":80", "a:0", "a:65536", "a:x", "[::1", "a/path", "a?b", "a#b", "a\n", "a" * 2048],
)
def test_a_bad_proxy_is_refused_without_its_password(ending):
    with pytest.raises(ValueError, match="a proxy's URL") as refusal:
        validated_proxy_url(f"http://me:hunter2@{ending}")
    assert "hunter2" not in str(refusal.value)
    assert refusal.value.__context__ is None
