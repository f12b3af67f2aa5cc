import asyncio
import gzip
import socket
import zlib
from contextlib import suppress
from http.server import BaseHTTPRequestHandler

import aiohttp
import pytest
import requests

from homeagent_xiaoqing.core import bounded_http as http
from homeagent_xiaoqing.web.model import Origin
from tests.families.xiaoqing.helpers import folder
from tests.loopback import serving

JSON = {"Content-Type": "application/json; charset=GBK"}
BODY = '{"名": [1]}'.encode("utf-8-sig")
PAGES = {
    "/plain": (200, JSON, BODY),
    "/gzip": (200, JSON | {"Content-Encoding": "gzip"}, gzip.compress(BODY)),
    "/deflate": (200, JSON | {"Content-Encoding": "deflate"}, zlib.compress(BODY)[2:-4]),
    "/cut": (200, JSON | {"Content-Encoding": "gzip"}, gzip.compress(BODY)[:-9]),
    "/bomb": (200, JSON | {"Content-Encoding": "gzip"}, gzip.compress(bytes(1 << 20))),
    "/large": (200, JSON, bytes(3 << 20)),
    "/short": (200, JSON | {"Content-Length": "999"}, BODY),
    "/promised": (200, JSON | {"Content-Length": "9999999"}, b""),
    "/text": (200, {"Content-Type": "text/json"}, BODY),
    "/html": (200, {"Content-Type": "text/html"}, b""),
    "/missing": (404, JSON, BODY),
    "/moved": (302, {"Location": "/key"}, b""),
}


