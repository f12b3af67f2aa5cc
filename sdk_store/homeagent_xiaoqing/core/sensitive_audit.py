"""Log that something sensitive happened, without logging the thing itself."""

import hmac
import logging
import os
import re
from typing import Any, NamedTuple

# Fingerprints can be compared within one run, and guessed at in none.
_KEY = os.urandom(32)


class SensitiveAuditSummary(NamedTuple):
    kind: str
    length: int
    byte_length: int
    fingerprint: str


def summarize_sensitive(value: str | bytes) -> SensitiveAuditSummary:
    if not isinstance(value, str | bytes | bytearray | memoryview):
        raise TypeError("a sensitive value must be text or bytes")
    kind = "text" if isinstance(value, str) else "bytes"
    data = value.encode("utf-8", "surrogatepass") if isinstance(value, str) else bytes(value)
    digest = hmac.digest(_KEY, kind.encode() + data, "sha256").hex()[:24]
    return SensitiveAuditSummary(kind, len(value), len(data), f"hmac-sha256:{digest}")


def safe_audit_id(value: object) -> str:
    """The value if it is a plain identifier, which cannot forge a line of the log; else `-`."""
    is_plain = value is not None and re.fullmatch(r"[\w.:-]{1,128}", str(value), re.ASCII)
    return str(value) if is_plain else "-"


def safe_request_id(context: object) -> str:
    return safe_audit_id(getattr(context, "request_id", None))


def safe_audit_label(value: object) -> str:
    is_plain = isinstance(value, str) and re.fullmatch(r"[a-z][a-z0-9_.:-]{0,95}", value)
    return str(value) if is_plain else "unknown"


def audit_error_type(exc: BaseException | None) -> str:
    return "-" if exc is None else safe_audit_id(type(exc).__name__)


def log_sensitive_operation(
    logger: Any,
    operation: str,
    *,
    payload: str | bytes | None = None,
    exc: BaseException | None = None,
    level: int = logging.INFO,
    **identifiers: object,
) -> None:
    fields = {"operation": operation, "error_type": audit_error_type(exc), **identifiers}
    if payload is not None:
        summary = summarize_sensitive(payload)._asdict()
        fields |= {f"payload_{name}": value for name, value in summary.items()}
    pairs = (f"{name}={safe_audit_id(value)}" for name, value in fields.items())
    logger.log(level if exc is None else logging.ERROR, "sensitive_audit %s", " ".join(pairs))
