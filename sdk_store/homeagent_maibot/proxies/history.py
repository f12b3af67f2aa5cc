"""`ctx.message`."""

import time
from typing import Any

from homeagent import KernelError, PluginError
from homeagent.onebot import inline
from homeagent.wire import frames
from homeagent.wire.frames import Json
from homeagent_maibot import messages
from homeagent_maibot.host import MaiBotHost, log
from homeagent_maibot.proxies.registry import capability
from homeagent_maibot.segments import MEDIA

_DAY = 24 * 3600
_TRUNCATED_AT = 200


def _message(host: MaiBotHost, row: Json) -> Json:
    nickname = row["user_nickname"] or (row["is_bot"] and host.chat.state["bot"]["bot_name"])
    event = row | {
        "post_type": "message",
        "self_id": row["account_id"],
        "time": row["timestamp"],
        "sender": {"nickname": nickname, "card": row["user_cardname"]},
        "message": frames.loads((row["segments"] or "[]").encode()),
        "plain_text": row["processed_plain_text"],
        "extra": frames.loads((row["extra"] or "{}").encode()),
    }
    return messages.from_event(host, event) | {"session_id": row["session_id"]}


def _seconds(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        raise PluginError(f"{value!r} is not a time in seconds since the epoch") from None


@capability("message.get_by_time", "messages")
@capability("message.get_by_time_in_chat", "messages")
async def between(
    host: MaiBotHost, start_time: Any, end_time: Any, chat_id: str | None = None, **given: Any
) -> list[Json]:
    """Oldest first. A limit keeps the latest, unless `limit_mode` is `earliest`."""
    filters: Json = {"timestamp >=": _seconds(start_time), "timestamp <=": _seconds(end_time)}
    filters |= {} if chat_id is None else {"session_id": chat_id}
    filters |= {"is_bot": 0} if given.get("filter_mai") else {}
    order = "" if given.get("limit_mode") == "earliest" else "-"
    options = {"order_by": [f"{order}timestamp"], "limit": given.get("limit", 0)}
    rows = await host.select("messages", filters, **options)
    return [_message(host, row) for row in (reversed(rows) if order else rows)]


@capability("message.get_recent", "messages")
async def recent(host: MaiBotHost, chat_id: str, **given: Any) -> list[Json]:
    return await between(host, time.time() - _DAY, time.time(), chat_id, **given)


@capability("message.count_new", "count")
async def count_new(host: MaiBotHost, chat_id: str, since: Any) -> int:
    filters = {"session_id": chat_id, "timestamp >": _seconds(since)}
    return int(await host.service("table.count", table="messages", filters=filters))


@capability("message.get_by_id", "message")
async def by_id(host: MaiBotHost, message_id: str, **given: Any) -> Json | None:
    chat = given.get("chat_id") or given.get("stream_id")
    filters = {"message_id": str(message_id)} | ({"session_id": chat} if chat else {})
    if not (rows := await host.select("messages", filters, order_by=["-id"], limit=1)):
        return None
    message = _message(host, rows[0])
    for item in message["raw_message"] if given.get("include_binary_data") else ():
        if item["type"] in MEDIA:
            try:
                content = await host.service("media.read", hash=item["hash"], url=item.get("url"))
                item |= {"binary_data_base64": content, "hash": inline.digest(content)}
            except KernelError as error:
                log.warning("message %s has lost its %s: %s", message_id, item["type"], error)
    return message


@capability("message.build_readable", "text")
async def readable(host: MaiBotHost, messages: list[Json] | None = None, **given: Any) -> str:
    lines = []
    for message in await between(host, **given) if messages is None else messages:
        user, text = message["message_info"]["user_info"], message.get("processed_plain_text", "")
        name = user.get("user_cardname") or user["user_nickname"]
        if given.get("replace_bot_name", True) and user["user_id"] == message.get("account_id"):
            name = f"{name}(你)"
        if given.get("truncate") and len(text) > _TRUNCATED_AT:
            text = f"{text[:_TRUNCATED_AT]}…"
        when = _when(_seconds(message.get("timestamp", 0)), given.get("timestamp_mode", "relative"))
        lines.append(f"[{when}] {name}: {text}")
    return "\n".join(lines)


def _when(moment: float, mode: str) -> str:
    if mode != "relative":
        form = "%H:%M:%S" if mode == "normal_no_YMD" else "%Y-%m-%d %H:%M:%S"
        return time.strftime(form, time.localtime(moment))
    age = time.time() - moment
    units = ((_DAY, "天"), (3600, "小时"), (60, "分钟"))
    return next((f"{int(age // size)}{unit}前" for size, unit in units if age >= size), "刚刚")
