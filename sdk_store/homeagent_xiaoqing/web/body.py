"""Take in one response's body within limits, with no I/O."""

import zlib
from collections.abc import Mapping
from email.message import Message

from homeagent_xiaoqing.web.model import (
    BodyLimits,
    BoundedHttpResponse,
    MimePolicy,
    ResponseFormatError,
    ResponseLimitError,
)


def media_type_of(headers: Mapping[str, str]) -> str | None:
    return headers.get("Content-Type", "").partition(";")[0].strip().lower() or None


def encoding_of(headers: Mapping[str, str]) -> str:
    return headers.get("Content-Encoding", "").strip().lower() or "identity"


class Body:
    """Making one refuses what the headers already show. Then `feed` it, and `finish`."""

    def __init__(
        self, headers: Mapping[str, str], limits: BodyLimits, mime_policy: MimePolicy | None
    ) -> None:
        self._headers, self._limits = headers, limits
        self._wire = bytearray()
        if mime_policy and not mime_policy.accepts(media_type_of(headers)):
            raise ResponseFormatError("the response has an unexpected content type")
        declared = headers.get("Content-Length", "")
        if declared.isdecimal():
            self._require_fit(float(declared))

    def feed(self, chunk: bytes) -> None:
        self._wire += chunk
        self._require_fit(len(self._wire))

    def finish(self, url: str, status: int) -> BoundedHttpResponse:
        wire, limits, headers = bytes(self._wire), self._limits, self._headers
        body, limit = wire, limits.max_decoded_bytes
        if wire and encoding_of(headers) != "identity":
            by_ratio = max(limits.ratio_grace_bytes, len(wire) * limits.max_decompression_ratio)
            limit = int(min(limit, by_ratio))
            body = _inflate(wire, encoding_of(headers), limit + 1)
        if len(body) > limit:
            raise ResponseLimitError(f"the response decodes to over {limit} bytes")
        content_type = Message()
        content_type["Content-Type"] = headers.get("Content-Type", "")
        about = media_type_of(headers), content_type.get_content_charset(), headers
        return BoundedHttpResponse(url, status, body, *about, len(wire), len(body))

    def _require_fit(self, size: float) -> None:
        if size > self._limits.max_wire_bytes:
            raise ResponseLimitError(f"the response is over {self._limits.max_wire_bytes} bytes")


def _inflate(wire: bytes, encoding: str, most: int) -> bytes:
    if encoding not in ("gzip", "x-gzip", "deflate"):
        raise ResponseFormatError("the response has an unsupported content encoding")
    # Some servers' "deflate" lacks the zlib header.
    is_bare = encoding == "deflate" and int.from_bytes(wire[:2], "big") % 31
    inflater = zlib.decompressobj(-zlib.MAX_WBITS if is_bare else zlib.MAX_WBITS | 32)
    try:
        body = inflater.decompress(wire, most)
    except zlib.error:
        raise ResponseFormatError("the response's compressed data is damaged") from None
    if len(body) < most and (not inflater.eof or inflater.unused_data):
        raise ResponseFormatError("the response's compressed data does not end with it")
    return body
