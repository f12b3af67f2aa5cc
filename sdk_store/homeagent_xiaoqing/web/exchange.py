"""One request with its redirects, and no I/O: either HTTP library can drive it."""

import zlib
from collections.abc import Collection, Mapping
from email.message import Message
from urllib.parse import urljoin, urlsplit

from homeagent.wire.frames import Json
from homeagent_xiaoqing.web import model
from homeagent_xiaoqing.web.model import ResponseFormatError, ResponseLimitError

_REDIRECTS = (301, 302, 303, 307, 308)
# Small bodies often compress very well, and cannot do harm.
_RATIO_FREE_BYTES = 1 << 16


class Exchange:
    """Send `method`, `url` and `options` until `begin` says to read; then `feed` and `finish`."""

    def __init__(
        self,
        method: str,
        url: str,
        *,
        limits: model.BodyLimits,
        mime_policy: model.MimePolicy | None = None,
        redirect_policy: model.RedirectPolicy | None = None,
        success_statuses: Collection[int] = (200,),
        headers: Mapping[str, str] | None = None,
        request_kwargs: Json | None = None,
        accept_encoding: str = "gzip, deflate",
    ) -> None:
        self.method, self.url = method.upper(), str(url)
        self.options: Json = dict(request_kwargs or {}, allow_redirects=False)
        given = {**self.options.get("headers", {}), **(headers or {})}
        self._encodings = {"Accept-Encoding": accept_encoding}
        self.options["headers"] = given | self._encodings
        self._limits, self._mime_policy, self._successes = limits, mime_policy, success_statuses
        self._hops = redirect_policy.max_hops if redirect_policy else 0
        self._wire = bytearray()

    def begin(self, status: int, headers: Mapping[str, str]) -> bool:
        """Whether this is the response to read, as opposed to a redirect to follow."""
        if status not in self._successes:
            if not (status in _REDIRECTS and self._hops > 0 and "Location" in headers):
                raise model.HttpStatusError(status)
            self._redirect(status, headers["Location"])
            return False
        content_type = Message()
        content_type["Content-Type"] = declared = headers.get("Content-Type", "")
        self._media_type = declared.partition(";")[0].strip().lower() or None
        self._charset = content_type.get_content_charset()
        if self._mime_policy and not self._mime_policy.accepts(self._media_type):
            raise ResponseFormatError("the response has an unexpected content type")
        self._status, self._headers = status, headers
        return True

    def feed(self, chunk: bytes) -> None:
        self._wire += chunk
        if len(self._wire) > self._limits.max_wire_bytes:
            raise ResponseLimitError(f"the response is over {self._limits.max_wire_bytes} bytes")

    def finish(self) -> model.BoundedHttpResponse:
        wire, limits = bytes(self._wire), self._limits
        encoding = self._headers.get("Content-Encoding", "").strip().lower()
        body, limit = wire, limits.max_decoded_bytes
        if wire and encoding not in ("", "identity"):
            by_ratio = max(_RATIO_FREE_BYTES, int(len(wire) * limits.max_decompression_ratio))
            limit = min(limit, by_ratio)
            body = _inflate(wire, encoding, limit + 1)
        if len(body) > limit:
            raise ResponseLimitError(f"the response decodes to over {limit} bytes")
        about = self._media_type, self._charset, self._headers
        return model.BoundedHttpResponse(self.url, self._status, body, *about, len(wire), len(body))

    def _redirect(self, status: int, location: str) -> None:
        old, new = urlsplit(self.url), urlsplit(urljoin(self.url, location))
        if new.scheme not in ("https", old.scheme):
            raise model.ResponseTransportError("a redirect leads to a less secure scheme")
        self._hops -= 1
        self.url = new.geturl()
        dropped = {"params"}
        if status == 303 or (status in (301, 302) and self.method == "POST"):
            self.method = "HEAD" if self.method == "HEAD" else "GET"
            dropped |= {"data", "json", "files"}
        if new.netloc != old.netloc:
            # Any header or body may hold a key that is meant for the first host alone.
            if self.method not in ("GET", "HEAD"):
                raise model.ResponseTransportError("a redirect would send the body to another host")
            self.options["headers"] = self._encodings
            dropped |= {"auth", "cookies"}
        self.options = {key: value for key, value in self.options.items() if key not in dropped}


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
