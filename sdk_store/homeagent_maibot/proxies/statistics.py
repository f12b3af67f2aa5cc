"""`ctx.statistics`, from the runtime's totals for each hour."""

import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

from homeagent import PluginError
from homeagent.wire.frames import Json
from homeagent_maibot.host import MaiBotHost
from homeagent_maibot.proxies.registry import capability

_TOKEN_LABELS = {
    "total_tokens": "总 token",
    "prompt_tokens": "输入 token",
    "completion_tokens": "输出 token",
    "request_count": "请求次数",
}
_METRICS = {"token": "total_tokens", "request": "count", "cost": "cost", "latency": "time_cost"}
# For each `group_by`, its column and its name in a title.
_GROUPS = {
    "model": ("model", "模型"),
    "module": ("module", "模块"),
    "provider": ("model_api_provider_name", "服务商"),
    "type": ("request_type", "请求类型"),
}
_MOST_DAYS, _MOST_ITEMS = 365, 50


def _bounded(name: str, value: Any, most: int) -> int:
    if not str(value).isdecimal() or not int(value):
        raise PluginError(f"{name} must be a whole number above 0")
    return min(int(value), most)


def _choice(name: str, value: str, choices: dict[str, Any]) -> Any:
    if value.lower() not in choices:
        raise PluginError(f"{name} must be one of {', '.join(choices)}")
    return choices[value.lower()]


async def _totals(host: MaiBotHost, table: str, given: Json, **columns: list[str]) -> list[Json]:
    """Rows with a `bucket` and a `count`, for each hour and each value of the columns in `by`."""
    days = _bounded("days", given.get("days", 7), _MOST_DAYS)
    forms = {"day": "%Y-%m-%d 00:00:00", "hour": "%Y-%m-%d %H:00:00"}
    form = _choice("bucket", given.get("bucket", "day"), forms)
    since = time.time() - days * 24 * 3600
    offset = time.localtime().tm_gmtoff
    rows = await host.service("table.hourly", table=table, since=since, offset=offset, **columns)
    return [row | {"bucket": time.strftime(form, time.localtime(row["hour"]))} for row in rows]


async def _usage(host: MaiBotHost, given: Json) -> list[Json]:
    by = ["model_assign_name", "model_name", "model_api_provider_name", "request_type"]
    sums = ["prompt_tokens", "completion_tokens", "total_tokens", "cost", "time_cost"]
    rows = await _totals(host, "model_usage", given, by=by, sums=sums)
    for row in rows:
        row["model"] = row["model_assign_name"] or row["model_name"]
        row["module"] = row["request_type"].partition(".")[0]
        row["request_count"] = row["count"]
    return rows


def _grouped(rows: list[Json], column: str) -> dict[str, list[Json]]:
    groups = defaultdict(list)
    for row in rows:
        groups[row[column] or "Unknown"].append(row)
    return groups


def _sum(rows: list[Json], column: str) -> Any:
    return sum(row[column] for row in rows)


def _mean_time(rows: list[Json], column: str = "time_cost") -> float:
    return float(_sum(rows, column) / (_sum(rows, "count") or 1))


def _largest(rows: list[Json], by: str, column: str, top: Any) -> dict[str, list[Json]]:
    groups = _grouped(rows, by)
    labels = sorted(groups, key=lambda label: (-_sum(groups[label], column), label))
    return {label: groups[label] for label in labels[: _bounded("the limit", top, _MOST_ITEMS)]}


def _series(
    groups: dict[str, list[Json]], column: str, measure: Callable[[list[Json], str], Any] = _sum
) -> Json:
    timestamps = sorted({row["bucket"] for rows in groups.values() for row in rows})
    values: dict[str, list[float]] = {}
    labels, points = {}, 0
    for label, rows in groups.items():
        key = re.sub(r"\W+", "_", label).strip("_") or "unknown"
        key = f"{key}_{len(values) + 1}" if key in values else key
        buckets = _grouped(rows, "bucket")
        points += len(buckets)
        values[key] = [float(measure(buckets[each], column)) for each in timestamps]
        labels[key] = label
    series = {"timestamps": timestamps, "values_by_key": values, "labels_by_key": labels}
    return series | {"total": sum(map(sum, values.values())), "source_count": points}


