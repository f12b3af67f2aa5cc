"""The keys that the bot adds to `config.json` and `secrets.json`."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from typing import Annotated, Any, Literal, cast

import msgspec
from msgspec import Meta, Struct, field

from hmapdev.runtime.home.config import Config, Count, Secrets, Wait, namespace
from hmapdev.runtime.settings.store import Settings
from homeagent.wire import extensions as x

# The plugin that the built-in commands count as.
BUILTIN = "bot_core"
# Where a plugin may be named, this is the model itself.
MODEL = "agent"
QQ = "qq"

_QQ_NUMBER = re.compile(r"[0-9]{1,19}")
# As plugins and the log write a number on QQ.
_QQ_LABEL = re.compile(r"(?:qq|user|group):(?=[0-9])", re.IGNORECASE)


def qualified(name: x.Id, platform: str = QQ) -> x.Id:
    """A user or a group as the lists have it: a number on QQ, and `platform:id` elsewhere."""
    if platform != QQ:
        return f"{platform}:{name}"
    number = None if isinstance(name, int) else _QQ_NUMBER.fullmatch(name)
    return int(number[0]) if number else name


def unqualified(name: x.Id) -> tuple[str, x.Id]:
    """Its platform, and its id there."""
    platform, colon, rest = str(name).partition(":")
    return (platform, rest) if colon else (QQ, name)


def ids_in(given: Iterable[x.Id]) -> list[x.Id]:
    """One string may hold several."""
    return [name for each in given for name in _ids_of(each)]


def _ids_of(given: x.Id) -> list[x.Id]:
    # The lists may have thousands, and are read again at every edit.
    if type(given) is int and 0 <= given < 10**19:
        return [given]
    names = re.findall(r"[^\s,;、]+", _plain(given))
    return [qualified(name.rpartition(":")[2] if _QQ_LABEL.match(name) else name) for name in names]


class Groups(Struct, forbid_unknown_fields=True):
    # None is all.
    groups: set[x.Id] | None = None
    blocked_groups: set[x.Id] = set()

    def __post_init__(self) -> None:
        for key in self.__struct_fields__:
            if isinstance(given := getattr(self, key), set):
                setattr(self, key, names := set(ids_in(given)))
                for name in names:
                    if isinstance(name, str) and ":" not in name:
                        raise ValueError(f'{key}: {name!r} is no QQ number, nor "platform:id"')


class PluginGroups(Groups):
    # Those whose own admins have turned it off.
    opted_out: set[x.Id] = set()


class AccessRules(Groups):
    blocked_users: set[x.Id] = set()
    private: Literal["anyone", "friends", "admins"] = "anyone"
    plugins: dict[str, PluginGroups] = {}

    def named_groups(self) -> Iterator[x.Id]:
        for rules in (self, *self.plugins.values()):
            yield from (*(rules.groups or ()), *rules.blocked_groups)
        for own in self.plugins.values():
            yield from own.opted_out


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
    unknown_commands: bool = True
    access: AccessRules = field(default_factory=AccessRules)
    # How many of a group's latest messages the model sees.
    chat_context: Annotated[int, Meta(ge=0, le=200)] = 0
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

    @property
    def prefix(self) -> str:
        """The one that the bot shows."""
        return next(iter(self.command_prefixes), "")

    def named_plugins(self) -> Iterator[tuple[str, str]]:
        yield from super().named_plugins()
        yield from (("grants", name) for name in self.grants)
        yield from (("commands", name) for name in self.commands if name != BUILTIN)
        yield from (
            ("access.plugins", name) for name in self.access.plugins.keys() - {BUILTIN, MODEL}
        )
        if (provider := self.plugins.get("smalltalk_provider", MODEL)) != MODEL:
            yield "plugins.smalltalk_provider", str(provider)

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
        self.admin_user_ids = ids_in(self.admin_user_ids)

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
