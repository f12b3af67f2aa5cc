"""The keys of `config.json` and `secrets.json`."""

import re
import unicodedata
from collections.abc import Iterator
from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct, field

from homeagent.wire.frames import Json

DEFAULT_ZONE = "Asia/Shanghai"

Count = Annotated[int, Meta(gt=0)]
Seconds = Annotated[float, Meta(ge=0)]
Wait = Annotated[float, Meta(gt=0)]


class Provider(Struct):
    api_base: Annotated[str, Meta(pattern="^https?://")]
    endpoint_path: str = "/chat/completions"
    proxy: str | None = None


class Model(Struct):
    provider: str
    model: str
    modalities: list[str] = field(default_factory=lambda: ["text"])
    request_defaults: Json = {}


class Route(Struct):
    models: Annotated[list[str], Meta(min_length=1)]
    temperature: float | None = None
    top_p: float | None = None
    max_tokens: int | None = None
    timeout_seconds: Wait = 30
    total_timeout_seconds: Wait | None = None
    max_retry: Annotated[int, Meta(ge=0, le=10)] = 1
    retry_interval_seconds: Seconds = 0.5
    fallback_on: list[str] | None = None
    request_defaults: Json = {}


class ModelRegistry(Struct):
    providers: dict[str, Provider] = {}
    models: dict[str, Model] = {}
    routes: dict[str, Route] = {}


class Execution(Struct):
    """Limits on calls to a plugin. `overrides` replaces any of them for one plugin."""

    timeout_seconds: Seconds = 60
    drain_timeout_seconds: Seconds = 5
    parallel_limit: Count = 16
    admission_queue_limit: Count = 8000
    sync_parallel_limit: Count = 4
    sync_queue_limit: Count = 16
    failure_threshold: Count = 3
    cooldown_seconds: Seconds = 60
    overrides: dict[str, Json] = {}

    def for_plugin(self, name: str) -> "Execution":
        if name not in self.overrides:
            return self
        return msgspec.convert(msgspec.structs.asdict(self) | self.overrides[name], Execution)


class Grant(Struct, forbid_unknown_fields=True):
    """What a plugin may reach beyond its own folders and the usual variables."""

    read: list[str] = []
    write: list[str] = []
    env: list[str] = []


class Config(Struct):
    version: int = 1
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
    timezone: str = DEFAULT_ZONE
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
    disabled_plugins: list[str] = []
    # What the owner allows each plugin, beyond what all may do.
    grants: dict[str, list[str]] = {}
    # False lifts a plugin's confinement.
    sandbox: dict[str, Grant | bool] = {}
    plugin_execution: Execution = field(default_factory=Execution)
    plugins: Json = {}
    ai: ModelRegistry = field(default_factory=ModelRegistry)

    def __post_init__(self) -> None:
        self.bot_account = _plain(self.bot_account)
        if self.timezone != DEFAULT_ZONE:
            from zoneinfo import ZoneInfo

            try:
                ZoneInfo(self.timezone)
            except (LookupError, ValueError, OSError):
                raise ValueError(f"timezone: there is no zone {self.timezone!r}") from None
        for name, renames in self.commands.items():
            self.commands[name] = {
                old.removeprefix("/"): _trigger(new, f"commands.{name}.{old}")
                for old, new in renames.items()
            }
        for name in self.plugin_execution.overrides:
            self.plugin_execution.for_plugin(name)
        for profile, model in self.ai.models.items():
            if model.provider not in self.ai.providers:
                raise ValueError(f"ai.models.{profile}: there is no provider {model.provider!r}")
        for name in self.plugins:
            self.routes(name)
            self.schedule_groups(name)

    def routes(self, plugin: str) -> dict[str, Route]:
        """The routes that a plugin may use: the shared ones, then its own."""
        try:
            own = msgspec.convert(
                namespace(self.plugins, plugin).get("ai", {}), ModelRegistry
            ).routes
        except msgspec.ValidationError as error:
            raise ValueError(f"plugins.{plugin}.ai: {error}") from None
        return self.ai.routes | own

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


class ProviderSecret(Struct):
    api_key: str = ""


class RegistrySecrets(Struct):
    providers: dict[str, ProviderSecret] = {}


class Secrets(Struct):
    version: int = 1
    manage_token: str = ""
    inbound_token: str = ""
    onebot_token: str = ""
    admin_user_ids: list[int | str] = []
    plugins: Json = {}
    ai: RegistrySecrets = field(default_factory=RegistrySecrets)

    def __post_init__(self) -> None:
        self.admin_user_ids = [each for given in self.admin_user_ids for each in _ids(given)]

    def values(self) -> Iterator[Any]:
        yield from (self.manage_token, self.inbound_token, self.onebot_token)
        yield from (provider.api_key for provider in self.ai.providers.values())
        yield self.plugins


def namespace(plugins: Json, name: str) -> Json:
    """One plugin's part of a `plugins` object, which also holds plain values."""
    own = plugins.get(name)
    return own if isinstance(own, dict) else {}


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
