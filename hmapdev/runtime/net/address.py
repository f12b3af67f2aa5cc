"""An address to listen on."""

from typing import NamedTuple
from urllib.parse import urlsplit

from hmapdev.base.errors import UsageError


class HostPort(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "HostPort":
        """Read `HOST:PORT`, or a URL that has both."""
        try:
            parts = urlsplit(text if "//" in text else f"//{text}")
            if parts.hostname and parts.port is not None:
                return cls(parts.hostname, parts.port)
        except ValueError:
            pass
        raise UsageError(f"{text!r} is not HOST:PORT", hint="For example: 127.0.0.1:9876")

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"
