"""Documents, knowledge and text memory: three collections of searchable text."""

import base64
import hashlib
import os
import time
from typing import Annotated, Any

from msgspec import Meta

from hmapdev.runtime import codec
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.services import search
from hmapdev.runtime.services.database import Database
from hmapdev.runtime.services.methods import method
from homeagent.wire.frames import Json
from homeagent.wire.records import Attachment, Document, TextEvent

TopK = Annotated[int, Meta(ge=0, le=1000)]

COMMON_FROM = 2000

_DEFAULT_TOP_K = 5


class Collection:
    """JSON records by key, each indexed under some text."""

    def __init__(self, database: Database, table: str) -> None:
        self._database = database
        self._table = table
        database.ensure(
            f"CREATE TABLE IF NOT EXISTS {table} "
            "(id INTEGER PRIMARY KEY, key TEXT UNIQUE, record TEXT NOT NULL);"
            f"CREATE VIRTUAL TABLE IF NOT EXISTS {table}_index USING fts5 (terms)"
        )

    def put(self, key: str | None, record: Any, text: str) -> None:
        run = self._database.run
        with self._database.transaction():
            self._delete(key)
            row = run(f"INSERT INTO {self._table} VALUES (NULL, ?, ?)", key, codec.as_text(record))
            index = f"INSERT INTO {self._table}_index (rowid, terms) VALUES (?, ?)"
            run(index, row.lastrowid, search.indexed(text))

    def remove(self, key: str) -> bool:
        with self._database.transaction():
            return self._delete(key)

    def search(self, text: str, limit: int) -> list[tuple[Json, float]]:
        """The best records, each with a score between 0 and 1.

        Ranking costs time for each match, and a very common term says little. So such terms only
        fill up the results, from the newest records that have them.
        """
        limit = limit or _DEFAULT_TOP_K
        floors = {term: self._floor(term) for term in search.wanted(text)}
        found = self._ranked([term for term, floor in floors.items() if not floor], 0, limit)
        if len(found) < limit and (floor := max(floors.values(), default=0)):
            found = self._ranked(list(floors), floor, limit) | found
        best = sorted(found.values(), key=lambda hit: -hit[1])[:limit]
        return [(codec.loads(record), weight / (1 + weight)) for record, weight in best]

    def _floor(self, term: str) -> int:
        """Where the newest matches of a common term begin, or 0 if it is not common."""
        query = f"SELECT rowid FROM {self._table}_index(?) ORDER BY rowid DESC LIMIT 1 OFFSET ?"
        return self._database.value(query, term, COMMON_FROM) or 0

    def _ranked(self, terms: list[str], floor: int, limit: int) -> dict[int, tuple[str, float]]:
        if not terms:
            return {}
        rows = self._database.run(
            f"SELECT id, record, weight FROM (SELECT rowid, -bm25({self._table}_index) AS weight "
            f"FROM {self._table}_index(?) WHERE rowid > ? ORDER BY weight DESC LIMIT ?) AS hit "
            f"JOIN {self._table} ON id = hit.rowid",
            *(" OR ".join(terms), floor, limit),
        )
        return {row: (record, weight) for row, record, weight in rows}

    def keys(self) -> list[str]:
        return self._database.column(f"SELECT key FROM {self._table} ORDER BY key")

    def count(self) -> int:
        return int(self._database.value(f"SELECT count(*) FROM {self._table}"))

    def _delete(self, key: str | None) -> bool:
        row = self._database.value(f"SELECT id FROM {self._table} WHERE key = ?", key)
        if row is not None:
            self._database.run(f"DELETE FROM {self._table} WHERE id = ?", row)
            self._database.run(f"DELETE FROM {self._table}_index WHERE rowid = ?", row)
        return row is not None


class Texts:
    def __init__(self, database: Database) -> None:
        self.documents = Collection(database, "documents")
        self.knowledge = Collection(database, "knowledge")
        self.memory = Collection(database, "text_memory")
        self._database = database
        database.ensure("CREATE TABLE IF NOT EXISTS media (digest TEXT PRIMARY KEY, data BLOB)")

    @method("doc.insert", "doc.insertWithMedia")
    def insert(
        self, called: str, doc: Json, attachments: tuple[Attachment, ...] = ()
    ) -> Json | None:
        document = codec.checked({key: doc[key] for key in doc if doc[key]}, Document, "doc")
        document.setdefault("id", os.urandom(8).hex())
        kept = self._keep([*document.get("attachments", ()), *attachments])
        if kept:
            digests = [*document.get("media_digests", ()), *(item["digest"] for item in kept)]
            document["attachments"], document["media_digests"] = kept, list(dict.fromkeys(digests))
        texts = [document.get("title", ""), document.get("content", "")]
        texts += [item.get("description", "") for item in kept]
        self.documents.put(document["id"], document, "\n".join(texts))
        return {"doc": document} if called == "doc.insertWithMedia" else None

    @method("doc.query")
    def query(self, text: str = "", top_k: TopK = 0) -> Json:
        return {
            "docs": [doc | {"score": score} for doc, score in self.documents.search(text, top_k)]
        }

    @method("doc.remove")
    def remove(self, id: str) -> None:
        self.documents.remove(id)

    @method("doc.stats")
    def stats(self) -> Json:
        media = self._database.value("SELECT count(*) FROM media")
        return {"doc_count": self.documents.count(), "media_count": media}

    @method("knowledge.add")
    def add_knowledge(self, name: str, content: str = "") -> None:
        self.knowledge.put(name, {"name": name, "content": content}, f"{name}\n{content}")

    @method("knowledge.search")
    def search_knowledge(self, query: str = "", top_k: TopK = 0) -> Json:
        return {"results": [record for record, _ in self.knowledge.search(query, top_k)]}

    @method("knowledge.list")
    def list_knowledge(self) -> Json:
        return {"names": self.knowledge.keys()}

    @method("textmemory.append")
    def append(self, event: Json) -> None:
        record = codec.checked({key: event[key] for key in event if event[key]}, TextEvent, "event")
        record["attachments"] = self._keep(record.get("attachments", []))
        self.remember(record, record.get("content", ""))

    def remember(self, event: TextEvent, indexed: str) -> None:
        """The original is always kept, whatever part of it can be searched for."""
        self.memory.put(None, {"timestamp": int(time.time()), **event}, indexed)

    def _keep(self, attachments: list[Attachment]) -> list[Attachment]:
        """Store the bytes by their digest, and give the attachments without them."""
        for attachment in attachments:
            if encoded := attachment.pop("data", ""):
                try:
                    data = base64.b64decode(encoded, validate=True)
                except ValueError:
                    raise CallError("an attachment's data is not base64") from None
                attachment["digest"] = digest = hashlib.sha256(data).hexdigest()
                self._database.run("INSERT OR IGNORE INTO media VALUES (?, ?)", digest, data)
            elif not attachment.get("digest"):
                raise CallError("an attachment needs data or a digest")
        return attachments
