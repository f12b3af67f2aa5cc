"""The tools that a model, or a person at the console, can call."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, NamedTuple

from hmapdev.runtime import codec
from hmapdev.runtime.agent.stages import run_stage
from hmapdev.runtime.errors import CallError, CallTimeoutError
from hmapdev.runtime.process.registrations import Offer
from hmapdev.runtime.slot import Slot
from hmapdev.runtime.supervisor import Supervisor
from homeagent.wire.frames import Json
from homeagent.wire.records import OUTPUT_CAPS

_TEXT = {"type": "string"}
_OUTPUT_ARGUMENTS = ("payload", "type", "meta")


class Tool(NamedTuple):
    offer: Offer
    plugin: str
    run: Callable[[Json], Awaitable[Any]]


def _taking(*names: str, required: int = 0) -> Json:
    schema = {"type": "object", "properties": dict.fromkeys(names, _TEXT)}
    return schema | ({"required": list(names[:required])} if required else {})


class Toolbox:
    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor

    def everything(self) -> dict[str, Tool]:
        return self._outputs() | self.of_plugins() | self._kernels_own()

    def of_plugins(self) -> dict[str, Tool]:
        return {
            name: Tool(offer, slot.name, partial(self._supervisor.call_tool, name))
            for slot in self._supervisor.slots.values()
            for name, offer in slot.offers.tools.items()
        }

    def _kernels_own(self) -> dict[str, Tool]:
        supervisor = self._supervisor

        async def reload(_: Json) -> Json:
            outcome = await supervisor.reload()
            return {"content": str(outcome)} | ({"isError": True} if outcome.failed else {})

        async def restart(arguments: Json) -> Json:
            return await supervisor.restart(str(arguments.get("name", "")))

        async def describe_all(_: Json) -> list[Json]:
            return [supervisor.describe(name) for name in supervisor.slots]

        async def status(arguments: Json) -> Json:
            return supervisor.status(str(arguments.get("name") or ""))

        table = [
            ("plgreload", "Load new plugins and reload changed ones.", _taking(), reload),
            ("plugin_restart", "Restart one plugin.", _taking("name", required=1), restart),
            ("plugin_list", "List the installed plugins.", _taking(), describe_all),
            ("plugin_status", "Show the health of one plugin, or all.", _taking("name"), status),
        ]
        return {name: Tool(Offer(name, text, schema), "", run) for name, text, schema, run in table}

    def _outputs(self) -> dict[str, Tool]:
        tools = {}
        for slot in self._supervisor.slots.values():
            for channel in slot.offers.outputs.values():
                name = f"output_send__{channel.name}"
                text = f"Send through the channel {channel.name}. {channel.description}".strip()
                schema = _taking(*_OUTPUT_ARGUMENTS, required=1)
                send = Offer(name, text, schema, 0, channel.no_memory, channel.context_policy)
                tools[name] = Tool(send, slot.name, partial(self._send, slot, channel.name))
                guide = Offer(f"{name}_help", f"How to use {name}.", _taking(), no_memory=True)
                tools[guide.name] = Tool(guide, slot.name, partial(_explain, channel))
        return tools

    async def _send(self, slot: Slot, channel: str, arguments: Json) -> Json:
        given = {key: codec.as_text(arguments.get(key) or "") for key in _OUTPUT_ARGUMENTS}
        fields = {"final_text": given["payload"], "output_channel": channel}
        fields = await run_stage(self._supervisor, "before_output", fields)
        if "response" in fields or not fields.get("final_text"):
            reason = fields.get("response") or "there is nothing to send"
            return {"status": "error", "isError": True, "content": f"Not sent: {reason}"}
        given |= {"payload": fields["final_text"], "type": given["type"] or "text"}
        try:
            result = _send_result(await (await slot.ready()).send_output(channel, given))
        except CallTimeoutError as error:
            result = {"status": "unconfirmed", "content": error.message}
        except CallError as error:
            result = {"status": "error", "isError": True, "content": error.message}
        record = given | {"channel": channel, "status": result["status"]}
        summary = f"{channel} ({result['status']}): {given['payload']}"
        self._supervisor.journal.record("output", slot.name, summary, record)
        self._supervisor.publish("agent_output", channel, record)
        return result


def _send_result(answer: Any) -> Json:
    details = answer if isinstance(answer, dict) else {} if answer is None else {"result": answer}
    status = details.get("status") or "sent"
    if status in ("unconfirmed", "queued"):
        return details | {"status": "unconfirmed"}
    if status in ("error", "failed") or details.get("isError") or details.get("error"):
        return details | {"status": "error", "isError": True}
    return details | {"status": "sent"}


async def _explain(channel: Offer, _: Json) -> Json:
    kinds = ", ".join(kind for kind, bit in OUTPUT_CAPS.items() if channel.caps & bit)
    return {
        "content": f"{channel.description}\nTakes: {kinds or 'text'}. `payload` is what to send, "
        "`type` is its kind (text by default), and `meta` is a string for the channel."
    }
