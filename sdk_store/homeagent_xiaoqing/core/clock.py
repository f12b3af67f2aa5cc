"""The time where the bot's owner lives."""

from datetime import datetime
from typing import Any

DEFAULT_CONFIG_TIMEZONE = "Asia/Shanghai"
WEEKDAY_NAMES = "一二三四五六日"


def now_in_configured_timezone(context: Any) -> datetime:
    from zoneinfo import ZoneInfo  # Every plugin imports this module, and few ask the time.

    try:
        zone = ZoneInfo(context.get_settings_snapshot().config["timezone"])
    except (AttributeError, LookupError, TypeError, ValueError):
        zone = ZoneInfo(DEFAULT_CONFIG_TIMEZONE)
    return datetime.now(zone)
