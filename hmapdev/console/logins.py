"""Who may use the page. A code from a link, or the management token, is traded for a session.

A session is a bearer token and not a cookie: a browser sends a cookie to every port of a host,
even one that a plugin listens on, and adds it to requests that other sites make. It is signed with
the management token, so it outlives a restart, and ends when that token is changed.
"""

import hmac
import re
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from hmapdev.base.files import write_atomic

# Whatever collects the terminal's output may keep a link that nobody opened.
CODE_SECONDS = 3600
SESSION_SECONDS = 7 * 24 * 3600

# When it expires, and what tells it from others.
_NAME = r"[0-9]{1,12}\.[0-9a-f]{16}"
_SESSION = re.compile(rf"session\.({_NAME})\.([0-9a-f]{{64}})")


class Logins:
    def __init__(self, management_token: Callable[[], str], ended_file: Path) -> None:
        self._ended_file = ended_file
        self._ended: set[str] = set()
        with suppress(FileNotFoundError):
            self._ended.update(re.findall(_NAME, ended_file.read_text(errors="replace")))
        self._management_token = management_token
        self._key_without_token = secrets.token_hex()
        self._code_expiries: dict[str, float] = {}

    def new_code(self) -> str:
        # Hex, since a terminal leaves a trailing `-` out of a link.
        code = secrets.token_hex(16)
        self._code_expiries[code] = time.time() + CODE_SECONDS
        return code

    def redeem(self, code: str) -> bool:
        return time.time() < self._code_expiries.pop(code, 0)

    def new_session(self) -> str:
        name = f"{int(time.time()) + SESSION_SECONDS}.{secrets.token_hex(8)}"
        return f"session.{name}.{self._signature(name)}"

    def is_session(self, token: str) -> bool:
        if not (parts := _SESSION.fullmatch(token)):
            return False
        name, signature = parts.groups()
        is_ours = hmac.compare_digest(signature, self._signature(name))
        return is_ours and _is_in_date(name) and name not in self._ended

    def end(self, token: str) -> None:
        """Copies of it stop working too, even after a restart."""
        if parts := _SESSION.fullmatch(token):
            self._ended = {parts[1], *filter(_is_in_date, self._ended)}
            write_atomic(self._ended_file, "\n".join(sorted(self._ended)).encode())

    @staticmethod
    def looks_like_session(token: str) -> bool:
        """True even of one that has ended while its request was being answered."""
        return bool(_SESSION.fullmatch(token))

    def _signature(self, name: str) -> str:
        key = self._management_token() or self._key_without_token
        return hmac.new(key.encode(), f"session.{name}".encode(), "sha256").hexdigest()


def _is_in_date(name: str) -> bool:
    return time.time() < int(name.partition(".")[0])
