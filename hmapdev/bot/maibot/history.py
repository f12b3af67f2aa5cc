"""Keep the tables up to date with who said what, and with each use of a model."""

import sqlite3
import time

from hmapdev.bot.maibot.media import MediaCache
from hmapdev.bot.maibot.tables import Tables
from hmapdev.runtime.journal import Journal
from hmapdev.runtime.services.database import Database
from homeagent.onebot import messages
from homeagent.wire import extensions as x
from homeagent.wire.chats import Address, person_id
from homeagent.wire.frames import Json

_CHAT = """
INSERT INTO chats (
    session_id, platform, account_id, scope, group_id, user_id,
    group_name, user_nickname, user_cardname
) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (session_id) DO UPDATE SET
    group_name = iif(excluded.group_name = '', group_name, excluded.group_name),
    user_nickname = iif(excluded.user_nickname = '', user_nickname, excluded.user_nickname)
"""
_PERSON = """
INSERT INTO persons (
    person_id, platform, user_id, user_nickname, person_name,
    first_known_time, last_known_time, know_counts
) VALUES (?, ?, ?, ?, ?, ?, ?, 1) ON CONFLICT (person_id) DO UPDATE SET
    user_nickname = excluded.user_nickname,
    last_known_time = excluded.last_known_time,
    know_counts = know_counts + 1
"""
_TOKENS = ("prompt_tokens", "completion_tokens", "total_tokens")


class History:
    """A failure to record, as on a full disk, is logged and does not stop the chat."""

    def __init__(
        self, database: Database, tables: Tables, media: MediaCache, journal: Journal
    ) -> None:
        self._database = database
        self._tables = tables
        self._media = media
        self._journal = journal

    def record_message(self, event: Json, options: Json) -> None:
        if options.get("storage_message", True):
            try:
                with self._database.transaction():
                    self._store(event)
            except sqlite3.Error as error:
                self._journal.record("error", "", f"could not record a message: {error}")

    def record_usage(self, plugin: str, call: x.ModelCall, answer: x.ModelAnswer) -> None:
        usage = answer["response"].get("usage")
        row = {"plugin": plugin, "request_type": call["route"], "timestamp": time.time()}
        row |= {"model_name": answer["model"], "model_api_provider_name": answer["provider"]}
        if isinstance(usage, dict):
            row |= {key: usage[key] for key in _TOKENS if isinstance(usage.get(key), int)}
        try:
            self._tables.insert("model_usage", row)
        except (sqlite3.Error, OverflowError) as error:
            self._journal.record("error", "", f"could not record a model's usage: {error}")

    def _store(self, event: Json) -> None:
        # QQ's own times are whole seconds, which would put an answer before its question.
        address, now = Address.of(event), time.time()
        is_bot, sender = event["post_type"] == "message_sent", event.get("sender", {})
        user = address.account_id if is_bot else str(event["user_id"])
        nickname, card = str(sender.get("nickname") or ""), str(sender.get("card") or "")
        group_name = str(event.get("group_name") or "")
        names = (group_name, "", "") if address.group_id else ("", nickname, card)
        self._database.run(_CHAT, address.session_id, *address, *names)
        if not is_bot:
            person = person_id(address.platform, user), address.platform, user
            self._database.run(_PERSON, *person, nickname, nickname, now, now)
        text = event.get("plain_text") or messages.plain_text(event["message"]).strip()
        row = address._asdict() | {
            "session_id": address.session_id,
            "message_id": str(event.get("message_id") or ""),
            "timestamp": now,
            "is_bot": is_bot,
            "user_id": user,
            "user_nickname": nickname,
            "user_cardname": card,
            "group_name": group_name,
            "processed_plain_text": text,
            "segments": self._media.set_aside(event["message"]),
            "extra": event.get("extra"),
        }
        self._tables.insert("messages", row)
