"""`ctx.db`."""

from typing import Any

from homeagent import PluginError
from homeagent.wire.frames import Json
from homeagent_maibot.host import MaiBotHost, plain
from homeagent_maibot.proxies.registry import capability

_TABLES = {"Messages": "messages", "PersonInfo": "persons", "ModelUsage": "model_usage"}


def _table(model_name: str) -> str:
    if model_name not in _TABLES:
        raise PluginError(f"there is no model {model_name}, only: {', '.join(_TABLES)}")
    return _TABLES[model_name]


@capability("database.query", "result")
@capability("database.get", "result", query_type="get")
@capability("database.delete", "result", query_type="delete")
@capability("database.count", "count", query_type="count")
async def query(host: MaiBotHost, model_name: str, query_type: str, **given: Any) -> Any:
    table, filters = _table(model_name), plain(given.get("filters", {}))
    data, single = plain(given.get("data", {})), given.get("single_result")
    if query_type in ("count", "delete", "update"):
        return await host.service(f"table.{query_type}", table=table, filters=filters, data=data)
    if query_type == "create":
        filters, single = {"id": await host.service("table.insert", table=table, data=data)}, True
    elif query_type != "get":
        raise PluginError(f"there is no query_type {query_type}")
    order = given.get("order_by", [])
    options = {"order_by": [order] if isinstance(order, str) else order}
    rows = await host.select(table, filters, limit=1 if single else given.get("limit"), **options)
    return next(iter(rows), None) if single else rows


@capability("database.save", "result")
async def save(
    host: MaiBotHost, model_name: str, data: Json, key_field: str = "", key_value: Any = None
) -> Any:
    """Update the row with that key, or else make one."""
    key = {key_field: key_value} if key_field and key_value is not None else {}
    row = await query(host, model_name, "get", filters=key, single_result=True) if key else None
    if not row:
        return await query(host, model_name, "create", data=key | data)
    await query(host, model_name, "update", filters={"id": row["id"]}, data=data)
    return row | data
