"""The output channel by which the agent can answer on QQ what a plugin has injected."""

from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from hmapdev.bot import urls
from hmapdev.bot.outbox import Outbox
from hmapdev.runtime.agent.outputs import Channel
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.process.registrations import Offer
from homeagent.onebot import messages
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json
from homeagent.wire.records import OUTPUT_CAPS

NAME = "qq"

_META = 'meta is {"group_id": 123} for a group, or {"user_id": 456} for a private chat'
_OFFER = Offer(
    NAME,
    f"Sends to QQ. {_META}, and may add reply_to, the id of a message to quote. "
    "The payload of an image is its http(s) URL.",
    caps=OUTPUT_CAPS["text"] | OUTPUT_CAPS["image"],
)

_QQNumber = Annotated[int, Meta(gt=0)]


class _Destination(Struct):
    group_id: _QQNumber | None = None
    user_id: _QQNumber | None = None
    reply_to: int | None = None


def qq_channel(outbox: Outbox) -> Channel:
    async def send(arguments: Json) -> x.Sent:
        to = _destination(arguments.get("meta", ""))
        segments = [await _segment(arguments["type"], arguments["payload"])]
        if to.reply_to:
            segments.insert(0, messages.segment("reply", id=str(to.reply_to)))
        sent = await outbox.send(x.message_to(to.user_id, to.group_id, segments), None, "")
        if sent["status"] == "failed":
            raise CallError(sent["error"])
        return sent

    return Channel(_OFFER, send)


def _destination(meta: str) -> _Destination:
    try:
        to = msgspec.json.decode(meta, type=_Destination, strict=False)
    except msgspec.DecodeError:
        raise CallError(_META) from None
    if (to.group_id is None) == (to.user_id is None):
        raise CallError(f"give exactly one chat: {_META}")
    return to


async def _segment(kind: str, payload: str) -> Json:
    if kind == "text":
        return messages.text(payload)
    # The QQ client fetches it, and a stranger may have told the model what to send.
    is_link = payload.startswith(("http://", "https://"))
    if kind == "image" and is_link and await urls.is_public(payload):
        return messages.segment("image", file=payload)
    raise CallError("this channel takes text, or an image by its public http(s) URL")
