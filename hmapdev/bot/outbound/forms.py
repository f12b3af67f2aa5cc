"""Put a message into the forms that QQ clients take."""

import itertools
from collections.abc import Iterator

from hmapdev.bot.messages.outgoing import Outgoing, segments_to_send
from homeagent.onebot import messages
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json

_STICKER = 1
# Clients differ in which of each pair they read.
_NODE_TWINS = (("user_id", "uin"), ("nickname", "name"))


def is_short_text(segments: x.Segments) -> bool:
    """Most replies are, and they can go as they are."""
    if len(segments) != 1 or segments[0]["type"] != "text":
        return False
    return len(str(segments[0]["data"].get("text"))) <= x.MAX_TEXT_LENGTH


def actions_for(outgoing: Outgoing) -> Iterator[Json]:
    """In order: a forward for each run of nodes, and the rest cut to QQ's length of text."""
    for is_forward, run in _runs(outgoing.segments):
        if is_forward:
            # In a forward, `message_type` would overrule the action's name.
            params = dict(outgoing.params)
            for key in ("message", "message_type"):
                params.pop(key, None)
            action = f"send_{outgoing.chat_type}_forward_msg"
            yield {"action": action, "params": params | {"messages": run}}
            continue
        for chunk in messages.split(run, x.MAX_TEXT_LENGTH):
            if chunk:
                yield {"action": outgoing.action, "params": outgoing.params | {"message": chunk}}


def tidied(action: str, params: Json) -> Json:
    """The params of any other action. If it carries a message, that gets the same forms."""
    if action.startswith(".handle_quick_operation"):
        operation = params.get("operation")
        if isinstance(operation, dict) and operation.get("reply"):
            return params | {"operation": operation | {"reply": _content(operation["reply"], {})}}
    elif action.startswith("send_") and "_msg" in action:
        keys = [key for key in ("message", "messages") if params.get(key)]
        return params | {key: _content(params[key], {}) for key in keys}
    return params


def _runs(segments: x.Segments) -> Iterator[tuple[bool, x.Segments]]:
    for is_node, run in itertools.groupby(segments, lambda item: item["type"] == "node"):
        yield is_node, [_segment(item) for item in run]


def _segment(segment: Json) -> Json:
    kind, data = segment["type"], segment["data"]
    if kind == "emoji" or (kind == "image" and data.get("sub_type") == "emoji"):
        return {"type": "image", "data": data | {"sub_type": _STICKER}}
    if kind == "node":
        return {"type": "node", "data": _node(data)}
    return {"type": kind, "data": data}


def _node(data: Json) -> Json:
    author: Json = {}
    for names in _NODE_TWINS:
        if given := [data[name] for name in names if data.get(name)]:
            author |= dict.fromkeys(names, given[0])
    if data.get("content") is None:
        return data | author
    return data | author | {"content": _content(data["content"], author)}


def _content(message: object, author: Json) -> x.Segments:
    """What stands beside nodes becomes a node too, since NapCat refuses or drops it."""
    runs = list(_runs(segments_to_send(message)))
    if len(runs) == 1:
        return runs[0][1]
    content: x.Segments = []
    for is_node, run in runs:
        content += run if is_node else [{"type": "node", "data": author | {"content": run}}]
    return content
