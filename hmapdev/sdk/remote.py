"""The SDK's git repository: its releases, its archives and its clones."""

import io
import re
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from hmapdev.base.downloads import download
from hmapdev.base.errors import HmapError
from hmapdev.base.git import git
from hmapdev.base.network import is_url, redact
from hmapdev.base.progress import Progress
from hmapdev.base.versions import version_order

# Upstream's repository, and the one that it left. Some networks reach only one of them.
UPSTREAM = "https://github.com/JianFeeeee/hologramagentsdk.git"
FORMER_UPSTREAM = "https://gitcode.com/JianFeeeee/homeagent-sdk.git"
REMOTE_VARIABLE = "HMAPDEV_SDK_REMOTE"

_PROBE_TIMEOUT = 5

Answer = TypeVar("Answer")


class Remote:
    """`url` is anything that git can clone."""

    def __init__(self, url: str) -> None:
        self._url = url.rstrip("/")
        self._refs_url = f"{self._url}/info/refs?service=git-upload-pack"
        self.is_http = is_url(url)

    def __str__(self) -> str:
        return redact(self._url)

    def answers(self) -> bool:
        """One quick try at its list of tags, over HTTP."""
        import httpx

        try:
            reply = httpx.get(self._refs_url, timeout=_PROBE_TIMEOUT, follow_redirects=True)
        except (httpx.HTTPError, ImportError, ValueError):
            return False
        return reply.is_success

    def latest(self) -> str:
        """The highest release tag. Over HTTP, git itself is not needed."""
        if self.is_http:
            answer = io.BytesIO()
            download(self._refs_url, answer)
            refs = answer.getvalue().decode(errors="replace")
        else:
            refs = git("ls-remote", "--tags", "--", self._url)
        tags: list[str] = re.findall(r"[0-9a-f]{40}\s+refs/tags/(v\d+\.\d+\.\d+)(?![^\s\0])", refs)
        if not tags:
            raise HmapError(
                f"{self} lists no release tags", hint="--remote must be a git repository's address."
            )
        return max(tags, key=version_order)

    def download(self, ref: str, path: Path, progress: Progress | None) -> str:
        """Save the archive of a tag or branch, and return its address."""
        base = self._url.removesuffix(".git")
        if "/github.com/" in base:
            url = f"{base}/archive/{ref}.tar.gz"
        else:
            url = f"{base}/-/archive/{ref}/{base.rpartition('/')[2]}-{ref}.tar.gz"
        with path.open("wb") as file:
            download(url, file, progress)
        with path.open("rb") as file:
            if file.read(1024).lstrip().startswith(b"<"):
                raise HmapError(f"{redact(url)} gave a web page, not an archive")
        return redact(url)

    def clone(self, ref: str, folder: Path) -> str:
        """Check out a tag or branch, and return its commit."""
        options = ("--quiet", "--depth=1", f"--branch={ref}", "--config=core.autocrlf=false")
        git("clone", *options, "--", self._url, str(folder))
        return git("-C", str(folder), "rev-parse", "HEAD").strip()


class Remotes:
    """Where the SDK may come from: the remote that the user gave, or else upstream's two."""

    def __init__(self, chosen: str | None) -> None:
        self._chosen = chosen
        self.warnings: list[str] = []

    def ask(self, request: Callable[[Remote], Answer]) -> Answer:
        """The answer of the first that gives one."""
        failures = []
        for remote in self._in_order:
            try:
                answer = request(remote)
            except HmapError as error:
                failures.append(error)
                continue
            if not self._chosen and str(remote) == FORMER_UPSTREAM:
                self.warnings = [f"used {remote}, which upstream no longer updates"]
            return answer
        messages = "\n".join(failure.message for failure in failures)
        raise HmapError(messages, hint=failures[0].hint)

    @cached_property
    def _in_order(self) -> list[Remote]:
        if self._chosen:
            return [Remote(self._chosen)]
        current, former = Remote(UPSTREAM), Remote(FORMER_UPSTREAM)
        # A blocked host takes minutes to fail every download and clone.
        return [current, former] if current.answers() else [former, current]
