"""The limits that a response is held to, and the ways in which it can fail them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import urlsplit

from homeagent_xiaoqing.limits import Limits

MIB = 1 << 20
DEFAULT_PORTS = {"http": 80, "https": 443}
REDIRECT_STATUSES = (301, 302, 303, 307, 308)


class BoundedHttpError(RuntimeError):
    """Its text never holds a URL or a body, either of which may hold a key."""


class HttpStatusError(BoundedHttpError):
    def __init__(self, status: int) -> None:
        super().__init__(f"unexpected HTTP status {status}")
        self.status = status


class ResponseLimitError(BoundedHttpError):
    pass


class ResponseFormatError(BoundedHttpError):
    pass


class ResponseTransportError(BoundedHttpError):
    pass


class RedirectPolicyError(BoundedHttpError):
    pass


@dataclass(frozen=True)
class BodyLimits(Limits):
    max_wire_bytes: int = 2 * MIB
    max_decoded_bytes: int = 4 * MIB
    max_decompression_ratio: float = 20
    # Small bodies often compress very well, and cannot do harm.
    ratio_grace_bytes: int = 1 << 16
    chunk_bytes: int = 1 << 16


@dataclass(frozen=True)
class JsonLimits(Limits):
    max_bytes: int = 4 * MIB
    max_depth: int = 32
    max_nodes: int = 20_000
    # Of all strings together.
    max_string_chars: int = 256_000
    max_number_chars: int = 4096


@dataclass(frozen=True)
class XmlLimits(Limits):
    """Each is for the whole document, except `max_name_chars`."""

    max_bytes: int = 8 * MIB
    max_depth: int = 64
    max_nodes: int = 50_000
    max_attributes: int = 100_000
    max_attribute_chars: int = 1_000_000
    max_name_chars: int = 512
    max_text_chars: int = 1_000_000


@dataclass(frozen=True)
class MimePolicy:
    exact: Collection[str] = frozenset()
    type_prefixes: Collection[str] = frozenset()
    structured_suffixes: Collection[str] = frozenset()
    allow_missing: bool = False

    def accepts(self, media_type: str | None) -> bool:
        if not media_type:
            return self.allow_missing
        media_type = media_type.lower()
        suffixes = tuple(f"+{suffix.lstrip('+').lower()}" for suffix in self.structured_suffixes)
        return (
            media_type in map(str.lower, self.exact)
            or media_type.startswith(tuple(map(str.lower, self.type_prefixes)))
            or (media_type.startswith("application/") and media_type.endswith(suffixes))
        )


class Origin(NamedTuple):
    scheme: str
    host: str
    port: int

    @classmethod
    def of(cls, url: str) -> "Origin":
        """Raises ValueError unless the URL is absolute, http(s), and has no user name."""
        parts = urlsplit(url)
        host = (parts.hostname or "").rstrip(".")
        if parts.scheme not in DEFAULT_PORTS or not host or parts.username is not None:
            raise ValueError("a URL must be absolute http or https, with no user name")
        port = DEFAULT_PORTS[parts.scheme] if parts.port is None else parts.port
        return cls(parts.scheme, host, port)


@dataclass(frozen=True)
class RedirectPolicy:
    max_hops: int = 0
    allowed_schemes: Collection[str] = frozenset({"https"})
    allowed_origins: Collection[str] | None = None
    same_origin_only: bool = True
    allow_https_upgrade_same_host: bool = False

    def __post_init__(self) -> None:
        schemes = set(map(str.lower, self.allowed_schemes))
        if self.max_hops < 0 or not schemes or not schemes <= DEFAULT_PORTS.keys():
            raise ValueError("redirects need 0 or more hops, and http or https among their schemes")
        for url in self.allowed_origins or ():
            Origin.of(url)

    def permits(self, old: Origin, new: Origin) -> bool:
        schemes = old.scheme, new.scheme
        if schemes == ("https", "http") or new.scheme not in map(str.lower, self.allowed_schemes):
            return False
        if self.allowed_origins is not None and new not in map(Origin.of, self.allowed_origins):
            return False
        if schemes == ("http", "https") and new.host == old.host:
            return self.allow_https_upgrade_same_host or not self.same_origin_only
        return new == old or not self.same_origin_only


@dataclass(frozen=True)
class BoundedHttpResponse:
    url: str
    status: int
    body: bytes
    media_type: str | None
    charset: str | None
    headers: Mapping[str, str]
    wire_bytes: int
    decoded_bytes: int
