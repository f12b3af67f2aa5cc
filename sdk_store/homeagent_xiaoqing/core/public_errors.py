"""Log a failure in full, and tell the chat only how to find it there."""

import logging
import os
import re
import traceback
from collections.abc import Iterator, Mapping
from typing import Any

from homeagent.onebot import messages
from homeagent.wire import extensions as x

_HIDDEN = "***"
# Hiding shorter values would garble the log, and guard nothing.
_SHORTEST_SECRET = 4
_CREDENTIAL = re.compile(
    r"(://)[^/\s@]+(?=@)"
    r"""|(\bbearer\s+|(?:token|key|secret|password|appid|cookie)["']?\s*[=:]\s*["']?)[^\s&"',]+""",
    re.IGNORECASE,
)


def public_error_message(
    context: Any, exc: BaseException, *, component: str, logger: Any = None
) -> str:
    request_id = getattr(context, "request_id", None) or os.urandom(4).hex()
    detail = "".join(traceback.format_exception(exc)).rstrip()
    for secret in sorted(_strings(getattr(context, "secrets", None)), key=len, reverse=True):
        detail = detail.replace(secret, _HIDDEN)
    detail = _CREDENTIAL.sub(rf"\1\2{_HIDDEN}", detail)
    logger = logger or logging.getLogger("plugins")
    logger.error("%s failed in request %s\n%s", component, request_id, detail)
    return f"操作失败，请稍后重试（错误码：XQ-PLUGIN-UNEXPECTED；request_id：{request_id}）"


def public_error_response(
    context: Any, exc: BaseException, *, component: str, logger: Any = None
) -> x.Segments:
    return [messages.text(public_error_message(context, exc, component=component, logger=logger))]


def log_public_error(context: Any, exc: BaseException, *, component: str) -> None:
    public_error_message(context, exc, component=component)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _strings(item)
    elif isinstance(value, str) and len(value) >= _SHORTEST_SECRET:
        yield value
