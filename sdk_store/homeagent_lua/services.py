"""The `sdk` functions that call the kernel. Most are the Python SDK's own, by their Lua names."""

import time
from collections.abc import Callable
from typing import Any

from homeagent.errors import PluginError
from homeagent.plugin import Plugin
from homeagent.wire.frames import Json
from homeagent.wire.records import Attachment, Block, Document, Recall, Triple
from homeagent_lua.declarations import Functions

_OPTIONS = ("no_memory", "context_policy", "cleaner_name", "priority")
_NO_OPTIONS: Json = {}


def plain(plugin: Plugin) -> Functions:
    """Those that give one value or none."""

    async def set_tool_blocks(blocks: list[Block]) -> None:
        await plugin.set_tool_blocks(*blocks)

    return {
        "get_setting": plugin.settings.get,
        "set_setting": plugin.settings.set,
        "set_tool_blocks": set_tool_blocks,
        "inject_text_no_memory": _injectors(plugin, no_memory=True)[0],
        **dict(zip(_forms("inject_text", "inject_input_media"), _injectors(plugin), strict=True)),
        **dict(
            zip(
                _forms("inject_interrupt", "inject_interrupt_media"),
                _injectors(plugin, interrupt=True),
                strict=True,
            )
        ),
    }


def _forms(text: str, media: str) -> list[str]:
    return [text, f"{text}_opts", media, f"{media}_opts"]


def _injectors(plugin: Plugin, **fixed: Any) -> list[Callable[..., Any]]:
    """One function for each of `_forms`."""

    async def media_opts(
        source: str, channel: str, text: str, blocks: list[Block], opts: Json = _NO_OPTIONS
    ) -> None:
        chosen = {key: opts[key] for key in _OPTIONS if key in opts} | fixed
        await plugin.inject(text, source=source, channel=channel, blocks=blocks, **chosen)

    async def media(source: str, channel: str, text: str, blocks: list[Block]) -> None:
        await media_opts(source, channel, text, blocks)

    async def text_opts(source: str, channel: str, text: str, opts: Json = _NO_OPTIONS) -> None:
        await media_opts(source, channel, text, [], opts)

    async def text_only(source: str, channel: str, text: str) -> None:
        await media_opts(source, channel, text, [])

    return [text_only, text_opts, media, media_opts]


def paired(plugin: Plugin) -> Functions:
    """Those that give `(value, err)`."""
    settings, social, adapted = plugin.settings, plugin.social, _Adapted(plugin)
    return {
        **dict.fromkeys(_forms("inject_input_sync", "inject_input_media_sync"), _refuse_to_wait),
        "settings.get_core": settings.get_core,
        "settings.set_core": settings.set_core,
        "settings.list_core": settings.core_keys,
        "settings.get_plugin": settings.get_plugin,
        "settings.set_plugin": settings.set_plugin,
        "settings.list_plugin": settings.plugin_keys,
        "settings.list": settings.keys,
        "settings.defs": settings.definitions,
        "settings.dump": settings.dump,
        "settings.plugins": settings.plugins,
        "settings.register_def": adapted.define,
        "memory.recall": adapted.recall,
        "memory.commit": adapted.commit,
        "memory.introspect": plugin.memory.introspect,
        "memory.merge": plugin.memory.merge,
        "memory.purge": adapted.purge,
        "doc.query": plugin.documents.query,
        "doc.insert": plugin.documents.insert,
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

    async def define(self, definition: Json) -> None:
        await self._plugin.kernel.call("settings.registerDef", **{"def": _filled(definition)})

    async def recall(self, query: Any, depth: int = 1) -> Recall:
        words = [query] if isinstance(query, str) else query or []
        return await self._plugin.memory.recall(*words, depth=depth)

    async def commit(self, triples: list[Any]) -> None:
        filled: list[Triple] = [_filled(triple) for triple in triples]
        await self._plugin.memory.commit(*filled)

    async def purge(self, criteria: Json, hard: bool) -> int:
        return await self._plugin.memory.purge(criteria, hard=hard)

    async def insert_with_media(self, document: Document, attachments: list[Attachment]) -> None:
        await self._plugin.documents.insert_with_media(document, *attachments)

    async def append(self, event: Json) -> None:
        stamped = {"timestamp": int(time.time())} | _filled(event)
        await self._plugin.kernel.call("textmemory.append", event=stamped)

    async def trait(self, name: str, trait: str) -> Json:
        value = await self._plugin.social.trait(name, trait)
        return {"value": value or "", "found": value is not None}


def _filled(record: Json) -> Any:
    """Without its empty tables, which were meant as lists but arrive as objects."""
    return {key: value for key, value in record.items() if value != {}}
