"""HTTP requests whose responses cannot be too large. `Exchange` lists the keywords they take."""

import asyncio
import time
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from homeagent_xiaoqing.web import documents, model
from homeagent_xiaoqing.web.exchange import Exchange

if TYPE_CHECKING:
    from aiohttp import ClientSession

BodyLimits = model.BodyLimits
BoundedHttpError = model.BoundedHttpError
BoundedHttpResponse = model.BoundedHttpResponse
HttpStatusError = model.HttpStatusError
JsonLimits = model.JsonLimits
MimePolicy = model.MimePolicy
RedirectPolicy = model.RedirectPolicy
ResponseFormatError = model.ResponseFormatError
ResponseLimitError = model.ResponseLimitError
ResponseTransportError = model.ResponseTransportError
XmlLimits = model.XmlLimits
parse_bounded_json = documents.parse_bounded_json
validate_bounded_xml = documents.validate_bounded_xml

NO_REDIRECTS = RedirectPolicy()
JSON_MIME_POLICY = MimePolicy({"application/json", "text/json"}, structured_suffixes={"+json"})
XML_MIME_POLICY = MimePolicy({"application/xml", "text/xml"}, structured_suffixes={"+xml"})
HTML_MIME_POLICY = MimePolicy({"text/html", "application/xhtml+xml"})

_CHUNK = 1 << 16


async def aiohttp_request_bounded(
    session: "ClientSession", method: str, url: str, **options: Any
) -> BoundedHttpResponse:
    import aiohttp

    exchange = Exchange(method, url, **options)
    try:
        while True:
            sending: Any = exchange.options | {"auto_decompress": False, "raise_for_status": False}
            async with session.request(exchange.method, exchange.url, **sending) as response:
                if exchange.begin(response.status, response.headers):
                    async for chunk in response.content.iter_chunked(_CHUNK):
                        exchange.feed(chunk)
                    return exchange.finish()
    except asyncio.TimeoutError:
        raise  # Plugins catch this by itself.
    except aiohttp.ClientError as error:
        raise ResponseTransportError(f"the request failed: {type(error).__name__}") from None


def requests_request_bounded(
    method: str, url: str, *, session: Any = None, total_timeout_seconds: float = 60, **options: Any
) -> BoundedHttpResponse:
    import requests
    import urllib3

    exchange, deadline = Exchange(method, url, **options), time.monotonic() + total_timeout_seconds

    def remaining() -> float:
        if (seconds := deadline - time.monotonic()) <= 0:
            raise ResponseTransportError(f"no whole response in {total_timeout_seconds:g} s")
        return seconds

    try:
        with ExitStack() as opened:
            session = session or opened.enter_context(requests.Session())
            # Even when told not to follow a redirect, a session reads all of its body.
            hooks = {"response": lambda found, **_: found.close() if found.is_redirect else None}
            while True:
                sending = {"timeout": remaining(), "hooks": hooks} | exchange.options
                response = opened.enter_context(
                    session.request(exchange.method, exchange.url, **sending | {"stream": True})
                )
                if exchange.begin(response.status_code, response.headers):
                    while remaining() and (chunk := response.raw.read1(_CHUNK, False)):
                        exchange.feed(chunk)
                    return exchange.finish()
    except (requests.RequestException, urllib3.exceptions.HTTPError) as error:
        raise ResponseTransportError(f"the request failed: {type(error).__name__}") from None
