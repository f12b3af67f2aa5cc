"""Record what the bot itself does, for statistics: models asked, tools called and time online."""

import asyncio
import time
from functools import partial

from hmapdev.bot.maibot.tables import insert_row
from hmapdev.bot.plugins.directory import Directory
from hmapdev.runtime import codec
from hmapdev.runtime.services.database import Database
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json

_ONLINE_SECONDS = 60
_MAX_ARGUMENTS = 4000
_TOKENS = ("prompt_tokens", "completion_tokens", "total_tokens")


class Usage:
    def __init__(self, database: Database, directory: Directory) -> None:
        self._database = database
        self._directory = directory
        self._online_row = 0
        self._online_since = 0.0
        self._note_online()

    def stop(self) -> None:
        self._timer.cancel()

    def record_model(self, plugin: str, call: x.ModelCall, answer: x.ModelAnswer) -> None:
        plugin_id = self._directory.declarations.get(plugin, {}).get("about", {}).get("id", plugin)
        row = _counts(answer["response"].get("usage")) | {
            "timestamp": time.time(),
            "time_cost": answer["seconds"],
            "plugin": plugin,
            "request_type": f"plugin.{plugin_id}" if plugin else "maisaka.replyer",
            "task_name": call["route"],
            "model_name": answer["model"],
            "model_assign_name": answer["profile"],
            "model_api_provider_name": answer["provider"],
        }
        self._insert("model_usage", row)

    def record_tools(self, session_id: str, answer: x.ModelAnswer) -> None:
        for call in answer["response"]["choices"][0]["message"].get("tool_calls") or ():
            function = call.get("function") or {}
            row = {"timestamp": time.time(), "session_id": session_id, "tool_id": call.get("id")}
            row |= {"tool_name": function.get("name"), "tool_reasoning": answer["text"]}
            arguments = codec.as_text(function.get("arguments") or {})
            row["tool_data"] = arguments if len(arguments) <= _MAX_ARGUMENTS else None
            self._insert("tool_records", row)

    def _insert(self, table: str, row: Json) -> None:
        self._database.write_later(
            f"a row of {table}", partial(insert_row, self._database, table, row)
        )

    def _note_online(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(_ONLINE_SECONDS, self._note_online)
        self._database.write_later("the time online", partial(self._store_online, time.time()))

    def _store_online(self, now: float) -> None:
        """Each hour has a row of its own, so that a long run is spread over its days."""
        minutes = round((now - self._online_since) / 60)
        query = "UPDATE online_time SET end_timestamp = ?, duration_minutes = ? WHERE id = ?"
        self._database.run(query, now, min(minutes, 60), self._online_row)
        if not 0 <= minutes < 60:
            times = dict.fromkeys(("timestamp", "start_timestamp", "end_timestamp"), now)
            self._online_row = insert_row(self._database, "online_time", times)
            self._online_since = now


def _counts(usage: object) -> Json:
    if not isinstance(usage, dict):
        return {}
    counts = {key: usage[key] for key in _TOKENS if isinstance(usage.get(key), int)}
    details = usage.get("prompt_tokens_details")
    hits = details.get("cached_tokens") if isinstance(details, dict) else None
    hits = usage.get("prompt_cache_hit_tokens", hits)
    if isinstance(hits, int):
        counts |= {"prompt_cache_enabled": True, "prompt_cache_hit_tokens": hits}
        counts["prompt_cache_miss_tokens"] = max(counts.get("prompt_tokens", 0) - hits, 0)
    return counts
