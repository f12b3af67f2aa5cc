import asyncio
import gzip
import threading
import zlib
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import aiohttp
import pytest

from homeagent_xiaoqing.core import bounded_http as http
from tests.families.xiaoqing.helpers import folder

JSON = {"Content-Type": "application/json; charset=GBK"}
BODY = '{"名": [1]}'.encode("gbk")
PAGES = {
    "/plain": (200, JSON, BODY),
    "/gzip": (200, JSON | {"Content-Encoding": "gzip"}, gzip.compress(BODY)),
    "/deflate": (200, JSON | {"Content-Encoding": "deflate"}, zlib.compress(BODY)[2:-4]),
    "/cut": (200, JSON | {"Content-Encoding": "gzip"}, gzip.compress(BODY)[:-9]),
    "/bomb": (200, JSON | {"Content-Encoding": "gzip"}, gzip.compress(bytes(1 << 20))),
    "/large": (200, JSON, bytes(3 << 20)),
    "/short": (200, JSON | {"Content-Length": "999"}, BODY),
    "/html": (200, {"Content-Type": "text/html"}, b""),
    "/missing": (404, JSON, BODY),
    "/moved": (302, {"Location": "/key"}, b""),
}


@pytest.fixture(scope="module")
def base():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            special = {
                "/key": (200, JSON, self.headers.get("X-Key", "none").encode()),
                "/away": (302, {"Location": f"http://localhost:{server.server_port}/key"}, b""),
            }
            status, headers, body = (PAGES | special)[self.path]
            self.send_response_only(status)
            for header in headers.items():
                self.send_header(*header)
            self.end_headers()
            with suppress(OSError):
                self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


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
        ("/moved", http.HttpStatusError),
    ],
)
def test_refusals(get, path, error):
    with pytest.raises(error):
        get(path)


def test_a_redirect_takes_no_header_to_another_host(get):
    options = {"redirect_policy": http.RedirectPolicy(max_hops=1), "headers": {"X-Key": "k"}}
    assert [get(path, **options).body for path in ("/moved", "/away")] == [b"k", b"none"]


@pytest.mark.parametrize(
    ("limit", "as_json", "as_xml"),
    [
        ("max_depth", b"[[[1]]]", b"<a><a><a/></a></a>"),
        ("max_nodes", b"[1, 2]", b"<a b='' c=''/>"),
        ("max_string_chars", b'{"a": "bc"}', b"<a>abc</a>"),
    ],
)
def test_documents_have_limits(limit, as_json, as_xml):
    for parse, body in ((http.parse_bounded_json, as_json), (http.validate_bounded_xml, as_xml)):
        assert parse(body, limits=http.XmlLimits(**{limit: 3}))
        with pytest.raises(http.ResponseLimitError, match=limit):
            parse(body, limits=http.XmlLimits(**{limit: 2}))


def test_documents_that_are_refused_outright():
    with pytest.raises(http.ResponseFormatError):
        http.validate_bounded_xml(b'<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>')
    with pytest.raises(http.ResponseFormatError):
        http.parse_bounded_json(b"[NaN]")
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
