"""`ctx.message`."""

import json
import time
from typing import Any

from homeagent import PluginError
from homeagent.wire.frames import Json
from homeagent_maibot import messages
from homeagent_maibot.host import MaiBotHost
from homeagent_maibot.proxies.registry import capability

_HOUR = 3600
_DAY = 24 * _HOUR
_TRUNCATED_AT = 200
_LISTING = "limit limit_mode filter_mai filter_command include_binary_data"


def _message(host: MaiBotHost, row: Json) -> Json:
    extra = {flag: bool(row[flag]) for flag in messages.FLAGS}
    extra["received_at"] = row["received_at"]
    extra["additional_config"] = json.loads(row["additional_config"] or "{}")
    nickname = host.bot_name if row["is_bot"] else row["user_nickname"]
    event = row | {
        "post_type": "message",
        "self_id": row["account_id"],
        "time": row["timestamp"],
        "sender": {"nickname": nickname, "card": row["user_cardname"]},
        "message": json.loads(row["segments"] or "[]"),
        "plain_text": row["processed_plain_text"],
        "extra": extra,
    }
    return messages.from_event(host, event) | {"session_id": row["session_id"]}


def _number(name: str, value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise PluginError(f"{name} must be a number, not {value!r}") from None


@capability("message.get_by_time", "messages", also=_LISTING)
@capability("message.get_by_time_in_chat", "messages", also=_LISTING)
async def between(
    host: MaiBotHost, start_time: Any, end_time: Any, chat_id: str | None = None, **given: Any
) -> list[Json]:
    """Oldest first. A limit keeps the latest, unless `limit_mode` is `earliest`."""
    filters: Json = {"timestamp >=": _number("start_time", start_time)}
    filters["timestamp <="] = _number("end_time", end_time)
    if chat_id is not None:
        filters["session_id"] = chat_id
    if given.get("filter_mai"):
        filters["is_bot"] = False
    if given.get("filter_command"):
        filters["is_command"] = False
    order = "timestamp" if given.get("limit_mode") == "earliest" else "-timestamp"
    rows = await host.select("messages", filters, order_by=[order], limit=given.get("limit", 0))
    found = [_message(host, row) for row in sorted(rows, key=lambda row: row["timestamp"])]
    if given.get("include_binary_data"):
        for message in found:
            await messages.add_bytes(host, message["raw_message"])
    return found


@capability("message.get_recent", "messages", also=_LISTING)
async def recent(host: MaiBotHost, chat_id: str, hours: Any = 24, **given: Any) -> list[Json]:
    now, span = time.time(), _number("hours", hours) * _HOUR
    if span < 0:
        raise PluginError("hours must not be negative")
    return await between(host, now - span, now, chat_id, **{"limit": 100} | given)


@capability("message.count_new", "count")
async def count_new(
    host: MaiBotHost, chat_id: str, since: Any = None, start_time: Any = 0, end_time: Any = None
) -> int:
    start = _number("since", start_time if since is None else since)
    filters = {"session_id": chat_id, "timestamp >": start}
    if end_time is not None:
        filters["timestamp <="] = _number("end_time", end_time)
    return int(await host.service("table.count", table="messages", filters=filters))


@capability("message.get_by_id", "message")
async def by_id(
    host: MaiBotHost,
    message_id: str,
    chat_id: str = "",
    stream_id: str = "",
    include_binary_data: bool = False,
) -> Json | None:
    filters = {"message_id": str(message_id)}
    if chat_id or stream_id:
        filters["session_id"] = chat_id or stream_id
    if not (rows := await host.select("messages", filters, order_by=["-id"], limit=1)):
        return None
    message = _message(host, rows[0])
    if include_binary_data:
        await messages.add_bytes(host, message["raw_message"])
    return message


@capability("message.build_readable", "text", also="chat_id start_time end_time limit")
async def readable(
    host: MaiBotHost,
    messages: list[Json] | None = None,
    replace_bot_name: bool = True,
    timestamp_mode: str = "relative",
    truncate: bool = False,
    **span: Any,
) -> str:
    if messages is None:
        if not span.get("chat_id"):
            raise PluginError("give messages or a chat_id")
        start, end = span.pop("start_time", 0), span.pop("end_time", time.time())
        messages = await between(host, start, end, **span)
    lines = []
    for message in messages:
        user = message["message_info"]["user_info"]
        text = (message.get("processed_plain_text") or "").strip()
        if replace_bot_name and host.bot_name:
            text = text.replace(host.bot_name, "你")
        line = f"{user.get('user_cardname') or user['user_nickname']}说：{text}"
        if timestamp_mode:
            moment = _number("timestamp", message.get("timestamp", 0))
            line = f"[{_when(moment, timestamp_mode)}] {line}"
        if truncate and len(line) > _TRUNCATED_AT:
            line = f"{line[:_TRUNCATED_AT]}......（内容太长了）"
        lines.append(line)
    return "\n".join(lines)


def _when(moment: float, mode: str) -> str:
    age = time.time() - moment
    if mode != "relative" or age >= 2 * _DAY:
        form = "%Y-%m-%d %H:%M:%S" if mode in ("normal", "relative") else "%H:%M:%S"
        return time.strftime(form, time.localtime(moment))
    for size, unit in ((_DAY, "天"), (_HOUR, "小时"), (60, "分钟")):
        if age >= size:
            return f"{int(age // size)}{unit}前"
    return "刚刚" if age < 20 else f"{int(age)}秒前"
