"""Send NoneBot's log where every plugin's goes."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from nonebot.log import default_filter, logger

from homeagent.handlers import report

if TYPE_CHECKING:
    from loguru import Message, Record

_import_errors: list[list[BaseException]] = []


@contextmanager
def import_errors() -> Iterator[list[BaseException]]:
    """NoneBot only logs why a plugin did not load. In this block, that is collected instead."""
    _import_errors.append([])
    try:
        yield _import_errors[-1]
    finally:
        _import_errors.pop()


def forward() -> None:
    logger.remove()
    logger.add(_write, level="DEBUG", filter=_is_wanted, format=lambda _: "{message}")


def _is_wanted(record: "Record") -> bool:
    """NoneBot itself notes every message with its text, which the bot's log must not keep."""
    is_routine = record["name"] == "nonebot" and record["level"].no < logging.WARNING
    return not is_routine and bool(default_filter(record))


def _write(message: "Message") -> None:
    record = message.record
    error = record["exception"] and record["exception"].value
    if error and _import_errors and record["function"] == "load_plugin":
        _import_errors[-1].append(error)
        return
    level = min(max(record["level"].no // 10 * 10, logging.DEBUG), logging.CRITICAL)
    log = logging.getLogger(record["name"])
    is_unhandled = error and record["name"] == "nonebot" and level >= logging.ERROR
    log.setLevel(logging.DEBUG)
    log.log(level, "%s: %s", log.name, record["message"], exc_info=None if is_unhandled else error)
    if error and is_unhandled:
        report(error)
