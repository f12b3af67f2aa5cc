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

# Whatever collects the terminal's output may keep a link that nobody opened.
CODE_SECONDS = 3600
SESSION_SECONDS = 7 * 24 * 3600

_SESSION = re.compile(r"session\.([0-9]{1,12})\.([0-9a-f]{64})")


class Logins:
    def __init__(self, management_token: Callable[[], str]) -> None:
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
        expiry = str(int(time.time()) + SESSION_SECONDS)
        return f"session.{expiry}.{self._signature(expiry)}"

    def is_session(self, token: str) -> bool:
        if not (parts := _SESSION.fullmatch(token)):
            return False
        expiry, signature = parts.groups()
        return hmac.compare_digest(signature, self._signature(expiry)) and time.time() < int(expiry)

    @staticmethod
    def looks_like_session(token: str) -> bool:
        """True even of one that has ended while its request was being answered."""
        return bool(_SESSION.fullmatch(token))

    def _signature(self, expiry: str) -> str:
        key = self._management_token() or self._key_without_token
        return hmac.new(key.encode(), f"session.{expiry}".encode(), "sha256").hexdigest()
