"""Fetch a URL that came from a chat. Each hop connects only to public addresses, just checked."""

import asyncio
import re
import socket
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import SplitResult, urljoin, urlsplit

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult

from homeagent_xiaoqing import simulated
from homeagent_xiaoqing.core.bounded_http import HTML_MIME_POLICY, read_aiohttp_response
from homeagent_xiaoqing.limits import positive_number
from homeagent_xiaoqing.web import model, public
from homeagent_xiaoqing.web.body import encoding_of, media_type_of

UnsafeUrlError = public.UnsafeUrlError
validate_public_fetch_target = public.validate_public_fetch_target
validate_public_url = public.validate_public_url

MAX_REDIRECTS = 3
MAX_RESPONSE_BYTES = 2 * model.MIB
REQUEST_TIMEOUT_SECONDS = 10
MAX_PROXY_URL_CHARS = 2048
BROWSER_USER_AGENT = (
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) "
    "Chrome/136.0.0.0 Safari/537.36"
)

_READ_SECONDS = 5
# Any other may hold a key that is meant for the first host alone.
_HARMLESS_HEADERS = ("accept", "accept-encoding", "accept-language", "range", "user-agent")


class SafeHttpError(RuntimeError):
    pass


@dataclass(frozen=True)
class SafeHttpResponse:
    url: str
    status: int
    body: bytes
    charset: str | None
    headers: Mapping[str, str]


_Reader = Callable[[aiohttp.ClientResponse, str], Awaitable[SafeHttpResponse | None]]


def validated_proxy_url(value: object, *, allow_path: bool = False) -> str:
    """The error shows no part of the value, which may hold a password."""
    form = r"(?i)https?://[^/?#\x00-\x20\x7f]+" + (r"[^?#\x00-\x20\x7f]*" if allow_path else "/?")
    if isinstance(value, str) and len(value) <= MAX_PROXY_URL_CHARS and re.fullmatch(form, value):
        with suppress(ValueError):
            parts = urlsplit(value)
            if parts.hostname and parts.port != 0:
                return value
    raise ValueError("a proxy's URL is http(s)://HOST[:PORT]")


def split_https_url_on_hosts(url: str, hosts: Collection[str]) -> SplitResult | None:
    """None unless it is https to one of these, on the usual port and with no login."""
    with suppress(ValueError):
        parts = urlsplit(url)
        is_plain = parts.scheme == "https" and parts.port in (None, 443) and "@" not in parts.netloc
        if is_plain and (parts.hostname or "").rstrip(".") in hosts:
            return parts
    return None


async def fetch_public_html(
    url: str,
    *,
    headers: Mapping[str, str] | None = None,
    timeout_seconds: float = REQUEST_TIMEOUT_SECONDS,
    allowed_hosts: Collection[str] | None = None,
    allow_transparent_proxy_fake_dns: bool = False,
) -> SafeHttpResponse | None:
    """None unless the status is 200 and the type is HTML."""

    async def read(response: aiohttp.ClientResponse, final_url: str) -> SafeHttpResponse | None:
        if not HTML_MIME_POLICY.accepts(media_type_of(response.headers)):
            return None
        body = await _body(response, MAX_RESPONSE_BYTES)
        return SafeHttpResponse(final_url, 200, body, response.charset, response.headers)

    route = _Route(allowed_hosts, None, allow_transparent_proxy_fake_dns)
    seconds = positive_number("timeout_seconds", timeout_seconds)
    return await asyncio.wait_for(route.follow(url, headers, "gzip, deflate", read), seconds)


