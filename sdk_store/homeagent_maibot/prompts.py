"""The planner's and replyer's hooks. The runtime gives a `prompt` or an `answer` as messages.

MaiBot shows these as `items` and `output_items`. Before 1.2 it showed `messages`, and the planner's
`response` and `tool_calls`; most published plugins still look for those.
"""

from collections.abc import Callable
from copy import deepcopy
from functools import cache

from homeagent import PluginError
from homeagent.wire.frames import Json
from homeagent_maibot.host import log
from homeagent_maibot.items import SCHEMA_VERSION, Itemised, calls_of, encoded_call, parsed_call

_ITEM_KEYS = {"prompt": "items", "answer": "output_items"}


class PromptExchange:
    """One handler's view of a hook's arguments, and the way back."""

    def __init__(self, given: Json, own_tools: dict[str, str]) -> None:
        """`own_tools` has the plugin's name for each of its tools, by the model's name for it."""
        self._given = given
        self._offered_as = {own: offered for offered, own in own_tools.items()}
        self._key = "prompt" if "prompt" in given else "answer"
        renamed = _with_names(given, self._key, own_tools)
        self._messages: list[Json] = renamed.pop(self._key)
        self._itemised = Itemised(self._messages)
        self._current = renamed | {
            _ITEM_KEYS[self._key]: self._itemised.items,
            "item_schema_version": SCHEMA_VERSION,
        }
        self._older = self._older_form()

    @staticmethod
    def fits(given: Json) -> bool:
        return any(key in given for key in _ITEM_KEYS)

    def arguments(self, wants_older: Callable[[str], bool]) -> Json:
        older = {key: value for key, value in self._older.items() if wants_older(key)}
        return deepcopy(self._current | older)

    def taken_back(self, changed: Json) -> Json:
        """The runtime's arguments. Those that the handler left out stay as they were."""
        shown = self._current | self._older
        changed = {key: value for key, value in changed.items() if value != shown.get(key)}
        items = changed.pop(_ITEM_KEYS[self._key], None)
        older = {key: changed.pop(key) for key in self._older if changed.get(key) is not None}
        try:
            messages = self._messages
            if items is not None:
                messages = self._itemised.messages(items)
            elif older:
                _warn_of_older_form(min(older))
                messages = self._from_older_form(self._older | older)
            if self._key == "prompt":
                _require_answered_calls(messages)
            edited = _with_names(changed | {self._key: messages}, self._key, self._offered_as)
        except (LookupError, TypeError, AttributeError) as error:
            raise PluginError(f"its changes are not in MaiBot's form ({error!r})") from None
        return self._given | edited

    def _older_form(self) -> Json:
        if self._key == "prompt":
            return {"messages": [_with_calls(each, parsed_call) for each in self._messages]}
        if "response" in self._given:
            return {}
        text = "".join(each.get("content") or "" for each in self._messages)
        calls = [parsed_call(call) for each in self._messages for call in calls_of(each)]
        return {"response": text, "tool_calls": calls}

    def _from_older_form(self, older: Json) -> list[Json]:
        messages = older.get("messages")
        if messages is None:
            original = self._messages[0] if self._messages else {"role": "assistant"}
            messages = [
                original | {"content": older["response"], "tool_calls": older["tool_calls"]}
            ]
        return [_with_calls(message, encoded_call) for message in messages]


def _with_calls(message: Json, convert: Callable[[Json], Json]) -> Json:
    calls = [convert(call) for call in calls_of(message)]
    return message | {"tool_calls": calls} if calls else message


def _with_names(arguments: Json, key: str, names: dict[str, str]) -> Json:
    def rename(tool: Json) -> Json:
        name = tool["function"]["name"]
        return tool | {"function": tool["function"] | {"name": names.get(name, name)}}

    renamed = arguments | {key: [_with_calls(message, rename) for message in arguments[key]]}
    if "tool_definitions" in arguments:
        renamed["tool_definitions"] = [rename(tool) for tool in arguments["tool_definitions"]]
    return renamed


def _require_answered_calls(messages: list[Json]) -> None:
    """A provider would refuse the whole request."""
    calls = {call["id"] for message in messages for call in calls_of(message)}
    results = {message["tool_call_id"] for message in messages if message["role"] == "tool"}
    if calls != results:
        raise PluginError("its changes leave a tool call without its output, or the reverse")


@cache
def _warn_of_older_form(key: str) -> None:
    log.warning("a hook changed `%s`, which MaiBot ignores from 1.2 on; use its items", key)
