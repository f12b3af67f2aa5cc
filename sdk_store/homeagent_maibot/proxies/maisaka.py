"""`ctx.maisaka`: tell the bot's model something, or have it speak up."""

import time
from typing import Any

from homeagent import PluginError
from homeagent.wire import frames
from homeagent.wire.frames import Json
from homeagent_maibot import streams
from homeagent_maibot.host import MaiBotHost, plain
from homeagent_maibot.proxies.registry import capability


@capability("maisaka.context.append", also="chat_id message_id user_info")
async def append(
    host: MaiBotHost,
    segments: list[Json],
    stream_id: str = "",
    visible_text: str = "",
    source_kind: str = "",
    replyable: bool = False,
    **given: Any,
) -> Json:
    stream_id = stream_id or given.get("chat_id", "")
    if not (stream_id and segments):
        raise PluginError("give a stream_id and some segments")
    content = "".join(map(_text_of, plain(segments)))
    speaker = given.get("user_info", {}).get("user_nickname") if replyable else None
    note = content if all(each["type"] == "text" for each in segments) else visible_text or content
    text = f"{speaker}: {note}" if speaker else note
    return {
        "index": await host.service("talk.note", session_id=stream_id, text=text),
        "stream_id": stream_id,
        "visible_text": visible_text or content,
        "source_kind": source_kind or f"plugin:{host.outline.id}",
        "replyable": replyable,
    }


def _text_of(segment: Json) -> str:
    if segment.get("type") == "text":
        return str(segment.get("data", segment.get("content", "")))
    return f"[{segment.get('type')}]"


@capability("maisaka.proactive.trigger", also="chat_id reason priority metadata")
async def trigger(host: MaiBotHost, intent: str, stream_id: str = "", **given: Any) -> Json:
    stream_id = stream_id or given.get("chat_id", "")
    if not intent.strip():
        raise PluginError("intent is empty")
    host.chat.require_runtime("a proactive turn")
    address = await streams.find(host, stream_id)
    if not address:
        raise PluginError(f"there is no chat with the stream_id {stream_id!r}")
    lines = [f"The plugin {host.outline.id} asks you to speak up in this chat: {intent}"]
    lines += [f"{key}: {given[key]}" for key in ("reason", "priority") if given.get(key)]
    if given.get("metadata"):
        lines.append(f"details: {frames.dumps(plain(given['metadata'])).decode()}")
    await host.service("talk.speak_up", address=list(address), text="\n".join(lines))
    task_id = f"proactive:{host.outline.id}:{time.time_ns() // 1_000_000}"
    return {"stream_id": stream_id, "task_id": task_id, "queued": True}
