"""HTTP requests whose responses cannot be too large. `Exchange` lists the keywords they take.

An error in connecting is the HTTP library's own, which plugins catch by its name.
"""

import asyncio
import time
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from homeagent_xiaoqing.limits import positive_number
from homeagent_xiaoqing.web import documents, model
from homeagent_xiaoqing.web.body import Body
from homeagent_xiaoqing.web.exchange import Exchange

if TYPE_CHECKING:
    from aiohttp import ClientResponse, ClientSession

BodyLimits = model.BodyLimits
BoundedHttpError = model.BoundedHttpError
BoundedHttpResponse = model.BoundedHttpResponse
HttpStatusError = model.HttpStatusError
JsonLimits = model.JsonLimits
MimePolicy = model.MimePolicy
RedirectPolicy = model.RedirectPolicy
RedirectPolicyError = model.RedirectPolicyError
ResponseFormatError = model.ResponseFormatError
ResponseLimitError = model.ResponseLimitError
ResponseTransportError = model.ResponseTransportError
XmlLimits = model.XmlLimits
parse_bounded_json = documents.parse_bounded_json
validate_bounded_xml = documents.validate_bounded_xml

NO_REDIRECTS = RedirectPolicy()
JSON_MIME_POLICY = MimePolicy({"application/json"}, structured_suffixes={"+json"})
XML_MIME_POLICY = MimePolicy({"application/xml", "text/xml"}, structured_suffixes={"+xml"})
HTML_MIME_POLICY = MimePolicy({"text/html", "application/xhtml+xml"})

_DEFAULT_SECONDS = 30


async def aiohttp_request_bounded(
    session: "ClientSession", method: str, url: str, **options: Any
) -> BoundedHttpResponse:
    exchange = Exchange(method, url, **options)
    while True:
        sending: Any = exchange.options | {"auto_decompress": False, "raise_for_status": False}
        async with session.request(exchange.method, exchange.url, **sending) as response:
            if exchange.is_final(response.status, response.headers):
                limits, mime_policy = exchange.limits, exchange.mime_policy
                return await read_aiohttp_response(response, limits=limits, mime_policy=mime_policy)


async def read_aiohttp_response(
    response: "ClientResponse", *, limits: BodyLimits, mime_policy: MimePolicy | None = None
) -> BoundedHttpResponse:
    """Read a response of any status that was opened with `auto_decompress=False`."""
    import aiohttp

    body = Body(response.headers, limits, mime_policy)
    try:
        async for chunk in response.content.iter_chunked(limits.chunk_bytes):
            body.feed(chunk)
    except asyncio.TimeoutError:
        raise  # Plugins catch this by itself, and some kinds of it are a ClientError too.
    except aiohttp.ClientError as error:
        raise _broken_off(error) from None
    return body.finish(str(response.url), response.status)


def requests_request_bounded(
    method: str,
    url: str,
    *,
    session: Any = None,
    total_timeout_seconds: float | None = None,
    **options: Any,
) -> BoundedHttpResponse:
    import requests
    import urllib3

    exchange = Exchange(method, url, **options)
    if total_timeout_seconds is None:
        total_timeout_seconds = _sum_of(exchange.options.get("timeout")) or _DEFAULT_SECONDS
    deadline = time.monotonic() + positive_number("the timeout", total_timeout_seconds)

    def remaining() -> float:
        if (seconds := deadline - time.monotonic()) <= 0:
            raise ResponseTransportError(f"no whole response in {total_timeout_seconds:g} s")
        return seconds

    with ExitStack() as opened:
        session = session or opened.enter_context(requests.Session())
        # Even when told not to follow a redirect, a session reads all of its body.
        hooks = {"response": lambda found, **_: found.close() if found.is_redirect else None}
        while True:
            sending = {"timeout": remaining(), "hooks": hooks, "stream": True} | exchange.options
            response = session.request(exchange.method, exchange.url, **sending)
            opened.enter_context(response)
            if exchange.is_final(response.status_code, response.headers):
                break
        body = Body(response.headers, exchange.limits, exchange.mime_policy)
        try:
            while remaining() and (chunk := response.raw.read1(exchange.limits.chunk_bytes, False)):
                body.feed(chunk)
        except urllib3.exceptions.HTTPError as error:
            raise _broken_off(error) from None
        return body.finish(response.url, response.status_code)


def _sum_of(timeout: Any) -> Any:
    """requests takes one number, or a pair for connecting and reading."""
    return sum(part or 0 for part in timeout) if isinstance(timeout, tuple) else timeout


def _broken_off(error: Exception) -> ResponseTransportError:
    return ResponseTransportError(f"the response broke off: {type(error).__name__}")
