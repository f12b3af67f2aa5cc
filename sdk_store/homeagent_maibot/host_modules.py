"""`src.common.logger`, the one module of MaiBot's own that a plugin can import here."""

import logging
import sys
from types import ModuleType
from typing import Any

_LOGGING_KEYWORDS = ("exc_info", "stack_info", "stacklevel", "extra")


class FieldLogger(logging.LoggerAdapter):  # type: ignore[type-arg]  # Not generic in Python 3.10.
    """Takes any keyword as a field of the line, as MaiBot's structlog loggers do."""

    def process(self, message: Any, keywords: Any) -> tuple[Any, Any]:
        options = {key: keywords.pop(key) for key in _LOGGING_KEYWORDS if key in keywords}
        return message, options | {"extra": {"fields": {**(self.extra or {}), **keywords}}}

    def bind(self, **fields: Any) -> "FieldLogger":
        return FieldLogger(self.logger, {**(self.extra or {}), **fields})


def _append_fields(record: logging.LogRecord) -> bool:
    fields = [f"{key}={value!r}" for key, value in getattr(record, "fields", {}).items()]
    record.msg, record.args = " ".join([record.getMessage(), *fields]), ()
    return True


def get_logger(name: str | None = None) -> FieldLogger:
    logger = logging.getLogger(f"plugin.{name}")
    logger.addFilter(_append_fields)
    return FieldLogger(logger, {})


def install() -> None:
    src, common, logger = map(ModuleType, ("src", "src.common", "src.common.logger"))
    vars(src).update(__path__=[], common=common)
    vars(common).update(__path__=[], logger=logger)
    vars(logger).update(get_logger=get_logger)
    sys.modules.update({module.__name__: module for module in (src, common, logger)})
