"""Read an index, and download from it, over HTTP or from a folder."""

from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from urllib.parse import quote, urlsplit

from hmapdev.base.digests import require_digest
from hmapdev.base.errors import HmapError, UsageError
from hmapdev.base.network import proxy_for
from hmapdev.bundle.rules import MAX_BUNDLE_SIZE
from hmapdev.index.listing import LISTING, MAX_LISTING_SIZE, Listed, Release, parse_listing
from hmapdev.index.page import PAGE

Progress = Callable[[int, int], None]

_SILENT_SECONDS = 30


def is_url(text: str) -> bool:
    return text.startswith(("http://", "https://"))


def index_address(text: str) -> str:
    """The one spelling of an index's URL or folder, under which names are bound to it."""
    text = text.strip().removesuffix(f"/{LISTING}").removesuffix(f"/{PAGE}")
    if not is_url(text):
        return str(Path(text).expanduser().resolve())
    if "@" in urlsplit(text).netloc:
        raise UsageError("an index's address is shown and stored, so it cannot hold a password")
    return text.rstrip("/")


class Index:
    def __init__(self, address: str) -> None:
        self.address = address

    @cached_property
    def plugins(self) -> dict[str, Listed]:
        source = self.locate(LISTING)
        return parse_listing(b"".join(_chunks(source, MAX_LISTING_SIZE)), source).plugins

    def locate(self, file: str) -> str:
        if file.startswith("/") or ".." in file.split("/") or "\0" in file:
            raise HmapError(f"the index {self.address} names {file!r}, which is outside it")
        return f"{self.address}/{quote(file) if is_url(self.address) else file}"

    def fetch(self, name: str, release: Release, path: Path, progress: Progress | None) -> None:
        """Download a bundle, and check that it is all that the index says it is."""
        from hmapdev.index.publishing import describe

        source = self.locate(release.file)
        download(source, path, release.sha256, progress, release.size)
        manifest, found = describe(path)
        if (manifest.name, found.version) != (name, release.version):
            raise HmapError(
                f"{source} is {manifest.name} {found.version}, not {name} {release.version}"
            )
        if found.signer != release.signer:
            signer = f"the key {found.signer}" if found.signer else "nobody"
            raise HmapError(f"{source} is signed by {signer}, which is not what the index says")


def download(
    source: str, path: Path, sha256: str | None, progress: Progress | None, size: int = 0
) -> None:
    """`size` is only for the progress shown."""
    with path.open("wb") as file:
        for chunk in _chunks(source, MAX_BUNDLE_SIZE):
            file.write(chunk)
            if progress:
                progress(file.tell(), size)
    require_digest(path, sha256, source)


def _chunks(source: str, limit: int) -> Iterator[bytes]:
    size = 0
    for chunk in _from_web(source) if is_url(source) else _from_disk(source):
        size += len(chunk)
        if size > limit:
            raise HmapError(f"{source} is over {limit >> 20} MiB")
        yield chunk


def _from_disk(path: str) -> Iterator[bytes]:
    try:
        with open(path, "rb") as file:
            while chunk := file.read(1 << 20):
                yield chunk
    except OSError as error:
        raise HmapError(f"cannot read {path}: {error.strerror}") from None


def _from_web(url: str) -> Iterator[bytes]:
    import httpx

    try:
        transport = httpx.HTTPTransport(proxy=proxy_for(url))
        with (
            httpx.Client(transport=transport, timeout=_SILENT_SECONDS) as client,
            client.stream("GET", url, follow_redirects=True) as response,
        ):
            if response.status_code != 200:
                raise HmapError(f"cannot fetch {url}: HTTP {response.status_code}")
            yield from response.iter_bytes()
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise HmapError(f"cannot fetch {url}: {error or 'timed out'}") from None
