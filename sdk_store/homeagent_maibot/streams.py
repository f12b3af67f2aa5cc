"""Find the chat that a stream's id stands for. The id is a hash, so it must be looked up."""

from collections import OrderedDict

from homeagent.wire.chats import Address
from homeagent.wire.frames import Json
from homeagent_maibot.host import MaiBotHost

_REMEMBERED = 1000

# A receive hook runs before the runtime has recorded a chat's first message.
_recent: OrderedDict[str, Address] = OrderedDict()


def note(event: Json) -> None:
    address = Address.of(event)
    key = address.session_id
    _recent[key] = address
    _recent.move_to_end(key)
    if len(_recent) > _REMEMBERED:
        _recent.popitem(last=False)


def recent(stream_id: str) -> Address | None:
    return _recent.get(stream_id)


async def find(host: MaiBotHost, stream_id: str) -> Address | None:
    if stream_id in _recent or not host.chat.available:
        return _recent.get(stream_id)
    rows = await host.select("chats", {"session_id": stream_id}, columns=Address._fields)
    return Address(**rows[0]) if rows else None
