"""Work out whether, and how, a message speaks to the bot."""

import re
from dataclasses import dataclass

from hmapdev.bot.events import Message
from hmapdev.runtime.config import Config
from homeagent.onebot import messages

_URL = re.compile(r"https?://\S+")
_AFTER_NAME = re.compile(r"[\s,，.。!！?？]*")
_MEDIA = ("image", "mface", "face")


@dataclass(frozen=True, slots=True)
class Wording:
    text: str
    # What patterns search.
    plain_text: str
    # Without the bot's name and the command prefix.
    clean_text: str
    has_command_prefix: bool
    # It is private, or has the bot's name, a command prefix or an @, or the owner asks for none.
    is_for_bot: bool
    is_only_bot_name: bool
    is_url_only: bool
    is_empty: bool


def wording_of(message: Message, config: Config) -> Wording:
    segments, payload = message.segments, message.payload
    names = sorted(filter(None, (config.bot_name, *config.bot_aliases)), key=len, reverse=True)
    account = message.self_id or config.bot_account
    text = messages.plain_text(segments).strip()
    at_code = f"[CQ:at,qq={account}]"
    at_me = bool(account) and (
        at_code in payload["raw_message"] or messages.mentions(segments, account)
    )
    plain_text = str(payload.get("plain_text") or text)
    clean = text.replace(at_code, "").strip()
    for name in names:
        if clean[: len(name)].lower() == name.lower():
            clean = _AFTER_NAME.sub("", clean[len(name) :], count=1)
            break
    prefix = next((each for each in config.command_prefixes if clean.startswith(each)), "")
    clean = clean.removeprefix(prefix).strip()
    has_prefix = text.startswith(tuple(config.command_prefixes))
    is_named = bool(payload.get("mentioned") or any(name.lower() in text.lower() for name in names))
    needs_address = message.speaker.group_id is not None and config.require_bot_name_in_group
    return Wording(
        text=text,
        plain_text=plain_text,
        clean_text=clean,
        has_command_prefix=has_prefix,
        is_for_bot=has_prefix or at_me or is_named or not needs_address,
        is_only_bot_name=text in names or (at_me and not clean),
        is_url_only=bool(_URL.fullmatch(clean)),
        is_empty=not (plain_text or at_me or any(item["type"] in _MEDIA for item in segments)),
    )
