"""The keys of `config.json` and `secrets.json`. The bot adds its own."""

from collections.abc import Iterator
from typing import Annotated, Any, ClassVar

import msgspec
from msgspec import Meta, Struct, field

from homeagent.onebot.rate import USER_PER_MINUTE
from homeagent.wire.frames import Json

DEFAULT_ZONE = "Asia/Shanghai"

Count = Annotated[int, Meta(gt=0)]
Seconds = Annotated[float, Meta(ge=0)]
Wait = Annotated[float, Meta(gt=0)]


class Provider(Struct):
    api_base: Annotated[str, Meta(pattern="^https?://")]
    endpoint_path: str = "/chat/completions"
    proxy: str | None = None


class Price(Struct):
    """For a million tokens, in any one currency."""

    input: Annotated[float, Meta(ge=0)]
    output: Annotated[float, Meta(ge=0)]

    def of(self, input_tokens: int, output_tokens: int) -> float:
        return (self.input * input_tokens + self.output * output_tokens) / 1_000_000


class Model(Struct):
    provider: str
    model: str
    modalities: list[str] = field(default_factory=lambda: ["text"])
    request_defaults: Json = {}
    # None drops a field.
    request_overrides: Json = {}
    request_renames: dict[str, str] = {}
    price: Price | None = None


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


class Limits(Struct, forbid_unknown_fields=True):
    """None lifts a limit."""

    user_per_minute: Count | None = USER_PER_MINUTE
    model_calls_per_user_per_day: Count | None = 200
    model_tokens_per_day: Count | None = None
    pushes_per_minute: Count | None = 30


class Config(Struct):
    # The keys under which a plugin is allowed something, by its name.
    PERMISSIONS: ClassVar[tuple[str, ...]] = ("sandbox",)

    version: int = 1
    timezone: str = DEFAULT_ZONE
    disabled_plugins: list[str] = []
    # False lifts a plugin's confinement.
    sandbox: dict[str, Grant | bool] = {}
    plugin_execution: Execution = field(default_factory=Execution)
    limits: Limits = field(default_factory=Limits)
    plugins: Json = {}
    ai: ModelRegistry = field(default_factory=ModelRegistry)

    def __post_init__(self) -> None:
        if self.timezone != DEFAULT_ZONE:
            from zoneinfo import ZoneInfo

            try:
                ZoneInfo(self.timezone)
            except (LookupError, ValueError, OSError):
                raise ValueError(f"timezone: there is no zone {self.timezone!r}") from None
        for name in self.plugin_execution.overrides:
            self.plugin_execution.for_plugin(name)
        for profile, model in self.ai.models.items():
            if model.provider not in self.ai.providers:
                raise ValueError(f"ai.models.{profile}: there is no provider {model.provider!r}")
        for name in self.plugins:
            self.routes(name)

    def named_plugins(self) -> Iterator[tuple[str, str]]:
        """Each plugin that a key other than `plugins` names, after that key."""
        yield from (("disabled_plugins", name) for name in self.disabled_plugins)
        yield from (("sandbox", name) for name in self.sandbox)

    def routes(self, plugin: str) -> dict[str, Route]:
        """The routes that a plugin may use: the shared ones, then its own."""
        given = namespace(self.plugins, plugin).get("ai", {})
        match given:
            case {"routes": dict(routes)}:
                given = given | {"routes": {name: _in_full(each) for name, each in routes.items()}}
        try:
            own = msgspec.convert(given, ModelRegistry).routes
        except msgspec.ValidationError as error:
            raise ValueError(f"plugins.{plugin}.ai: {error}") from None
        return self.ai.routes | own


def _in_full(route: object) -> object:
    """As in XiaoQing, a plugin's route may be only its models, and those only one name."""
    match route:
        case str() | list():
            return _in_full({"models": route})
        case {"models": str(name), **others}:
            return {"models": [name], **others}
    return route


class ProviderSecret(Struct):
    api_key: str = ""


class RegistrySecrets(Struct):
    providers: dict[str, ProviderSecret] = {}


class Secrets(Struct):
    version: int = 1
    manage_token: str = ""
    plugins: Json = {}
    ai: RegistrySecrets = field(default_factory=RegistrySecrets)

    def values(self) -> Iterator[Any]:
        yield self.manage_token
        yield from (provider.api_key for provider in self.ai.providers.values())
        yield self.plugins


def namespace(plugins: Json, name: str) -> Json:
    """One plugin's part of a `plugins` object, which also holds plain values."""
    own = plugins.get(name)
    return own if isinstance(own, dict) else {}
