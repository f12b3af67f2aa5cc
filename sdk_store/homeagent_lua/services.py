"""The `sdk` functions that call the kernel. Most are the Python SDK's own, by their Lua names."""

import logging
import time
from typing import Any

from homeagent.errors import PluginError
from homeagent.plugin import Plugin
from homeagent.wire.frames import Json
from homeagent.wire.records import Attachment, Block, Document, Recall, Triple
from homeagent_lua.declarations import Functions

_OPTIONS = ("no_memory", "context_policy", "cleaner_name", "priority")
_EMPTY: Json = {}

log = logging.getLogger(__name__)


def plain(plugin: Plugin) -> Functions:
    """Those that give one value or none."""

    async def set_tool_blocks(blocks: list[Block]) -> None:
        await plugin.set_tool_blocks(*blocks)

    queued, interrupts = _Injections(plugin), _Injections(plugin, interrupt=True)
    return {
        "set_tool_blocks": set_tool_blocks,
        "inject_text": queued.text,
        "inject_text_opts": queued.text_opts,
        "inject_text_no_memory": _Injections(plugin, no_memory=True).text,
        "inject_input_media": queued.media,
        "inject_input_media_opts": queued.media_opts,
        "inject_interrupt": interrupts.text,
        "inject_interrupt_opts": interrupts.text_opts,
        "inject_interrupt_media": interrupts.media,
        "inject_interrupt_media_opts": interrupts.media_opts,
    }


class _Injections:
    """The four forms of one kind of injection."""

    def __init__(self, plugin: Plugin, **fixed: Any) -> None:
        self._plugin = plugin
        self._fixed = fixed

    async def text(self, source: str, channel: str, text: str) -> None:
        await self.media_opts(source, channel, text, [])

    async def text_opts(self, source: str, channel: str, text: str, opts: Json = _EMPTY) -> None:
        await self.media_opts(source, channel, text, [], opts)

    async def media(self, source: str, channel: str, text: str, blocks: list[Block]) -> None:
        await self.media_opts(source, channel, text, blocks)

    async def media_opts(
        self, source: str, channel: str, text: str, blocks: list[Block], opts: Json = _EMPTY
    ) -> None:
        chosen = {key: opts[key] for key in _OPTIONS if key in opts} | self._fixed
        await self._plugin.inject(text, source=source, channel=channel, blocks=blocks, **chosen)


def paired(plugin: Plugin) -> Functions:
    """Those that give `(value, err)`."""
    social, adapted = plugin.social, _Adapted(plugin)
    return {
        "inject_input_sync": _refuse_to_wait,
        "inject_input_sync_opts": _refuse_to_wait,
        "inject_input_media_sync": _refuse_to_wait,
        "inject_input_media_sync_opts": _refuse_to_wait,
        "memory.recall": adapted.recall,
        "memory.commit": adapted.commit,
        "memory.introspect": plugin.memory.introspect,
        "memory.merge": plugin.memory.merge,
        "memory.purge": adapted.purge,
        "doc.query": plugin.documents.query,
        "doc.insert": adapted.insert,
        "doc.insert_with_media": adapted.insert_with_media,
        "doc.remove": plugin.documents.remove,
        "doc.stats": plugin.documents.stats,
        "knowledge.search": plugin.knowledge.search,
        "knowledge.add": plugin.knowledge.add,
        "knowledge.list": plugin.knowledge.names,
        "text_memory.append": adapted.append,
        "llm.list_sources": plugin.llm.sources,
        "llm.set_source": plugin.llm.use,
        "llm.current_source": plugin.llm.current,
        "social.get_person": social.person,
        "social.get_network": social.network,
        "social.get_trait": adapted.trait,
        "social.get_relations": social.relations,
        "social.list_persons": social.persons,
        "plugin_mgr.reload_one": plugin.plugins.reload,
        "plugin_mgr.list_loaded": plugin.plugins.loaded,
        "plugin_mgr.is_disabled": plugin.plugins.is_disabled,
    }


def _refuse_to_wait() -> None:
    raise PluginError("a Lua plugin cannot wait for the agent's reply; use inject_text")


class _Adapted:
    """The calls whose arguments or results have another shape in Lua."""

    def __init__(self, plugin: Plugin) -> None:
        self._plugin = plugin

    async def recall(self, query: Any, depth: int = 1) -> Recall:
        words = [query] if isinstance(query, str) else query or []
        return await self._plugin.memory.recall(*words, depth=depth)

    async def commit(self, triples: list[Any]) -> None:
        filled: list[Triple] = [_filled(triple) for triple in triples]
        await self._plugin.memory.commit(*filled)

    async def purge(self, criteria: Json, hard: bool) -> int:
        texts = {key: str(value) for key, value in criteria.items()}
        return await self._plugin.memory.purge(texts, hard=hard)

    async def insert(self, document: Json) -> None:
        await self._plugin.documents.insert(_document(document))

    async def insert_with_media(self, document: Json, attachments: list[Attachment]) -> None:
        await self._plugin.documents.insert_with_media(_document(document), *attachments)

    async def append(self, event: Json) -> None:
        stamped = {"timestamp": int(time.time())} | _filled(event)
        await self._plugin.kernel.call("textmemory.append", event=stamped)

    async def trait(self, name: str, trait: str) -> Json:
        value = await self._plugin.social.trait(name, trait)
        return {"value": value or "", "found": value is not None}


def _document(table: Json) -> Document:
    """The kernel reads only these three keys, and one that is left out as the text "nil"."""
    if "id" not in table:
        log.warning('the kernel gives every document without an id the same one, "nil"')
    id_, title, content = (str(table.get(key, "nil")) for key in ("id", "title", "content"))
    return Document(id=id_, title=title, content=content)


def _filled(record: Json) -> Any:
    """Without its empty tables, which were meant as lists but arrive as objects."""
    return {key: value for key, value in record.items() if value != {}}
