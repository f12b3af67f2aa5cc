"""The limits that a response is held to, and the ways in which it can fail them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from homeagent_xiaoqing.limits import require_positive

_MIB = 1 << 20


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


@dataclass(frozen=True)
class BodyLimits:
    max_wire_bytes: int = 2 * _MIB
    max_decoded_bytes: int = 4 * _MIB
    max_decompression_ratio: float = 20

    def __post_init__(self) -> None:
        require_positive(
            max_wire_bytes=self.max_wire_bytes, max_decoded_bytes=self.max_decoded_bytes
        )


@dataclass(frozen=True)
class JsonLimits:
    max_bytes: int = 4 * _MIB
    max_depth: int = 32
    max_nodes: int = 20_000
    max_string_chars: int = 4 * _MIB

    def __post_init__(self) -> None:
        require_positive(**vars(self))


class XmlLimits(JsonLimits):
    """The same limits, where a node is an element or an attribute."""


@dataclass(frozen=True)
class MimePolicy:
    exact: Collection[str] = frozenset()
    type_prefixes: Collection[str] = frozenset()
    structured_suffixes: Collection[str] = frozenset()
    allow_missing: bool = False

    def accepts(self, media_type: str | None) -> bool:
        if not media_type:
            return self.allow_missing
        suffixes = tuple(f"+{suffix.lstrip('+')}" for suffix in self.structured_suffixes)
        return (
            media_type in self.exact
            or media_type.startswith(tuple(self.type_prefixes))
            or media_type.endswith(suffixes)
        )


@dataclass(frozen=True)
class RedirectPolicy:
    max_hops: int = 0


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
