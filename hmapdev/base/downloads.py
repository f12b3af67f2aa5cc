"""Download one file over HTTP. httpx is slow to import, so it loads on use."""

import hashlib
import re
import time
from typing import BinaryIO

from hmapdev.base.errors import HmapError
from hmapdev.base.network import proxy_for
from hmapdev.base.progress import Progress

# Seconds without a byte, so that a slow line still finishes.
TIMEOUT = 30
RETRY_DELAYS = (0.5, 2)
_LARGEST_DOWNLOAD = 512 << 20


def redact(text: str) -> str:
    """A mirror's address may hold a password."""
    return re.sub(r"(https?://)[^/\s]*@", r"\1", text)


def download(
    url: str,
    sink: BinaryIO,
    progress: Progress | None = None,
    *,
    limit: int = _LARGEST_DOWNLOAD,
    is_text: bool = False,
) -> str:
    """Write the answer to `sink`, trying again after a passing failure. Returns its SHA-256."""
    import httpx

    delays = list(RETRY_DELAYS)
    while True:
        sink.seek(0)
        sink.truncate()
        try:
            return _download_once(url, sink, progress, limit, is_text)
        except httpx.HTTPStatusError as error:
            status = error.response.status_code
            reason, passing = f"HTTP {status}", status >= 500 or status in (408, 429)
        except httpx.TransportError as error:
            reason, passing = str(error) or type(error).__name__, True
        except (httpx.HTTPError, httpx.InvalidURL, ImportError, ValueError) as error:
            reason, passing = str(error), False  # The last two are proxies that httpx cannot use.
        if not (passing and delays):
            raise HmapError(redact(f"{url}: {reason}"))
        time.sleep(delays.pop(0))


def _download_once(
    url: str, sink: BinaryIO, progress: Progress | None, limit: int, is_text: bool
) -> str:
    import httpx

    # An archive stays undecoded, so that the digest is that of the published file.
    headers = {} if is_text else {"Accept-Encoding": "identity"}
    digest = hashlib.sha256()
    with (
        httpx.Client(transport=httpx.HTTPTransport(proxy=proxy_for(url))) as client,
        client.stream("GET", url, headers=headers, timeout=TIMEOUT, follow_redirects=True) as reply,
    ):
        reply.raise_for_status()
        for chunk in reply.iter_bytes() if is_text else reply.iter_raw():
            sink.write(chunk)
            digest.update(chunk)
            if sink.tell() > limit:
                raise HmapError(f"{redact(url)} is over {limit >> 20} MiB")
            if progress:
                progress(sink.tell(), int(reply.headers.get("Content-Length", 0)))
    return digest.hexdigest()
