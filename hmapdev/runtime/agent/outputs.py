"""Output channels, as the tools by which a model sends through them."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, NamedTuple

from hmapdev.runtime import codec
from hmapdev.runtime.agent.stages import run_stage
from hmapdev.runtime.agent.tools import Tool, taking_text
from hmapdev.runtime.errors import CallError, CallTimeoutError
from hmapdev.runtime.process.registrations import Offer
from hmapdev.runtime.supervise.slot import Slot
from hmapdev.runtime.supervise.supervisor import Supervisor
from homeagent.wire.frames import Json
from homeagent.wire.records import OUTPUT_CAPS, send_failure

SEND_PREFIX = "output_send__"

_ARGUMENTS = ("payload", "type", "meta")
# The types that released kernels check against a channel's caps. Any other is the plugin's own.
_CHECKED_TYPES = {
    "text": "text",
    "file": "file",
    "image": "image",
    "audio": "audio",
    "voice": "audio",
}


class Channel(NamedTuple):
    offer: Offer
    # Takes `payload`, `type` and perhaps `meta`. It raises `CallError` if the send failed.
    send: Callable[[Json], Awaitable[Any]]
    plugin: str = ""


class Outputs:
    def __init__(self, supervisor: Supervisor) -> None:
        # Channels that belong to no plugin. A plugin's channel of the same name wins.
        self.own: dict[str, Channel] = {}
        self._supervisor = supervisor

    def tools(self) -> dict[str, Tool]:
        channels = dict(self.own)
        for slot in self._supervisor.slots.values():
            for name, offer in slot.offers.outputs.items():
                channels[name] = Channel(offer, partial(self._invoke, slot, name), slot.name)
        tools = {}
        for channel in channels.values():
            offer = channel.offer
            send = Offer(
                SEND_PREFIX + offer.name,
                f"Send through the channel {offer.name}. {offer.description}".strip(),
                taking_text(*_ARGUMENTS, required=1),
                no_memory=offer.no_memory,
                context_policy=offer.context_policy,
            )
            guide = Offer(
                f"{send.name}_help", f"How to use {send.name}.", taking_text(), no_memory=True
            )
            tools[send.name] = Tool(send, channel.plugin, partial(self._send, channel))
            tools[guide.name] = Tool(guide, channel.plugin, partial(_explain, offer))
        return tools

    async def _send(self, channel: Channel, arguments: Json) -> Json:
        name = channel.offer.name
        payload, kind, meta = (codec.as_text(arguments.get(key) or "") for key in _ARGUMENTS)
        kind = kind or "text"
        if reason := _unfit(channel.offer, kind):
            return _error(f"Not sent: {reason}")
        extra = {"output_meta": meta, "output_type": kind}
        fields: Json = {"final_text": payload, "output_channel": name, "extra": extra}
        fields = await run_stage(self._supervisor, "before_output", fields)
        if "response" in fields or not fields.get("final_text"):
            return _error(f"Not sent: {fields.get('response') or 'there is nothing to send'}")
        given = {"payload": fields["final_text"], "type": kind}
        if meta:
            given["meta"] = meta
        try:
            result = _send_result(await channel.send(given))
        except CallTimeoutError as error:
            result = {"status": "unconfirmed", "content": error.message}
        except CallError as error:
            result = _error(error.message)
        record = given | {"meta": meta, "channel": name, "status": result["status"]}
        summary = f"{name} ({result['status']}): {given['payload']}"
        self._supervisor.journal.record("output", channel.plugin, summary, record)
        await run_stage(self._supervisor, "after_output", fields)
        return result

    async def _invoke(self, slot: Slot, channel: str, arguments: Json) -> Any:
        process = await slot.ready()
        answer = await process.send_output(channel, arguments)
        if send_failure(answer):
            text = f"the channel {channel} returned its failure, which HomeAgent counts as sent"
            process.warn_once(channel, f"{text}. Raise an error instead.")
        return answer


def _kinds(channel: Offer) -> list[str]:
    return [kind for kind, bit in OUTPUT_CAPS.items() if channel.caps & bit]


def _unfit(channel: Offer, kind: str) -> str:
    kinds = _kinds(channel)
    if not kinds:
        return f"the channel {channel.name} declares no kind of output"
    if kind in _CHECKED_TYPES and _CHECKED_TYPES[kind] not in kinds:
        return f"the channel {channel.name} takes only {', '.join(kinds)}"
    return ""


def _error(text: str) -> Json:
    return {"status": "error", "isError": True, "content": text}


def _send_result(answer: Any) -> Json:
    has_failed = bool(send_failure(answer))
    if not isinstance(answer, dict):
        answer = {} if answer is None else {"result": answer}
    if answer.get("status") in ("unconfirmed", "queued"):
        return {**answer, "status": "unconfirmed"}
    if has_failed:
        return {**answer, "status": "error", "isError": True}
    return {**answer, "status": "sent"}


async def _explain(channel: Offer, _: Json) -> Json:
    return {
        "content": f"{channel.description}\nTakes: {', '.join(_kinds(channel))}. `payload` is "
        "what to send, `type` is its kind (text by default), and `meta` is a string for the "
        "channel."
    }
