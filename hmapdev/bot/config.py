"""The keys that the bot adds to `config.json` and `secrets.json`."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Any, cast

import msgspec
from msgspec import Struct, field

from hmapdev.runtime.home.config import Config, Count, Secrets, Wait, namespace
from hmapdev.runtime.settings.store import Settings

# The plugin that the built-in commands count as.
BUILTIN = "bot_core"


class BotConfig(Config, Struct):
    PERMISSIONS = (*Config.PERMISSIONS, "grants")

    bot_name: str = ""
    bot_aliases: list[str] = []
    bot_account: int | str = ""
    persona: str = ""
    reply_style: str = ""
    # Tools that anyone in a chat may have the model call.
    chat_tools: list[str] = []
    command_prefixes: list[str] = field(default_factory=lambda: ["/"])
    # For a plugin and one of its triggers, another trigger or false.
    commands: dict[str, dict[str, str | bool]] = {}
    require_bot_name_in_group: bool = True
    default_group_ids: list[int] = []
    enable_plugin_schedules: bool = True
    session_timeout: Wait = 300
    enable_inbound_server: bool = True
    inbound_http_base: str = ""
    inbound_trusted_tls_proxy: bool = False
    inbound_ws_max_workers: Count = 8
    ws_queue_size: Count = 12_000
    enable_ws_client: bool = True
    onebot_ws_uri: str = ""
    onebot_http_base: str = ""
    chromium: str = ""
    # What the owner allows each plugin, beyond what all may do.
    grants: dict[str, list[str]] = {}

    def __post_init__(self) -> None:
        super().__post_init__()
        self.bot_account = _plain(self.bot_account)
        for name, renames in self.commands.items():
            self.commands[name] = {
                old.removeprefix("/"): _trigger(new, f"commands.{name}.{old}")
                for old, new in renames.items()
            }
        for name in self.plugins:
            self.schedule_groups(name)

    def named_plugins(self) -> Iterator[tuple[str, str]]:
        yield from super().named_plugins()
        yield from (("grants", name) for name in self.grants)
        yield from (("commands", name) for name in self.commands if name != BUILTIN)

    def schedule_groups(self, plugin: str) -> dict[str, list[int]]:
        """By a schedule's name, the groups that the owner has put in place of the plugin's."""
        given = namespace(self.plugins, plugin).get("schedules")
        entries = given.items() if isinstance(given, dict) else ()
        groups = {}
        for name, entry in entries:
            if isinstance(entry, dict) and "group_ids" in entry:
                try:
                    groups[name] = msgspec.convert(entry["group_ids"], list[Count], strict=False)
                except msgspec.ValidationError as error:
                    place = f"plugins.{plugin}.schedules.{name}.group_ids"
                    raise ValueError(f"{place}: {error}") from None
        return groups


class BotSecrets(Secrets, Struct):
    inbound_token: str = ""
    onebot_token: str = ""
    admin_user_ids: list[int | str] = []

    def __post_init__(self) -> None:
        self.admin_user_ids = [each for given in self.admin_user_ids for each in _ids(given)]

    def values(self) -> Iterator[Any]:
        yield from (*super().values(), self.inbound_token, self.onebot_token)


class BotSettings(Settings):
    """The runtime's settings, once they are read with these keys."""

    config: BotConfig
    secrets: BotSecrets


def with_bot_keys(settings: Settings) -> BotSettings:
    settings.read_as(BotConfig, BotSecrets)
    return cast(BotSettings, settings)


def _trigger(given: str | bool, place: str) -> str | bool:
    if given is False:
        return given
    if given is True or len(words := given.strip().lstrip("/／").split()) != 1:
        raise ValueError(f"{place}: must be one word, or false")
    return words[0]


def _plain(given: int | str) -> str:
    """Without the full-width forms that a Chinese keyboard types."""
    return unicodedata.normalize("NFKC", str(given)).strip()


def _ids(given: int | str) -> list[int | str]:
    return [given] if isinstance(given, int) else re.findall(r"[^\s,;、]+", _plain(given))
