"""`ctx.emoji`: one store of stickers, shared by all plugins."""

import random
import re
import time
from difflib import SequenceMatcher
from typing import Any

from homeagent import PluginError
from homeagent.onebot import inline
from homeagent.wire.frames import Json
from homeagent_maibot.host import MaiBotHost
from homeagent_maibot.proxies.models import complete
from homeagent_maibot.proxies.registry import capability

MAX_COUNT = 200
MAX_SIZE = 5 << 20

_ROUTE = "vlm"
_PROMPT = "这个表情包表达什么情绪？只写一到五个简短的标签，用逗号分隔，最贴切的在前。"


async def _index(host: MaiBotHost) -> list[Json]:
    return await host.select("emojis", {}, columns=["hash", "description", "emotion"])


async def _whole(host: MaiBotHost, entries: list[Json]) -> list[Json]:
    """One at a time, since all of them may not fit a single answer."""
    columns = ["hash", "base64", "description", "emotion"]
    return [
        row | {"emotion": next(iter(_words(row["emotion"])), "")}
        for entry in entries
        for row in await host.select("emojis", {"hash": entry["hash"]}, columns=columns)
    ]


@capability("emoji.get_all", "emojis")
async def everything(host: MaiBotHost) -> list[Json]:
    return await _whole(host, await _index(host))


@capability("emoji.get_random", "emojis")
async def some(host: MaiBotHost, count: int = 1) -> list[Json]:
    index = await _index(host)
    return await _whole(host, random.sample(index, max(0, min(count, len(index)))))


@capability("emoji.get_by_description", "emoji", also="limit")
async def nearest(host: MaiBotHost, description: str, **_: Any) -> Json | None:
    def likeness(entry: Json) -> int:
        text = f"{entry['emotion']} {entry['description']}"
        return SequenceMatcher(None, description, text, autojunk=False).find_longest_match().size

    # Of equals, the newest.
    best = max(reversed(await _index(host)), key=likeness, default=None)
    return next(iter(await _whole(host, [best])), None) if best and likeness(best) else None


@capability("emoji.get_count", "count")
async def count_all(host: MaiBotHost) -> int:
    return len(await _index(host))


@capability("emoji.get_info", "info")
async def info(host: MaiBotHost) -> Json:
    count = await count_all(host)
    return {"current_count": count, "max_count": MAX_COUNT, "available_emojis": count}


@capability("emoji.get_emotions", "emotions")
async def emotions(host: MaiBotHost) -> list[str]:
    return sorted({word for entry in await _index(host) for word in _words(entry["emotion"])})


@capability("emoji.register")
async def register(host: MaiBotHost, emoji_base64: str) -> Json:
    digest = inline.digest(emoji_base64) if 0 < len(emoji_base64) <= MAX_SIZE * 4 / 3 else ""
    if not digest:
        raise PluginError(f"an emoji is up to {MAX_SIZE >> 20} MiB, as base64")
    index = await _index(host)
    if any(entry["hash"] == digest for entry in index):
        nothing = dict.fromkeys(("description", "emotions", "hash"))
        return nothing | {"message": "already registered", "replaced": False}
    description, moods = await _describe(host, emoji_base64)
    row = {"hash": digest, "base64": emoji_base64, "description": description}
    await host.service("table.insert", table="emojis", data=row | {"emotion": ",".join(moods)})
    image = {"image_hash": digest, "image_type": "emoji"}
    await host.service("table.delete", table="images", filters=image)
    image |= {"description": description}
    times = dict.fromkeys(("record_time", "register_time"), time.time())
    flags = {"is_registered": True, "no_file_flag": True, "vlm_processed": bool(description)}
    await host.service("table.insert", table="images", data={**image, **times, **flags})
    replaced = len(index) >= MAX_COUNT
    if replaced:
        await delete(host, index[0]["hash"])
    message = (
        "registered" if description else "registered with no description: no model sees images"
    )
    outcome = {"message": message, "hash": digest, "replaced": replaced}
    return outcome | {"description": description, "emotions": moods}


@capability("emoji.delete")
async def delete(host: MaiBotHost, emoji_hash: str, keep_desc: bool = True) -> Json:
    if not await host.service("table.delete", table="emojis", filters={"hash": emoji_hash}):
        raise PluginError(f"there is no emoji {emoji_hash}")
    image = {"table": "images", "filters": {"image_hash": emoji_hash, "image_type": "emoji"}}
    if keep_desc:
        await host.service("table.update", data={"is_registered": False}, **image)
    else:
        await host.service("table.delete", **image)
    return {"message": "deleted", "hash": emoji_hash, "keep_desc": keep_desc}


async def _describe(host: MaiBotHost, image: str) -> tuple[str, list[str]]:
    routes = host.chat.state["routes"]
    if not any("image" in m["modalities"] for m in routes.get(_ROUTE) or routes.get("default", [])):
        return "", []
    picture = inline.picture_block(image)
    prompt = [{"role": "user", "content": [{"type": "text", "text": _PROMPT}, picture]}]
    answer = await complete(host, prompt, {"task_name": _ROUTE, "modalities": ["image"]})
    moods = _words(answer["response"])
    return ",".join(moods), moods


def _words(text: str) -> list[str]:
    return [word for word in re.split(r"[,，、\s]+", text) if word]