def _columns(rows: list[Json], labels: dict[str, str]) -> Json:
    """A series with a line for each column. The first one makes the total."""
    buckets = _grouped(rows, "bucket")
    timestamps = sorted(buckets)
    values = {key: [float(_sum(buckets[each], key)) for each in timestamps] for key in labels}
    series = {"timestamps": timestamps, "values_by_key": values, "labels_by_key": labels}
    return series | {"total": sum(next(iter(values.values()))), "source_count": len(timestamps)}


@capability("statistics.local.models", "models", also="days")
async def models(host: MaiBotHost, limit: int = 10, **given: Any) -> list[Json]:
    return [
        {
            "model_name": name,
            "request_count": _sum(rows, "count"),
            "total_cost": float(_sum(rows, "cost")),
            "total_tokens": _sum(rows, "total_tokens"),
            "avg_response_time": _mean_time(rows),
        }
        for name, rows in _largest(await _usage(host, given), "model", "count", limit).items()
    ]


@capability("statistics.local.model_trend", "series", also="days bucket")
async def model_trend(
    host: MaiBotHost,
    top_models: int = 10,
    metric: str = "token",
    module_name: str = "",
    **given: Any,
) -> Json:
    column = _choice("metric", metric, _METRICS)
    rows = [row for row in await _usage(host, given) if module_name in ("", row["module"])]
    if column == "time_cost":
        return _series(_largest(rows, "model", "count", top_models), column, _mean_time)
    return _series(_largest(rows, "model", column, top_models), column)


@capability("statistics.local.token_trend", "series", also="days bucket")
async def token_trend(
    host: MaiBotHost, group_by: str = "", top_items: int = 10, **given: Any
) -> Json:
    rows = await _usage(host, given)
    if not group_by:
        return _columns(rows, _TOKEN_LABELS)
    by, _ = _choice("group_by", group_by, _GROUPS)
    return _series(_largest(rows, by, "total_tokens", top_items), "total_tokens")


@capability("statistics.local.token_distribution", "distribution", also="days")
async def token_distribution(
    host: MaiBotHost, group_by: str = "model", top_items: int = 10, **given: Any
) -> Json:
    by, name = _choice("group_by", group_by, _GROUPS)
    rows, top = await _usage(host, given), _bounded("top_items", top_items, _MOST_ITEMS)
    groups, pies = _grouped(rows, by), []
    for title, column in (
        (f"Token 按{name}分布", "total_tokens"),
        (f"请求次数按{name}分布", "count"),
    ):
        ranked = Counter({label: _sum(groups[label], column) for label in groups}).most_common()
        slices = [*ranked[:top], ("其他", sum(value for _, value in ranked[top:]))]
        data = [{"name": label, "value": value} for label, value in slices if value]
        pies.append({"title": title, "data": data})
    return {"pies": pies, "total": _sum(rows, "total_tokens"), "source_count": len(groups)}


@capability("statistics.local.message_trend", "series", also="days bucket")
async def message_trend(host: MaiBotHost, top_chats: int = 10, **given: Any) -> Json:
    rows = await _totals(host, "messages", given, by=["session_id"])
    groups = {}
    for session_id, counts in _largest(rows, "session_id", "count", top_chats).items():
        chats = await host.select("chats", {"session_id": session_id})
        name = chats and (chats[0]["group_name"] or chats[0]["user_nickname"])
        groups[name if name and name not in groups else session_id] = counts
    return _series(groups, "count")


@capability("statistics.local.tool_trend", "series", also="days bucket")
async def tool_trend(host: MaiBotHost, top_tools: int = 10, **given: Any) -> Json:
    rows = await _totals(host, "tool_records", given, by=["tool_name"])
    return _series(_largest(rows, "tool_name", "count", top_tools), "count")


@capability("statistics.local.online_time_trend", "series", also="days bucket")
async def online_time_trend(host: MaiBotHost, **given: Any) -> Json:
    rows = await _totals(host, "online_time", given, sums=["duration_minutes"])
    hours = [row | {"online_hours": row["duration_minutes"] / 60} for row in rows]
    return _columns(hours, {"online_hours": "在线时长(小时)"})
