"""Tell an address on the public internet from one that leads into the owner's own network."""

import asyncio
import ipaddress
import socket
from urllib.parse import urlsplit


def is_public(address: str) -> bool:
    try:
        parsed = ipaddress.ip_address(address)
    except ValueError:
        return False
    parsed = getattr(parsed, "ipv4_mapped", None) or parsed
    return parsed.is_global and not parsed.is_multicast


async def addresses_of(host: str | None) -> tuple[str, ...]:
    """Empty if the name has none."""
    try:
        found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        return ()
    return tuple(dict.fromkeys(str(endpoint[0]) for *_, endpoint in found))


async def is_public_url(url: str) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    # Parsers disagree on where the host is in these.
    if not parts.hostname or "@" in parts.netloc or "\\" in parts.netloc:
        return False
    addresses = await addresses_of(parts.hostname)
    return bool(addresses) and all(map(is_public, addresses))
