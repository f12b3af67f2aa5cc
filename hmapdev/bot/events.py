"""Check an incoming OneBot event, and work out how its text addresses the bot."""

import re
from collections import OrderedDict
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from hmapdev.runtime import codec
from hmapdev.runtime.config import Config
from hmapdev.runtime.errors import CallError
from homeagent.onebot import messages
from homeagent.wire.frames import Json

REMEMBERED_IDS = 20_000

_URL = re.compile(r"https?://\S+")
_AFTER_NAME = re.compile(r"[\s,，.。!！?？]*")
_DIGITS = re.compile(r"-?[0-9]{1,19}")
_MEDIA = ("image", "mface", "face")


class BadEventError(CallError):
    pass


def normalised(event: Any, *, cq: bool = True, any_ids: bool = False) -> Json:
    """Give ids as ints and the message as segments. Without `cq`, a string is plain text."""
    if not isinstance(event, dict):
        raise BadEventError("Payload must be a JSON object")
    if not (event.get("post_type") and isinstance(event["post_type"], str)):
        raise BadEventError("Missing or invalid post_type")
    if event["post_type"] != "message":
        return event
    if event.get("message_type") not in ("private", "group"):
        raise BadEventError("Missing or invalid message_type")
    sender = event["sender"] = event["sender"] if isinstance(event.get("sender"), dict) else {}
    # Another platform's ids stay text, so that none is taken for the same number on QQ.
    if not any_ids or event.get("platform", "qq") == "qq":
        _convert_ids(event, ("user_id", "group_id", "self_id", "message_id"))
        _convert_ids(sender, ("user_id",))
    if event["message_type"] == "private":
        # A temporary chat names the group that it was opened from.
        event["group_id"] = None
    for key in ("user_id", "group_id")[: 1 + (event["message_type"] == "group")]:
        value = event.get(key)
        if not ((type(value) is int and value > 0) or (any_ids and value and type(value) is str)):
            raise BadEventError(f"Missing or invalid {key}")
    event["message"] = _segments(event, cq)
    if not isinstance(event.get("raw_message"), str):
        event["raw_message"] = messages.to_cq(event["message"])
    return event


def _convert_ids(record: Json, keys: tuple[str, ...]) -> None:
    for key in keys:
        value = record.get(key)
        # A gateway's "007" must come back as it went.
        if type(value) is str and _DIGITS.fullmatch(value) and str(int(value)) == value:
            record[key] = int(value)


def _segments(event: Json, cq: bool) -> list[Json]:
    message, raw = event.get("message"), event.get("raw_message")
    if message is None and not isinstance(raw, str):
        raise BadEventError("Missing message or raw_message")
    if message in (None, "", []):
        message = raw if raw and isinstance(raw, str) else []
    if isinstance(message, str) and not cq:
        with suppress(ValueError, RecursionError):
            if message.startswith("[") and (listed := messages.segments_of(codec.loads(message))):
                return listed
        return [messages.text(message)]
    try:
        return messages.segments_of(message)
    except ValueError:
        raise BadEventError("Invalid message payload") from None


class Duplicates:
    def __init__(self) -> None:
        self._seen: OrderedDict[str, None] = OrderedDict()

    def check(self, event: Json) -> bool:
        """Whether this message was among the latest. It is from now on."""
        identity = "dedupe_key" if event.get("dedupe_key") else "message_id"
        if event.get(identity) is None:
            return False
        parts = ("platform", "self_id", "group_id", "user_id", identity)
        key = " ".join([str(event.get(part))[:128] for part in parts])
        if key in self._seen:
            return True
        self._seen[key] = None
        if len(self._seen) > REMEMBERED_IDS:
            self._seen.popitem(last=False)
        return False


@dataclass(slots=True)
class Parsed:
    text: str
    # What patterns search.
    plain_text: str
    clean_text: str
    has_command_prefix: bool
    # By its name, a command prefix or an @.
    is_addressed: bool
    is_only_bot_name: bool
    is_url_only: bool
    is_empty: bool


def parse(event: Json, config: Config) -> Parsed:
    segments, name, prefixes = event["message"], config.bot_name, config.command_prefixes
    text = messages.plain_text(segments).strip()
    at_code = f"[CQ:at,qq={event.get('self_id')}]"
    at_me = event.get("self_id") is not None and (
        at_code in event["raw_message"] or messages.mentions(segments, event["self_id"])
    )
    plain_text = str(event.get("plain_text") or text)
    clean = text.replace(at_code, "").strip()
    if name and clean[: len(name)].lower() == name.lower():
        clean = _AFTER_NAME.sub("", clean[len(name) :], count=1)
    prefix = next((prefix for prefix in prefixes if clean.startswith(prefix)), "")
    clean = clean.removeprefix(prefix).strip()
    has_prefix = text.startswith(tuple(prefixes))
    is_named = bool(event.get("mentioned") or (name and name.lower() in text.lower()))
    return Parsed(
        text=text,
        plain_text=plain_text,
        clean_text=clean,
        has_command_prefix=has_prefix,
        is_addressed=has_prefix or at_me or is_named,
        is_only_bot_name=bool(name and text == name) or (at_me and not clean),
        is_url_only=bool(_URL.fullmatch(clean)),
        is_empty=not (plain_text or at_me or any(item["type"] in _MEDIA for item in segments)),
    )