async def fetch_public_bytes(
    url: str,
    *,
    headers: Mapping[str, str] | None = None,
    timeout_seconds: float = REQUEST_TIMEOUT_SECONDS,
    max_bytes: int = MAX_RESPONSE_BYTES,
    allowed_content_type_prefixes: Collection[str] = ("image/",),
    allowed_content_types: Collection[str] | None = None,
    allowed_hosts: Collection[str] | None = None,
    allowed_schemes: Collection[str] | None = None,
    allow_transparent_proxy_fake_dns: bool = False,
) -> SafeHttpResponse | None:
    """None unless the status is 200."""
    positive_number("max_bytes", max_bytes)
    policies = []
    if allowed_content_type_prefixes:
        policies.append(model.MimePolicy(type_prefixes=allowed_content_type_prefixes))
    if allowed_content_types is not None:
        policies.append(model.MimePolicy(allowed_content_types))

    async def read(response: aiohttp.ClientResponse, final_url: str) -> SafeHttpResponse:
        if not all(policy.accepts(media_type_of(response.headers)) for policy in policies):
            raise SafeHttpError("the response has an unexpected content type")
        if encoding_of(response.headers) != "identity":
            raise SafeHttpError("the response is encoded, which was not asked for")
        body = await _body(response, max_bytes)
        return SafeHttpResponse(final_url, 200, body, None, response.headers)

    route = _Route(allowed_hosts, allowed_schemes, allow_transparent_proxy_fake_dns)
    seconds = positive_number("timeout_seconds", timeout_seconds)
    return await asyncio.wait_for(route.follow(url, headers, "identity", read), seconds)


async def _body(response: aiohttp.ClientResponse, most: int) -> bytes:
    try:
        return (await read_aiohttp_response(response, limits=model.BodyLimits(most, most))).body
    except model.BoundedHttpError as error:
        raise SafeHttpError(str(error)) from error


class _Route:
    """Where one fetch may go."""

    def __init__(
        self, hosts: Collection[str] | None, schemes: Collection[str] | None, fake_dns: bool
    ) -> None:
        if fake_dns and not hosts:
            raise ValueError("allow_transparent_proxy_fake_dns needs allowed_hosts")
        self._hosts = None if hosts is None else {host.rstrip(".").lower() for host in hosts}
        self._schemes = set(map(str.lower, model.DEFAULT_PORTS if schemes is None else schemes))
        if fake_dns:  # Only the certificate then shows who answers.
            self._schemes &= {"https"}
        self._fake_dns = fake_dns

    async def follow(
        self, url: str, given: Mapping[str, str] | None, encodings: str, read: _Reader
    ) -> SafeHttpResponse | None:
        headers = {name.title(): value for name, value in (given or {}).items()}
        if headers.get("Accept-Encoding") != "identity":
            headers["Accept-Encoding"] = encodings
        first = self._allowed(url)
        for _ in range(1 + MAX_REDIRECTS):
            origin = self._allowed(url)
            if origin != first:
                headers = {k: v for k, v in headers.items() if k.lower() in _HARMLESS_HEADERS}
            _, addresses = await validate_public_fetch_target(
                url, allow_transparent_proxy_fake_dns=self._fake_dns and origin.host == first.host
            )
            async with (
                _session(addresses) as session,
                session.get(url, headers=headers, allow_redirects=False) as response,
            ):
                if response.status == 200:
                    return await read(response, url)
                location = response.headers.get("Location")
                if response.status not in model.REDIRECT_STATUSES or not location:
                    return None
            url = urljoin(url, location)
        raise UnsafeUrlError(f"there are over {MAX_REDIRECTS} redirects")

    def _allowed(self, url: str) -> model.Origin:
        validate_public_url(url)
        origin = model.Origin.of(url)
        if simulated.is_picture(url):
            return origin
        if origin.scheme not in self._schemes:
            raise UnsafeUrlError("the URL's scheme is not allowed")
        if self._hosts is not None and origin.host not in self._hosts:
            raise UnsafeUrlError("the URL's host is not allowed")
        return origin


def _session(addresses: Sequence[str]) -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(resolver=_Pinned(addresses)),
        timeout=aiohttp.ClientTimeout(sock_read=_READ_SECONDS),
        auto_decompress=False,
    )


class _Pinned(AbstractResolver):
    """A second look-up could give another answer than the one that was checked."""

    def __init__(self, addresses: Sequence[str]) -> None:
        self._addresses = addresses

    async def resolve(self, host: str, port: int = 0, family: int = 0) -> list[ResolveResult]:
        return [
            ResolveResult(
                hostname=host,
                host=address,
                port=port,
                family=socket.AF_INET6 if ":" in address else socket.AF_INET,
                proto=0,
                flags=socket.AI_NUMERICHOST,
            )
            for address in self._addresses
        ]

    async def close(self) -> None:
        pass
