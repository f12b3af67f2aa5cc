"""What a turn takes from text memory, and what it leaves there."""

from hmapdev.runtime.errors import CallError
from hmapdev.runtime.services.texts import Texts
from hmapdev.runtime.supervise.supervisor import Supervisor
from homeagent.wire.frames import Json

_RECALLED = 3
_LONGEST_RECALLED = 500


async def recall(texts: Texts, query: str) -> list[Json]:
    return [
        {
            "role": event.get("role"),
            "content": event.get("content", "")[:_LONGEST_RECALLED],
            "score": score,
        }
        for event, score in await texts.recall(query, _RECALLED)
    ]


async def cleaned(supervisor: Supervisor, plugin: str, scope: str, name: str, text: str) -> str:
    """The part of a text that may be indexed, by the cleaner of its tool or channel."""
    slot = supervisor.slots.get(plugin)
    if not slot:
        return text
    offers = {"input": slot.offers.inputs, "output": slot.offers.outputs, "tool": slot.offers.tools}
    offer = offers[scope].get(name)
    if not (offer and offer.has_cleaner):
        return text
    try:
        process = await slot.ready()
        return await process.clean(scope, name, text)
    except CallError as error:
        supervisor.journal.record("error", plugin, f"cleaner failed: {error}")
        # What the cleaner would have taken out must not be indexed.
        return ""
