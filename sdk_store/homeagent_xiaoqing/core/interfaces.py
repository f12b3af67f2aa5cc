"""The records that a context hands out."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from homeagent.wire.extensions import Id
from homeagent.wire.frames import Json
from homeagent_xiaoqing.frozen import frozen


class PluginContextProtocol(Protocol):
    """For annotations, and as the base of a plugin's own protocols."""

    def __getattr__(self, name: str) -> Any: ...


class PluginSettingsSnapshot(NamedTuple):
    config: Mapping[str, Any]
    secrets: Mapping[str, Any]
    revision: int

    def plugin_config(self, name: str) -> Mapping[str, Any]:
        return _namespace(self.config, name)

    def plugin_secrets(self, name: str) -> Mapping[str, Any]:
        return _namespace(self.secrets, name)


def _namespace(document: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    found: Mapping[str, Any] = document.get("plugins", {}).get(name, frozen({}))
    return found


class DeliveryTarget(NamedTuple):
    kind: str
    target_id: Id


class PluginPrincipal(NamedTuple):
    kind: str
    user_id: Id | None = None
    group_id: Id | None = None
    is_bot_admin: bool = False
    is_private: bool = False
    group_role: str = "unknown"
    delivery_targets: tuple[DeliveryTarget, ...] = ()

    @property
    def is_system(self) -> bool:
        return self.kind == "scheduled_system"

    def can_manage_group(self, group_id: Id) -> bool:
        """Whether the caller is speaking in that group, as its owner or an admin of it."""
        return str(group_id) == str(self.group_id) and self.group_role in ("owner", "admin")


class PluginCapabilities(NamedTuple):
    is_bot_admin: bool = False
    is_system: bool = False
    ai: Any = None
    secret_admin: Any = None
    onebot_media: Any = None
    config_subscription: Any = None
    codex_arxiv_summary: Any = None
    voice_synthesis: Any = None
    chat_reply: Any = None


class AIModelInfo(NamedTuple):
    name: str
    provider: str
    model: str
    modalities: tuple[str, ...]


class AICompletionResult(NamedTuple):
    content: str
    finish_reason: str
    response: Json
    profile: str
    provider: str
    model: str
    attempts: int
