"""The runtime's own services for chat plugins, started when the first plugin asks for them."""

from typing import TYPE_CHECKING

from hmapdev.bot.services.bot import Bot
from hmapdev.bot.services.history import History
from hmapdev.bot.services.media import MediaCache
from hmapdev.bot.services.render import Renderer
from hmapdev.bot.services.tables import Tables

if TYPE_CHECKING:
    from hmapdev.bot.hub import Chat


def provide(chat: "Chat") -> list[object]:
    """Objects whose methods are served through `x.service.call`."""
    runtime = chat.runtime
    tables, media = Tables(runtime.database), MediaCache(runtime.clients)
    history = History(runtime.database, tables, media, runtime.journal)
    chat.message_watchers.append(history.record_message)
    runtime.models.watchers.append(history.record_usage)
    return [tables, media, Bot(chat), Renderer(chat.settings)]
