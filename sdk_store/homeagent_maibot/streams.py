"""Find the chat that a stream's id stands for. The id is a hash, so it must be looked up."""

from collections import OrderedDict

from homeagent.wire.chats import Address
from homeagent.wire.frames import Json
from homeagent_maibot.host import Host

_REMEMBERED = 1000

# A receive hook runs before the runtime has recorded a chat's first message.
_recent: OrderedDict[str, Address] = OrderedDict()


def note(event: Json) -> None:
    address = Address.of(event)
    _recent[key := address.session_id] = address
    _recent.move_to_end(key)
    if len(_recent) > _REMEMBERED:
        _recent.popitem(last=False)


async def find(host: Host, stream_id: str) -> Address | None:
    if stream_id in _recent or not host.chat.available:
        return _recent.get(stream_id)
    filters = {"session_id": stream_id}
    rows = await host.service(
        "table.select", table="chats", filters=filters, columns=Address._fields
    )
    return Address(**rows[0]) if rows else None
