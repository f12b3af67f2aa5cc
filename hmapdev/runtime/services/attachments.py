"""The bytes of attachments, kept by digest for as long as a record uses them."""

import base64
import hashlib
from collections.abc import Iterable

from hmapdev.runtime.errors import CallError
from hmapdev.runtime.services.database import Database
from homeagent.wire.records import Attachment

# The last three statements migrate: 0.1.0 counted no uses, and 0.2.0 had one holder, `text`.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS media (digest TEXT PRIMARY KEY, data BLOB);
CREATE TABLE IF NOT EXISTS media_uses (
    holder TEXT, digest TEXT, PRIMARY KEY (holder, digest)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS media_uses_by_digest ON media_uses (digest);
INSERT OR IGNORE INTO media_uses SELECT * FROM (
    SELECT 'doc:' || documents.key, used.value
    FROM documents, json_each(record, '$.media_digests') AS used
    UNION ALL SELECT 'text:' || text_memory.id, json_extract(used.value, '$.digest')
    FROM text_memory, json_each(record, '$.attachments') AS used
) WHERE EXISTS (SELECT 1 FROM media) AND NOT EXISTS (SELECT 1 FROM media_uses)
    OR EXISTS (SELECT 1 FROM media_uses WHERE holder = 'text');
DELETE FROM media_uses WHERE holder = 'text';
DELETE FROM media WHERE digest NOT IN (SELECT digest FROM media_uses)
"""
_FREE = "DELETE FROM media WHERE digest = ?1 AND ?1 NOT IN (SELECT digest FROM media_uses)"


class Attachments:
    """Call its methods inside the transaction that changes the record."""

    def __init__(self, database: Database) -> None:
        self._database = database
        database.ensure(_SCHEMA)

    def store(self, attachments: list[Attachment]) -> list[str]:
        """Move each one's bytes into the database, leaving their digest. Gives the digests."""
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
        return [attachment["digest"] for attachment in attachments]

    def hold(self, holder: str, digests: Iterable[str]) -> None:
        for digest in digests:
            self._database.run("INSERT OR IGNORE INTO media_uses VALUES (?, ?)", holder, digest)

    def hold_only(self, holder: str, digests: Iterable[str]) -> None:
        """Free what the holder used before, unless something still does."""
        before = self._database.column("SELECT digest FROM media_uses WHERE holder = ?", holder)
        self._database.run("DELETE FROM media_uses WHERE holder = ?", holder)
        self.hold(holder, digests)
        for digest in before:
            self._database.run(_FREE, digest)

    def count(self) -> int:
        return int(self._database.value("SELECT count(*) FROM media"))
