"""Check who sent an event. Secrets are compared in constant time."""

import hmac
import ipaddress


def signature(body: bytes, secret: str) -> str:
    """The value of the `X-Signature` header."""
    return f"sha1={hmac.new(secret.encode(), body, 'sha1').hexdigest()}"


def is_signed(body: bytes, header: str, secret: str) -> bool:
    return bool(secret) and _same(header, signature(body, secret))


def bears_token(authorization: str, token: str) -> bool:
    return bool(token) and _same(authorization, f"Bearer {token}")


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host or "").is_loopback
    except ValueError:
        return False


def _same(given: str, expected: str) -> bool:
    return hmac.compare_digest(given.encode("utf-8", "replace"), expected.encode())
