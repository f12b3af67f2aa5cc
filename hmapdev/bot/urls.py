"""Keep a chat's links from pointing a plugin at the bot's own network."""

import asyncio
import ipaddress
from urllib.parse import urlsplit


async def is_public(url: str) -> bool:
    try:
        parts = urlsplit(url)
        # Parsers disagree on where the host is in these.
        if not parts.hostname or "@" in parts.netloc or "\\" in parts.netloc:
            return False
        found = await asyncio.get_running_loop().getaddrinfo(parts.hostname, parts.port)
        return all(ipaddress.ip_address(address[0]).is_global for *_, address in found)
    except (OSError, ValueError):
        return False
