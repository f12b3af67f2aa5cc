"""The kernel's services, each an attribute of `Plugin`."""

import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Any, cast

from homeagent.wire.frames import Json
from homeagent.wire.records import (
    Acquaintance,
    Attachment,
    Document,
    Knowledge,
    Person,
    Recall,
    TextEvent,
    Triple,
)

# Takes a method's name, and its params as keywords.
KernelCall = Callable[..., Awaitable[Json]]


class Client:
    def __init__(self, call: KernelCall) -> None:
        self._call = call

    async def _list(self, method: str, key: str, /, **params: Any) -> list[Any]:
        # The kernel writes an empty list as null.
        return (await self._call(method, **params)).get(key) or []


class GraphMemory(Client):
    async def recall(self, *query: str, depth: int = 1) -> Recall:
        found = await self._call("memory.recall", query=query, depth=depth)
        return {"entities": found.get("entities") or [], "relations": found.get("relations") or []}

    async def commit(self, *triples: Triple) -> None:
        await self._call("memory.commit", triples=triples)

    async def introspect(self) -> Json:
        return await self._call("memory.introspect")

    async def merge(self, source: str, target: str) -> int:
        return int((await self._call("memory.merge", source=source, target=target))["merged"])

    async def purge(self, criteria: dict[str, str], *, hard: bool = False) -> int:
        mode = "hard" if hard else "soft"
        return int((await self._call("memory.purge", criteria=criteria, mode=mode))["purged"])


class TextMemory(Client):
    async def append(
        self, role: str, content: str, *, channel: str = "", attachments: Sequence[Attachment] = ()
    ) -> None:
        event = TextEvent(role=role, content=content, channel=channel, timestamp=int(time.time()))
        if attachments:
            event["attachments"] = list(attachments)
        await self._call("textmemory.append", event=event)


class Documents(Client):
    async def query(self, text: str, top_k: int = 5) -> list[Document]:
        return await self._list("doc.query", "docs", text=text, top_k=top_k)

    async def insert(self, document: Document) -> None:
        await self._call("doc.insert", doc=document)

    async def insert_with_media(self, document: Document, *attachments: Attachment) -> Document:
        stored = await self._call("doc.insertWithMedia", doc=document, attachments=attachments)
        return cast(Document, stored["doc"])

    async def remove(self, document_id: str) -> None:
        await self._call("doc.remove", id=document_id)

    async def stats(self) -> Json:
        return await self._call("doc.stats")


class KnowledgeBase(Client):
    async def search(self, query: str, top_k: int = 5) -> list[Knowledge]:
        return await self._list("knowledge.search", "results", query=query, top_k=top_k)

    async def add(self, name: str, content: str) -> None:
        await self._call("knowledge.add", name=name, content=content)

    async def names(self) -> list[str]:
        return await self._list("knowledge.list", "names")


class ModelSources(Client):
    async def sources(self) -> list[str]:
        return await self._list("llm.listSources", "sources")

    async def current(self) -> str:
        return str((await self._call("llm.currentSource")).get("source", ""))

    async def use(self, name: str) -> None:
        await self._call("llm.setSource", name=name)


class SocialGraph(Client):
    async def person(self, name: str) -> Person | None:
        return (await self._call("social.getPerson", name=name)).get("person")

    async def trait(self, name: str, trait: str) -> str | None:
        found = await self._call("social.getTrait", name=name, trait=trait)
        return found.get("value", "") if found.get("found") else None

    async def relations(self, name: str) -> list[Acquaintance]:
        return await self._list("social.getRelations", "relations", name=name)

    async def network(self, name: str, depth: int = 1) -> list[Person]:
        return await self._list("social.getNetwork", "network", name=name, depth=depth)

    async def persons(self) -> list[str]:
        return await self._list("social.listPersons", "persons")


class PluginManager(Client):
    async def loaded(self) -> list[str]:
        return await self._list("plugin.listLoaded", "plugins")

    async def reload(self, name: str) -> None:
        await self._call("plugin.reloadOne", name=name)

    async def is_disabled(self, name: str) -> bool:
        return bool((await self._call("plugin.isDisabled", name=name)).get("disabled"))