@pytest.fixture(scope="module")
def base():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            special = {
                "/key": (200, JSON, self.headers.get("Authorization", "none").encode()),
                "/away": (302, {"Location": f"http://localhost:{server.server_port}/key"}, b""),
            }
            status, headers, body = (PAGES | special)[self.path]
            self.send_response_only(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            with suppress(OSError):
                self.wfile.write(body)

    with serving(Handler) as server:
        yield server.origin


@pytest.fixture(params=["aiohttp", "requests"])
def get(request, base, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    usual = {"limits": http.BodyLimits(), "mime_policy": http.JSON_MIME_POLICY}

    async def with_aiohttp(path, **options):
        async with aiohttp.ClientSession() as session:
            return await http.aiohttp_request_bounded(session, "GET", base + path, **options)

    def get(path, **options):
        if request.param == "aiohttp":
            return asyncio.run(with_aiohttp(path, **usual, **options))
        return http.requests_request_bounded("GET", base + path, **usual, **options)

    return get


def test_bodies_are_decoded(get):
    for path in ("/plain", "/gzip", "/deflate"):
        response = get(path)
        assert http.parse_bounded_json(response) == {"名": [1]}
        assert (response.wire_bytes, response.decoded_bytes) == (len(PAGES[path][2]), len(BODY))


@pytest.mark.parametrize(
    ("path", "error"),
    [
        ("/cut", http.ResponseFormatError),
        ("/html", http.ResponseFormatError),
        ("/bomb", http.ResponseLimitError),
        ("/large", http.ResponseLimitError),
        ("/short", http.ResponseTransportError),
        ("/missing", http.HttpStatusError),
        ("/moved", http.RedirectPolicyError),
        ("/promised", http.ResponseLimitError),
        ("/text", http.ResponseFormatError),
    ],
)
def test_refusals(get, path, error):
    with pytest.raises(error):
        get(path)


def test_a_redirect_takes_no_credential_to_another_host(get):
    def body(path, **policy):
        policy = http.RedirectPolicy(1, {"http"}, **policy)
        return get(path, redirect_policy=policy, headers={"Authorization": "k"}).body

    assert [body("/moved"), body("/away", same_origin_only=False)] == [b"k", b"none"]
    with pytest.raises(http.RedirectPolicyError):
        body("/away")


@pytest.mark.parametrize(
    ("old", "new", "policy", "permitted"),
    [
        ("https://a.test", "https://A.test.:443/x", {}, True),
        ("https://a.test", "https://a.test:8443", {}, False),
        ("http://a.test", "http://a.test", {}, False),
        ("http://a.test", "https://a.test", {}, False),
        ("http://a.test", "https://a.test", {"allow_https_upgrade_same_host": True}, True),
        ("http://a.test", "https://b.test", {"allow_https_upgrade_same_host": True}, False),
        ("https://a.test", "https://a.test", {"allowed_origins": {"https://b.test"}}, False),
        ("https://a.test", "https://b.test", {"same_origin_only": False}, True),
        (
            "https://a.test",
            "http://a.test",
            {"same_origin_only": False, "allowed_schemes": {"http"}},
            False,
        ),
    ],
)
def test_where_a_redirect_may_lead(old, new, policy, permitted):
    assert http.RedirectPolicy(1, **policy).permits(Origin.of(old), Origin.of(new)) is permitted


def test_wrong_options(get):
    for options in ({"request_kwargs": {"headers": {}}}, {"accept_encoding": "br"}):
        with pytest.raises(ValueError, match=next(iter(options))):
            get("/plain", **options)
    with pytest.raises(ValueError, match="chunk_bytes"):
        http.BodyLimits(chunk_bytes=0)
    with pytest.raises(ValueError, match="hops"):
        http.RedirectPolicy(-1)


def test_a_failure_to_connect_is_the_librarys_own(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")

    async def with_aiohttp(url):
        async with aiohttp.ClientSession() as session:
            await http.aiohttp_request_bounded(session, "GET", url, limits=http.BodyLimits())

    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(aiohttp.ClientError):
            asyncio.run(with_aiohttp(url))
        with pytest.raises(requests.ConnectionError):
            http.requests_request_bounded("GET", url, limits=http.BodyLimits())


@pytest.mark.parametrize(
    ("limit", "body"),
    [
        ("max_depth", b"[[[1]]]"),
        ("max_nodes", b"[1, 2]"),
        ("max_string_chars", b'{"a": "bc"}'),
        ("max_number_chars", b"[123, 1.5]"),
        ("max_depth", b"<a><a><a/></a><a/></a>"),
        ("max_nodes", b"<a b=''><!-- --><?c?></a>"),
        ("max_attributes", b"<a b='' c=''><a d=''/></a>"),
        ("max_attribute_chars", b"<a b='cd'/>"),
        ("max_name_chars", b"<ab cde=''/>"),
        ("max_text_chars", b"<a>a<a>bc</a></a>"),
    ],
)
def test_documents_have_limits(limit, body):
    is_xml = body.startswith(b"<")
    parse = http.validate_bounded_xml if is_xml else http.parse_bounded_json
    limits = http.XmlLimits if is_xml else http.JsonLimits
    assert parse(body, limits=limits(**{limit: 3}))
    with pytest.raises(http.ResponseLimitError, match=limit):
        parse(body, limits=limits(**{limit: 2}))


def test_documents_that_are_refused_outright():
    with pytest.raises(http.ResponseFormatError):
        http.validate_bounded_xml(b'<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>')
    for body in (b"[NaN]", b"[1e999]", '"名"'.encode("gbk")):
        with pytest.raises(http.ResponseFormatError):
            http.parse_bounded_json(body)
    with pytest.raises(http.ResponseLimitError):
        http.parse_bounded_json(b"[" * 100_000)


def test_a_bundle_brings_aiohttp_for_its_session(tmp_path, start_plugin, base):
    code = """
        async def handle(command, args, event, context):
            async with context.http_session.get(args) as response:
                return await response.text()
    """
    plugin = start_plugin(folder(tmp_path, code))
    assert plugin.say(f"/demo {base}/key") == ["none"]
    plugin.restart()
    assert "Unclosed" not in plugin.logs
