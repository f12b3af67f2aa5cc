"""Work out whether, and how, a message speaks to the bot."""

import re

from msgspec import Struct

from hmapdev.bot.config import BotConfig
from hmapdev.bot.messages.events import MessageEvent
from homeagent.onebot import messages

_URL = re.compile(r"https?://\S+")
_AFTER_NAME = re.compile(r"[\s,，.。!！?？]*")
_MEDIA = ("image", "mface", "face")


class Wording(Struct, frozen=True):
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

    @property
    def looks_like_command(self) -> bool:
        is_other = self.is_url_only or self.is_only_bot_name
        return self.has_command_prefix and self.clean_text[:1].isalpha() and not is_other


def wording_of(message: MessageEvent, config: BotConfig) -> Wording:
    segments, payload = message.segments, message.payload
    text = clean = messages.plain_text(segments).strip()
    plain_text = str(payload.get("plain_text") or text)
    at_me = False
    if account := message.self_id or config.bot_account:
        at_code = f"[CQ:at,qq={account}]"
        at_me = at_code in payload["raw_message"] or messages.mentions(segments, account)
        clean = text.replace(at_code, "").strip()
    name = _name_in(text, config)
    if name:
        clean = _without_name(clean, config)
    for prefix in config.command_prefixes:
        if clean.startswith(prefix):
            clean = clean.removeprefix(prefix).strip()
            break
    has_prefix = text.startswith(tuple(config.command_prefixes))
    needs_address = message.speaker.group_id is not None and config.require_bot_name_in_group
    is_addressed = has_prefix or at_me or bool(name or payload.get("mentioned"))
    return Wording(
        text=text,
        plain_text=plain_text,
        clean_text=clean,
        has_command_prefix=has_prefix,
        is_for_bot=is_addressed or not needs_address,
        is_only_bot_name=bool(name and text == name) or (at_me and not clean),
        is_url_only=bool(_URL.fullmatch(clean)),
        is_empty=not (plain_text or at_me or any(item["type"] in _MEDIA for item in segments)),
    )


def _name_in(text: str, config: BotConfig) -> str:
    """The longest of the bot's names that is anywhere in the text."""
    found, lowered = "", text.lower()
    for name in (config.bot_name, *config.bot_aliases):
        if len(name) > len(found) and name.lower() in lowered:
            found = name
    return found


def _without_name(text: str, config: BotConfig) -> str:
    for name in sorted((config.bot_name, *config.bot_aliases), key=len, reverse=True):
        if name and text[: len(name)].lower() == name.lower():
            return _AFTER_NAME.sub("", text[len(name) :], count=1)
    return text
