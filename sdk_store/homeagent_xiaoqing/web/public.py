"""Tell a URL on the public internet from one that leads into the owner's own network."""

import asyncio
import ipaddress
import re
import socket
from urllib.parse import SplitResult, urlsplit

from homeagent_xiaoqing.web.model import DEFAULT_PORTS, Origin

# Transparent proxies answer every name with an address in these.
_FAKE_DNS_NETWORKS = tuple(map(ipaddress.ip_network, ("198.18.0.0/15", "fdfe:dcba:9876::/48")))
# Resolvers take 0x7f.1 and its like for addresses.
_NUMBERS = re.compile(r"(?:(?:0x[0-9a-f]*|\d+)\.)*(?:0x[0-9a-f]*|\d+)")


class UnsafeUrlError(ValueError):
    pass


def validate_public_url(url: str) -> SplitResult:
    """Judge what the URL itself shows, without DNS."""
    try:
        scheme, host, port = Origin.of(url)
    except ValueError:
        raise UnsafeUrlError("a URL must be absolute http(s), with no user name") from None
    if port != DEFAULT_PORTS[scheme]:
        raise UnsafeUrlError("the URL has a port other than its scheme's")
    is_address = ":" in host or _NUMBERS.fullmatch(host)
    if f".{host}".endswith(".localhost") or (is_address and not _is_public(host)):
        raise UnsafeUrlError("the URL's host is not public")
    return urlsplit(url)


async def validate_public_fetch_target(
    url: str, *, allow_transparent_proxy_fake_dns: bool = False
) -> tuple[SplitResult, tuple[str, ...]]:
    """The URL, and its host's addresses, of which every one is public."""
    parts = validate_public_url(url)
    try:
        loop = asyncio.get_running_loop()
        found = await loop.getaddrinfo(parts.hostname, None, type=socket.SOCK_STREAM)
    except (socket.gaierror, UnicodeError):
        raise UnsafeUrlError("the URL's host has no address") from None
    addresses = tuple(dict.fromkeys(str(endpoint[0]) for *_, endpoint in found))
    for address in addresses:
        if not (_is_public(address) or (allow_transparent_proxy_fake_dns and _is_fake(address))):
            raise UnsafeUrlError("the URL's host has an address that is not public")
    return parts, addresses


def _is_public(text: str) -> bool:
    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return False
    address = getattr(address, "ipv4_mapped", None) or address
    return address.is_global and not address.is_multicast


def _is_fake(text: str) -> bool:
    return any(ipaddress.ip_address(text) in network for network in _FAKE_DNS_NETWORKS)
