"""Between a provider's messages and the tool calls that stage handlers see."""

from hmapdev.runtime import codec
from hmapdev.runtime.agent.answers import arguments_of
from hmapdev.runtime.agent.menu import Menu, public_name
from homeagent.wire.frames import Json


def as_called(request: Json, menu: Menu) -> Json:
    name = menu.real_name(request["function"]["name"])
    plugin = menu.tools[name].plugin if name in menu.tools else ""
    return {"id": request["id"], "name": name, "plugin": plugin, "arguments": arguments_of(request)}


def sent_back(message: Json, calls: list[Json], new_text: str | None) -> Json:
    """The provider's message whole, but for what handlers changed.

    Providers keep state in fields of their own, and refuse a message that has lost it.
    """
    originals = {request["id"]: request for request in message.get("tool_calls") or ()}
    requests = [_as_requested(call, originals.get(call["id"], {"function": {}})) for call in calls]
    changed = {} if new_text is None else {"content": new_text}
    return message | changed | {"role": "assistant", "tool_calls": requests}


def with_every_result(messages: list[Json]) -> list[Json]:
    """Providers refuse a call that has no result, as one may after a turn has failed."""
    results = {message.get("tool_call_id") for message in messages}
    return messages + [
        {"role": "tool", "tool_call_id": call["id"], "content": "The turn failed at this call."}
        for message in messages
        for call in message.get("tool_calls") or ()
        if call["id"] not in results
    ]


def _as_requested(call: Json, original: Json) -> Json:
    arguments = call.get("arguments") or {}
    written = original["function"].get("arguments")
    if not (arguments and isinstance(written, str) and arguments_of(original) == arguments):
        written = codec.as_text(arguments)
    function = original["function"] | {"name": public_name(call["name"]), "arguments": written}
    return original | {"id": call["id"], "type": "function", "function": function}
