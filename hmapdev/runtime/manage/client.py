"""Talk to hmapdev's runtime, or to the plugin manager of a real kernel."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx

from hmapdev.base.errors import HmapError
from hmapdev.runtime.home import Home
from hmapdev.runtime.network import is_local_url
from homeagent.wire.frames import Json

DEFAULT_URL = "http://127.0.0.1:9876"
TOKEN_VARIABLE = "HMAPDEV_TOKEN"


class Client:
    def __init__(self, url: str | None, home: Home) -> None:
        """Without a URL, use the address that the home's runtime is listening on."""
        own = home.address_file.read_text() if home.address_file.exists() else None
        url = url or own or DEFAULT_URL
        self.url = (url if "://" in url else f"http://{url}").rstrip("/")
        self._is_local = is_local_url(self.url)
        # The home's token is for the home's runtime, and is never sent to another machine.
        local_token = home.secrets().manage_token if self._is_local or self.url == own else ""
        token = os.environ.get(TOKEN_VARIABLE) or local_token
        self._http = httpx.Client(
            headers={"Authorization": f"Bearer {token}"} if token else {},
            trust_env=not self._is_local,
            timeout=httpx.Timeout(600, connect=10),
            # Loading the certificates takes longer than the whole of a local call.
            verify=self.url.startswith("https:"),
        )

    @cached_property
    def is_kernel(self) -> bool:
        return self._send("GET", "/status").status_code == 404

    def install(self, bundle: Path) -> Json:
        if bundle.is_dir():
            hint = "Run `hmapdev build` in it, and give a .hmap from dist/."
            raise HmapError(f"{bundle} is a folder, not a bundle", hint=hint)
        if self.is_kernel and self._is_local:
            source = {"path": str(bundle.absolute()), "overwrite": True}
            response = self._send("POST", "/plugins", json=source)
            # A kernel in a container cannot read our files, but can still take an upload.
            if response.status_code != 500:
                return dict(self._answer(response))
        with bundle.open("rb") as file:
            response = self._send(
                "POST",
                "/plugins",
                params={"overwrite": True},
                content=file,
                headers={"Content-Type": "application/zip"},
            )
        return dict(self._answer(response))

    def install_from(self, url: str) -> Json:
        source = {"url": url, "overwrite": True}
        return dict(self._answer(self._send("POST", "/plugins", json=source)))

    def plugins(self) -> list[Json]:
        return list(self._answer(self._send("GET", "/plugins")) or ())

    def status(self, name: str | None) -> list[Json]:
        """A real kernel gives less: only what its list of plugins holds."""
        if self.is_kernel:
            records = [record for record in self.plugins() if name in (None, record.get("name"))]
            if name and not records:
                raise HmapError(f"{self.url} has no plugin {name!r}")
            return records
        answer = self._answer(self._send("GET", f"{_path(name)}/status" if name else "/status"))
        return [answer] if name else list(answer["plugins"])

    def reload(self) -> Json:
        self._require_runtime("reload", "plgreload")
        return dict(self._answer(self._send("POST", "/reload")))

    def restart(self, name: str) -> Json:
        self._require_runtime("restart", "plugin_restart")
        return dict(self._answer(self._send("POST", f"{_path(name)}/restart")))

    def remove(self, name: str, *, purge: bool) -> Json:
        if self.is_kernel and not purge:
            raise HmapError(
                "a HomeAgent kernel erases a plugin's settings when it removes the plugin",
                hint=f"To accept that: hmapdev plugins remove {name} --purge",
            )
        return dict(self._answer(self._send("DELETE", _path(name), params={"purge": purge})))

    def _require_runtime(self, route: str, tool: str) -> None:
        if self.is_kernel:
            raise HmapError(
                f"{self.url} is a HomeAgent kernel, which has no {route} route",
                hint=f"Ask its agent to run {tool}, or use its WebUI.",
            )

    def _send(self, method: str, path: str, **options: Any) -> httpx.Response:
        try:
            response = self._http.request(method, self.url + path, **options)
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise HmapError(
                f"cannot reach {self.url}: {error}",
                hint="Start a runtime with `hmapdev run`, or name another with --to URL.",
            ) from None
        if response.status_code == 401:
            raise HmapError(
                f"{self.url} did not accept the token",
                hint=f"Give the runtime's --home, or set {TOKEN_VARIABLE} to the manage_token "
                "in its secrets.json.",
            )
        return response

    def _answer(self, response: httpx.Response) -> Any:
        """The kernel reports most failures as an `error` key under HTTP 200."""
        try:
            body = response.json()
        except ValueError:
            body = {"error": f"HTTP {response.status_code}: {response.text[:200].strip()}"}
        problem = body.get("error") if isinstance(body, dict) else None
        if not problem and response.is_success:
            return body
        if problem and body.get("action") == "remove_first":
            raise HmapError(
                f"{body.get('name')} {body.get('current')} is already installed",
                hint="A kernel replaces a plugin only from a path on its own machine or a URL: "
                "hmapdev install https://… --to URL",
            )
        details = body.get("details", "") if problem else ""
        raise HmapError(str(problem or f"HTTP {response.status_code}"), hint=str(details))


def _path(name: str) -> str:
    return f"/plugins/{quote(name, safe='')}"
