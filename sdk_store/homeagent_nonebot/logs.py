"""Send NoneBot's log where every plugin's goes."""

import logging
from collections.abc import Callable
from typing import TYPE_CHECKING

from nonebot.log import default_filter, logger

from homeagent.handlers import report

if TYPE_CHECKING:
    from loguru import Message, Record

# Each is given the exceptions that are logged, and tells whether it has dealt with one.
catchers: list[Callable[[BaseException], bool]] = []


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
    if error and any(catch(error) for catch in catchers):
        return
    level = min(max(record["level"].no // 10 * 10, logging.DEBUG), logging.CRITICAL)
    log = logging.getLogger(record["name"])
    is_unhandled = error and record["name"] == "nonebot" and level >= logging.ERROR
    log.setLevel(logging.DEBUG)
    log.log(level, "%s: %s", log.name, record["message"], exc_info=None if is_unhandled else error)
    if error and is_unhandled:
        report(error)
