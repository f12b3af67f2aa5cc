"""The `sdk` functions that need no kernel: the log, JSON and HTTP."""

import re
import sys
from typing import Any

from homeagent.errors import PluginError
from homeagent.wire import frames
from homeagent.wire.frames import Json
from homeagent_lua.declarations import Functions
from homeagent_lua.vm import to_python

_HTTP_SECONDS = 60
_LEVELS = {"debug": "DEBUG", "warn": "WARNING", "warning": "WARNING", "error": "ERROR"}


class LuaValue:
    """The hint for an argument that is wanted unconverted."""


def _log(level: str, message: str) -> None:
    print(f"{_LEVELS.get(level.lower(), 'INFO')} {message}", file=sys.stderr)


def _encode(value: LuaValue) -> bytes:
    try:
        return frames.dumps(to_python(value, empty=list))
    except (PluginError, ValueError):
        return b"null"


def _decode(text: str) -> Any:
    # The kernel's decoder loses these characters, and authors should see that before they ship.
    lossy = re.sub(r"(\\u[0-9a-fA-F]{4})|\\.", lambda found: "?" if found[1] else found[0], text)
    try:
        return frames.loads(lossy.encode())
    except (ValueError, RecursionError):
        return None


def _get(url: str) -> Json:
    return _fetch(url, None, {})


def _post(url: str, body: bytes, content_type: str = "application/json") -> Json:
    answer = _fetch(url, body, {"Content-Type": content_type})
    del answer["headers"]
    return answer


def _fetch(url: str, body: bytes | None, headers: dict[str, str]) -> Json:
    from http.client import HTTPException
    from urllib.error import HTTPError
    from urllib.parse import quote
    from urllib.request import Request, urlopen

    if not url.lower().startswith(("http://", "https://")):
        raise PluginError(f"not an http or https address: {url}")
    try:
        request = Request(quote(url, safe="%/:?#[]@!$&'()*+,;="), body, headers)
        try:
            response = urlopen(request, timeout=_HTTP_SECONDS)
        except HTTPError as refusal:
            response = refusal
        with response:
            return {
                "status": response.status,
                "body": response.read(),
                "headers": dict(response.headers),
            }
    except (OSError, ValueError, HTTPException) as error:
        raise PluginError(str(error)) from None


EARLY: Functions = {"log": _log, "json.encode": _encode, "json.decode": _decode}
HTTP: Functions = {"http.get": _get, "http.post": _post}
