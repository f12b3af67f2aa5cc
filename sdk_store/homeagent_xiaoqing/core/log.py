"""Log messages that hold no free text or credential, whatever they are given."""

import re
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from datetime import date
from numbers import Number

from homeagent_xiaoqing.core.sensitive_audit import summarize_sensitive

_DEEPEST = 6
_PLAIN_VALUE = re.compile(r"[\w.:/@+-]{1,128}", re.ASCII)
_CREDENTIAL_KEY = re.compile(r"token|secret|passw|cookie|auth|credential|key")
# What a user or a model wrote, or where something is, may look like a plain word.
_CONTENT_KEY = re.compile(
    r"text|content|message|msg|reply|prompt|response|raw|input|output|query|title|body|detail"
    r"|summary|reason|description|command|cmd|payload|path|ur[il]|host"
    r"|(?:^|nick|user_|sender_|display_)name$|card"
)
_LABEL_ENDINGS = ("_id", "_code", "_count", "_kind", "_type", "_status")


class LogEvent:
    """Its text is made at once, so that it keeps none of the values."""

    def __init__(self, name: str, /, **fields: object) -> None:
        self.name = name
        self._text = " ".join([name, *_pairs(fields, ())])

    def __str__(self) -> str:
        return self._text

    __repr__ = __str__


def log_scope(request_id: str | None) -> AbstractContextManager[None]:
    """It has no effect, since the lines of a plugin's log carry no request's id here."""
    return nullcontext()


def _pairs(fields: Mapping[str, object], parents: tuple[str, ...]) -> Iterator[str]:
    for key, value in fields.items():
        path = (*parents, re.sub(r"[^\w.-]", "_", str(key), flags=re.ASCII))
        if isinstance(value, Mapping) and len(path) < _DEEPEST:
            yield from _pairs(value, path)
        elif value is not None:
            yield f"{'.'.join(path)}={_shown(value, any(map(_is_private, path)))}"


def _is_private(key: str) -> bool:
    key = key.lower()
    is_content = _CONTENT_KEY.search(key) and not key.endswith(_LABEL_ENDINGS)
    return bool(is_content or _CREDENTIAL_KEY.search(key))


def _shown(value: object, is_private: bool) -> str:
    if isinstance(value, Number):
        return str(value)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, BaseException):
        return type(value).__name__
    if isinstance(value, Mapping | list | tuple | set | frozenset):
        return f"[{len(value)} items]"
    if isinstance(value, str) and not is_private and _PLAIN_VALUE.fullmatch(value):
        return value
    summary = summarize_sensitive(value if isinstance(value, bytes) else str(value))
    return f"<{summary.length}#{summary.fingerprint[-8:]}>"
