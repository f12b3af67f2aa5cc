"""`ctx.chat`, `ctx.person` and `ctx.frequency`."""

import json
import time
from contextlib import suppress
from typing import Any

from homeagent import KernelError, PluginError
from homeagent.wire.chats import Address, person_id
from homeagent.wire.frames import Json
from homeagent_maibot.host import MaiBotHost
from homeagent_maibot.proxies.registry import capability

_AVATARS = {
    "user": "https://q1.qlogo.cn/g?b=qq&nk={0}&s=640",
    "group": "https://p.qlogo.cn/gh/{0}/{0}/640",
}
_DAY = 24 * 3600
_STREAM_COLUMNS = (*Address._fields, "session_id", "group_name", "user_nickname", "user_cardname")


async def _streams(host: MaiBotHost, platform: str, filters: Json, **options: Any) -> list[Json]:
    place = {} if platform == "all_platforms" else {"platform": platform}
    return [
        {key: row[key] or None for key in _STREAM_COLUMNS}
        | {"stream_id": row["session_id"], "is_group_session": bool(row["group_id"])}
        | {"chat_type": "group" if row["group_id"] else "private"}
        for row in await host.select("chats", place | filters, **options)
    ]


@capability("chat.get_all_streams", "streams", filters={})
@capability("chat.get_group_streams", "streams", filters={"user_id": ""})
@capability("chat.get_private_streams", "streams", filters={"group_id": ""})
async def list_streams(host: MaiBotHost, filters: Json, platform: str = "qq") -> list[Json]:
    return await _streams(host, platform, filters)


@capability("chat.get_stream_by_group_id", "stream", also="group_id account_id scope")
@capability("chat.get_stream_by_user_id", "stream", also="user_id account_id scope")
async def find_stream(host: MaiBotHost, platform: str = "qq", **given: Any) -> Json | None:
    filters = {key: str(given.get(key, "")) for key in ("group_id", "user_id")}
    filters |= {key: str(given[key]) for key in ("account_id", "scope") if given.get(key)}
    return next(iter(await _streams(host, platform, filters, order_by=["-id"], limit=1)), None)


@capability("chat.open_session", also="group_id user_id account_id scope")
async def open_session(
    host: MaiBotHost, platform: str = "qq", chat_type: str = "", **given: Any
) -> Json:
    """With no account named, a chat that is already known on any account will do."""
    is_group = chat_type == "group" or (chat_type != "private" and given.get("group_id"))
    key = "group_id" if is_group else "user_id"
    if not (platform and given.get(key)):
        raise PluginError("give a platform, and a group's group_id or a private chat's user_id")
    place = {name: str(given.get(name, "")) for name in (key, "account_id", "scope")}
    stream = await find_stream(host, platform, **place)
    created = stream is None
    if created:
        address = Address(**{"platform": platform, "group_id": "", "user_id": ""} | place)
        row = address._asdict() | {
            "session_id": address.session_id,
            "created_timestamp": time.time(),
        }
        with suppress(KernelError):  # Another call may have just made it.
            await host.service("table.insert", table="chats", data=row)
        stream = await find_stream(host, platform, **place)
    if stream is None:
        raise PluginError("the chat could not be stored")
    return stream | {"created": created, "stream": stream}


# An avatar's address is the same for every account, and is never cached.
@capability("chat.get_avatar", "avatar", also="account_id scope force_refresh")
async def avatar(
    host: MaiBotHost, platform: str, target_id: str, target_type: str = "user", **_: Any
) -> Json:
    if platform != "qq" or target_type not in _AVATARS:
        return {"status": "unsupported", "url": None, "expires_at": 0.0}
    if not str(target_id).isdecimal():
        return {"status": "missing", "url": None, "expires_at": 0.0}
    url = _AVATARS[target_type].format(target_id)
    return {"status": "available", "url": url, "expires_at": time.time() + _DAY}


@capability("person.get_id", "person_id")
async def id_of(host: MaiBotHost, platform: str, user_id: str) -> str:
    return person_id(platform, str(user_id))


@capability("person.get_id_by_name", "person_id")
async def id_by_name(host: MaiBotHost, person_name: str) -> str:
    rows = await host.select("persons", {"person_name": person_name}, limit=1)
    return str(rows[0]["person_id"]) if rows else ""


@capability("person.get_value", "value")
async def value_of(host: MaiBotHost, person_id: str, field_name: str, default: Any = None) -> Any:
    rows = await host.select("persons", {"person_id": person_id})
    row = rows[0] if rows else {}
    person = {
        "person_id": person_id,
        "is_known": bool(row.get("is_known")),
        "person_name": row.get("person_name") or f"未知用户{person_id[:4]}",
        "nickname": row.get("user_nickname", ""),
        "platform": row.get("platform", ""),
        "user_id": row.get("user_id", ""),
        "name_reason": row.get("name_reason") or None,
        "know_times": row.get("know_counts", 0),
        "know_since": None,
        "last_know": None,
        "memory_points": json.loads(row.get("memory_points") or "[]"),
        "group_cardname_list": json.loads(row.get("group_cardname") or "[]"),
    }
    if field_name not in person:
        raise PluginError(f"a person has no {field_name}, only: {', '.join(person)}")
    return default if person[field_name] is None else person[field_name]


# The bot's own talk value is 1, so a chat's is its adjustment.
@capability("frequency.get_current_talk_value", "value")
@capability("frequency.get_adjust", "value")
@capability("frequency.set_adjust", "value")
async def adjustment(host: MaiBotHost, chat_id: str, value: float | None = None) -> float:
    return float(await host.service("bot.chance", session_id=chat_id, value=value))
