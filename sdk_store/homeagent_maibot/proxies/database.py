"""`ctx.db`: the runtime's tables, in the shape of MaiBot's models."""

import json
from datetime import datetime
from typing import Any, NamedTuple

from homeagent import PluginError
from homeagent.wire.frames import Json
from homeagent_maibot import segments
from homeagent_maibot.host import MaiBotHost, log, plain
from homeagent_maibot.proxies.registry import capability


class Model(NamedTuple):
    """Its columns, by how each is shown. The tables hold no NULL, and their times are seconds."""

    table: str
    as_stored: str
    none_if_empty: str = ""
    times: str = ""
    flags: str = ""

    @property
    def columns(self) -> list[str]:
        return f"id {self.as_stored} {self.none_if_empty} {self.times} {self.flags}".split()


_MODELS = {
    "Messages": Model(
        "messages",
        "message_id platform user_id user_nickname session_id processed_plain_text raw_content",
        "account_id scope user_cardname group_id group_name reply_to additional_config "
        "reply_frequency",
        times="timestamp received_at",
        flags="is_mentioned is_at is_emoji is_picture is_command is_notify",
    ),
    "PersonInfo": Model(
        "persons",
        "person_id platform user_id user_nickname know_counts",
        "person_name name_reason group_cardname memory_points",
        times="first_known_time last_known_time",
        flags="is_known",
    ),
    "ModelUsage": Model(
        "model_usage",
        "model_name model_api_provider_name session_id request_type time_cost cost prompt_tokens "
        "completion_tokens total_tokens prompt_cache_hit_tokens prompt_cache_miss_tokens",
        "model_assign_name task_name",
        times="timestamp",
        flags="prompt_cache_enabled",
    ),
    "ChatSession": Model(
        "chats",
        "session_id platform",
        "user_id user_nickname user_cardname group_id group_name account_id scope",
        times="created_timestamp last_active_timestamp",
    ),
    "Images": Model(
        "images",
        "image_hash description full_path image_type query_count",
        times="record_time register_time last_used_time",
        flags="is_registered is_banned no_file_flag vlm_processed",
    ),
    "ToolRecord": Model(
        "tool_records", "tool_id session_id tool_name", "tool_reasoning tool_data", "timestamp"
    ),
    "OnlineTime": Model(
        "online_time", "duration_minutes", times="timestamp start_timestamp end_timestamp"
    ),
}
# What MaiBot learns by itself, and this bot never does.
_ALWAYS_EMPTY = (
    *("Expression", "Jargon", "BinaryData"),
    *("BotPlatformAccount", "ModelTaskUsage", "HighFrequencyTerm"),
)
_ORDERED = "filters order_by limit single_result"


def _shown(host: MaiBotHost, model: Model, row: Json) -> Json:
    shown = {name: row.get(name) for name in model.columns}
    for name in model.none_if_empty.split():
        shown[name] = row[name] or None
    for name in model.times.split():
        shown[name] = datetime.fromtimestamp(row[name]).isoformat() if row[name] else None
    for name in model.flags.split():
        shown[name] = bool(row[name])
    if "raw_content" in shown:
        import msgpack

        stored = json.loads(row["segments"] or "[]")
        shown["raw_content"] = msgpack.packb(segments.from_onebot(stored))
        if row["is_bot"]:
            shown["user_nickname"] = host.bot_name
    return shown


def _stored(model: Model, given: Json) -> Json:
    stored: Json = {}
    for name, value in given.items():
        if name == "raw_content":
            import msgpack

            stored["segments"] = segments.to_onebot(msgpack.unpackb(value))
        elif name in model.times.split():
            stored[name] = _seconds(name, value)
        else:
            stored[name] = plain(value)
    return stored


def _seconds(name: str, value: Any) -> float:
    try:
        moment = datetime.fromisoformat(value) if isinstance(value, str) else value
        return moment.timestamp() if isinstance(moment, datetime) else float(moment or 0)
    except (TypeError, ValueError):
        raise PluginError(f"{name} must be a time, not {value!r}") from None


def _nothing(query_type: str, single_result: bool) -> Any:
    if query_type == "get" and not single_result:
        return []
    return None if query_type in ("get", "create") else 0


@capability("database.query", "result", also=f"data {_ORDERED}")
@capability("database.get", "result", also=_ORDERED, query_type="get")
@capability("database.delete", "result", also="filters", query_type="delete")
@capability("database.count", "count", also="filters", query_type="count")
async def query(host: MaiBotHost, model_name: str, query_type: str = "get", **given: Any) -> Any:
    single = bool(given.get("single_result"))
    if query_type not in ("get", "create", "update", "delete", "count"):
        raise PluginError(f"there is no query_type {query_type}")
    if model_name in _ALWAYS_EMPTY and query_type != "create":
        return _nothing(query_type, single)
    if model_name not in _MODELS:
        raise PluginError(f"there is no model {model_name}, only: {', '.join(_MODELS)}")
    model, order = _MODELS[model_name], given.get("order_by", [])
    filters, data = given.get("filters", {}), given.get("data", {})
    order = [order] if isinstance(order, str) else order
    named = [*filters, *data, *(name.removeprefix("-") for name in order)]
    if unknown := [name for name in named if name not in model.columns]:
        # As in MaiBot, the plugin gets an empty result, and only the log says why.
        log.warning("%s has no column %r", model_name, unknown[0])
        return _nothing(query_type, single)
    filters, data = _stored(model, filters), _stored(model, data)
    if query_type in ("count", "delete", "update"):
        service = f"table.{query_type}"
        return await host.service(service, table=model.table, filters=filters, data=data)
    if query_type == "create":
        filters = {"id": await host.service("table.insert", table=model.table, data=data)}
        single = True
    limit = 1 if single else given.get("limit")
    rows = await host.select(model.table, filters, order_by=order, limit=limit)
    shown = [_shown(host, model, row) for row in rows]
    return next(iter(shown), None) if single else shown


@capability("database.save", "result")
async def save(
    host: MaiBotHost, model_name: str, data: Json, key_field: str = "", key_value: Any = None
) -> Any:
    """Update the row with that key, or else make one."""
    key = {key_field: key_value} if key_field and key_value is not None else {}
    row = await query(host, model_name, filters=key, single_result=True) if key else None
    if not row:
        return await query(host, model_name, "create", data=key | data)
    if not await query(host, model_name, "update", filters={"id": row["id"]}, data=data):
        return None
    return await query(host, model_name, filters={"id": row["id"]}, single_result=True)
