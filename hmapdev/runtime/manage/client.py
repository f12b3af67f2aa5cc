"""Talk to hmapdev's runtime, or to a real kernel's plugin manager or WebUI.

This uses urllib, because importing httpx takes longer than the rest of `plugins list`.
"""

import json
import os
import urllib.request
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote, urlencode

from hmapdev.base.digests import sha256_of
from hmapdev.base.errors import HmapError
from hmapdev.base.locations import ADDRESS_FILE, SECRETS_FILE
from hmapdev.base.network import is_local_url, require_url
from hmapdev.runtime.home.documents import read_object
from hmapdev.runtime.home.turns import is_occupied

TOKEN_VARIABLE = "HMAPDEV_TOKEN"
_TIMEOUT_SECONDS = 600
_ADDRESS_HINT = "A kernel's WebUI is reached as http://HOST:8080/api/v1."

Record = dict[str, Any]


class RefusedError(HmapError):
    def __init__(self, status: int, body: Record) -> None:
        text = "\n".join(str(body[key]) for key in ("error", "details") if body.get(key))
        reason, _, hint = text.partition("\n")
        super().__init__(reason, hint=hint)
        self.status, self.body = status, body


class Client:
    def __init__(self, url: str | None, home: Path) -> None:
        """Without a URL, use the runtime that is running in the home."""
        own = _address_of(home)
        if not (url := url or own):
            raise HmapError(
                f"the runtime that is using {home} has no management API",
                hint="Only `hmapdev run` has one. In `hmapdev dev`, use its own commands.",
            )
        self.url = (url if "://" in url else f"http://{url}").rstrip("/")
        require_url(self.url)
        self.is_local = is_local_url(self.url)
        token = os.environ.get(TOKEN_VARIABLE)
        # The home's token is for the home's runtime, and is never sent to another machine.
        if not token and (self.is_local or self.url == own):
            token = _home_token(home)
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}
        # Without the usual handlers, no redirect carries the token away, and no status raises.
        self._opener = urllib.request.OpenerDirector()
        self._opener.add_handler(urllib.request.HTTPHandler())
        self._opener.add_handler(urllib.request.UnknownHandler())
        if self.url.startswith("https:"):
            self._opener.add_handler(urllib.request.HTTPSHandler())
        if not self.is_local:
            self._opener.add_handler(urllib.request.ProxyHandler())

    @cached_property
    def kind(self) -> Literal["runtime", "plugin manager", "webui"]:
        """Our runtime is known by what it says. The other two are a kernel's."""
        try:
            status = self.request("GET", "/status")
        except RefusedError as error:
            if error.status != 404:
                raise
            return "plugin manager"
        match status:
            case {"plugins": list(), "total": int(), "unhealthy": int()}:
                return "runtime"
            case {"status": str(), "uptime": _}:
                return "webui"
        raise HmapError(f"{self.url} is neither a runtime nor a kernel", hint=_ADDRESS_HINT)

    @property
    def is_kernel(self) -> bool:
        return self.kind != "runtime"

    def require_runtime(self, what: str, hint: str = "Use its WebUI.") -> None:
        if self.is_kernel:
            raise HmapError(f"{self.url} is a HomeAgent kernel, which has no {what}", hint=hint)

    def require_switches(self) -> None:
        if self.kind == "plugin manager":
            why = f"{self.url} is a kernel's plugin manager, which cannot start or stop plugins"
            raise HmapError(why, hint=f"Use --to with its WebUI. {_ADDRESS_HINT}")

    def require_snapshots(self) -> None:
        """An earlier runtime would ignore `with_data`, and has no route for a backup."""
        if not self.request("GET", "/status").get("with_snapshots"):
            raise HmapError(
                f"the runtime at {self.url} is of an earlier release, which takes no snapshots",
                hint="Nothing was done. Restart the runtime with this hmapdev first.",
            )

    def request(self, method: str, path: str, body: Any = None, **query: object) -> Any:
        """Give the JSON answer, or raise `RefusedError`. `body` is JSON, or a `Path` to upload."""
        with self.open(method, path, body, **query) as response:
            try:
                data = response.read()
            except (OSError, HTTPException) as error:
                raise HmapError(f"{self.url} broke off its answer: {error}") from None
        try:
            answer = json.loads(data)
        except ValueError:
            text = data[:200].decode(errors="replace").strip()
            answer = {"error": f"HTTP {response.status}: {text}"}
            if path in ("/status", "/plugins") and method == "GET":
                answer["details"] = _ADDRESS_HINT
        # The kernel reports most failures as an `error` key under HTTP 200.
        if isinstance(answer, dict) and answer.get("error"):
            raise RefusedError(response.status, answer)
        if response.status >= 300:
            raise RefusedError(response.status, {"error": f"HTTP {response.status}"})
        return answer

    def open(self, method: str, path: str, body: Any = None, **query: object) -> HTTPResponse:
        """The answer as a stream, whatever its status. A `query` that is None is left out."""
        given = {key: _as_text(value) for key, value in query.items() if value is not None}
        url = f"{self.url}{path}?{urlencode(given)}" if given else self.url + path
        # In UTF-8, since a token may have Chinese in it.
        headers = {name: text.encode().decode("latin-1") for name, text in self.headers.items()}
        data = None
        if isinstance(body, Path):
            headers["Content-Type"], data = "application/zip", body.read_bytes()
        elif body is not None:
            headers["Content-Type"], data = "application/json", json.dumps(body).encode()
        try:
            request = urllib.request.Request(url, data, headers, method=method)
            response = self._send(request)
        except (OSError, HTTPException, ValueError) as error:
            reason = getattr(error, "reason", error)
            raise HmapError(
                f"cannot reach {self.url}: {reason}",
                hint="Start a runtime with `hmapdev run`, or name another with --to URL.",
            ) from None
        if response.status == 401:
            response.close()
            raise HmapError(
                f"{self.url} did not accept the token",
                hint=f"Give the runtime's --home, or set {TOKEN_VARIABLE} to the manage_token "
                "in its secrets.json. For a kernel's WebUI, set it to the api_key.",
            )
        return response

    def _send(self, request: urllib.request.Request) -> HTTPResponse:
        response: HTTPResponse = self._opener.open(request, timeout=_TIMEOUT_SECONDS)
        return response

    def plugins(self) -> list[Record]:
        return list(self.request("GET", "/plugins") or ())

    def status(self, name: str | None) -> list[Record]:
        """A real kernel gives less: only what its list of plugins holds."""
        if self.is_kernel:
            records = [record for record in self.plugins() if name in (None, record.get("name"))]
            if name and not records:
                raise HmapError(f"{self.url} has no plugin {name!r}")
            return records
        if name:
            return [self.request("GET", f"{plugin_path(name)}/status")]
        return list(self.request("GET", "/status")["plugins"])

    def warnings(self) -> list[str]:
        """What is wrong that is no plugin's fault."""
        return [] if self.is_kernel else list(self.request("GET", "/status").get("warnings", ()))

    def install(self, bundle: Path, url: str = "", **options: object) -> Record:
        """Install or upgrade. `url` is where a kernel on another machine can get the same file."""
        if not self.is_kernel:
            return dict(self.request("POST", "/plugins", bundle, overwrite=True, **options))
        try:
            answer = dict(self.request("POST", "/plugins", bundle))
        except RefusedError as error:
            if error.body.get("action") != "remove_first":
                raise
            answer = self._replace_in_kernel(bundle, url, error.body)
        if "checksum" in answer and answer["checksum"] != sha256_of(bundle):
            raise HmapError(
                f"the kernel installed other bytes as {answer.get('name')} than were checked",
                hint="The file changed on its way. Remove the plugin, or install it again.",
            )
        return answer

    def _replace_in_kernel(self, bundle: Path, url: str, refusal: Record) -> Record:
        """A path will not do: the packaged kernel sees neither home folders nor our /tmp."""
        from hmapdev.runtime.manage.offering import offering

        sources: list[AbstractContextManager[str]] = [nullcontext(url)] if url else []
        if self.is_local:
            sources.insert(0, offering(bundle, self.url))
        elif self.url.startswith("http:"):  # Our offer must not undo the owner's choice of TLS.
            sources.append(offering(bundle, self.url))
        why = "hmapdev offers no file in plain HTTP to a kernel that it reaches by https"
        for source in sources:
            try:
                with source as address:
                    return dict(
                        self.request("POST", "/plugins", {"url": address, "overwrite": True})
                    )
            except RefusedError as error:
                if error.status != 500:
                    raise
                why = error.message
            except OSError as error:
                why = str(error)
        raise HmapError(
            f"{refusal.get('name')} stays at {refusal.get('current')}: "
            f"a kernel has to download an upgrade, and could not ({why})",
            hint="Put the bundle where it can fetch it within 30 s, and install that URL. "
            "Or run this command on its machine.",
        )

    def start_in_kernel(self, installed: Record) -> Record:
        """Load what was just installed, if there is a route to. Raise if it did not start."""
        name = installed["name"]
        if installed.get("running_restored"):
            return installed
        if not installed.get("was_running"):
            if self.kind != "webui":
                return installed
            self.reload()
            (record,) = self.status(name)
            if record.get("loaded"):
                return installed | {"running_restored": True}
            if _is_held(record):
                reason = f"{name} is not running: it is disabled, stopped or started on demand"
                return installed | {"reason": reason, "hint": "Start it in the WebUI."}
        raise HmapError(
            f"{name} {installed['version']} is installed, but did not start",
            hint="The kernel's log says why. It keeps no earlier version: install one to go back.",
        )

    def switch(self, name: str, action: str) -> Record:
        """Enable or disable. Raise if a kernel has not then started what it enabled."""
        self.require_switches()
        answer = dict(self.request("POST", f"{plugin_path(name)}/{action}"))
        if self.is_kernel and action == "enable":
            for record in self.plugins():
                if record["name"] == name and not (record.get("loaded") or _is_held(record)):
                    why = f"{name} is enabled, but did not start"
                    raise HmapError(why, hint="The kernel's log says why.")
        return answer

    def reload(self) -> Record:
        self.require_switches()
        return dict(self.request("POST", "/plugins/reload" if self.is_kernel else "/reload"))

    def roll_back(self, name: str, **options: bool) -> Record:
        self.require_runtime("rollback route")
        if options.get("with_data"):
            self.require_snapshots()
        return dict(self.request("POST", f"{plugin_path(name)}/rollback", **options))


def _is_held(record: Record) -> bool:
    """Whether a kernel means not to run a plugin."""
    is_stopped = record.get("disabled") or record.get("runtime_stopped")
    return bool(is_stopped) or record.get("auto_start") is False


def _address_of(home: Path) -> str | None:
    """A killed runtime leaves its address behind, and a copy of a home has the original's."""
    path = home / ADDRESS_FILE
    return path.read_text() if path.exists() and is_occupied(home) else None


def plugin_path(name: str) -> str:
    return f"/plugins/{quote(name, safe='')}"


def _as_text(value: object) -> str:
    return json.dumps(value) if isinstance(value, bool) else str(value)


def _home_token(home: Path) -> str:
    match read_object(home / SECRETS_FILE):
        case {"manage_token": str(token)}:
            return token
    return ""
