"""Record what the bot itself does, for statistics: models asked, tools called and time online."""

import asyncio
import time

from hmapdev.bot.maibot.history import recording
from hmapdev.bot.maibot.tables import Tables
from hmapdev.bot.plugins.directory import Directory
from hmapdev.runtime import codec
from hmapdev.runtime.journal import Journal
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json

_ONLINE_SECONDS = 60
_MAX_ARGUMENTS = 4000
_TOKENS = ("prompt_tokens", "completion_tokens", "total_tokens")


class Usage:
    def __init__(self, tables: Tables, directory: Directory, journal: Journal) -> None:
        self._tables = tables
        self._directory = directory
        self._journal = journal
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
        with recording("a model's usage", self._journal):
            self._tables.insert("model_usage", row)

    def record_tools(self, session_id: str, answer: x.ModelAnswer) -> None:
        for call in answer["response"]["choices"][0]["message"].get("tool_calls") or ():
            function = call.get("function") or {}
            row = {"timestamp": time.time(), "session_id": session_id, "tool_id": call.get("id")}
            row |= {"tool_name": function.get("name"), "tool_reasoning": answer["text"]}
            arguments = codec.as_text(function.get("arguments") or {})
            row["tool_data"] = arguments if len(arguments) <= _MAX_ARGUMENTS else None
            with recording("a tool call", self._journal):
                self._tables.insert("tool_records", row)

    def _note_online(self) -> None:
        """Each hour has a row of its own, so that a long run is spread over its days."""
        now = time.time()
        self._timer = asyncio.get_running_loop().call_later(_ONLINE_SECONDS, self._note_online)
        with recording("the time online", self._journal):
            minutes = round((now - self._online_since) / 60)
            if self._online_row:
                span = {"end_timestamp": now, "duration_minutes": min(minutes, 60)}
                self._tables.update("online_time", span, {"id": self._online_row})
            if not 0 <= minutes < 60:
                times = dict.fromkeys(("timestamp", "start_timestamp", "end_timestamp"), now)
                self._online_row = self._tables.insert("online_time", times)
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
