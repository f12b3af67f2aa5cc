"""The records that a context hands out."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from homeagent.wire.extensions import Id
from homeagent_xiaoqing.frozen import frozen

# Keys of an action that are not sent: to have it go out at once, and for the id that it got.
ACTION_BYPASS_SINK_KEY = "_bypass_sink"
ACTION_RESULT_MESSAGE_ID_KEY = "_result_message_id"
# XiaoQing's agent marks its events with this. Here none has it.
COMMAND_RUNNER_EVENT_KEY = "_command_runner"


class PluginContextProtocol(Protocol):
    """For annotations, and as the base of a plugin's own protocols."""

    def __getattr__(self, name: str) -> Any: ...


class SecretAdminCapability(Protocol):
    def get(self, path: str) -> Any: ...

    def set(self, path: str, value: Any) -> None: ...


class PluginSettingsSnapshot(NamedTuple):
    config: Mapping[str, Any]
    secrets: Mapping[str, Any]
    revision: int
    # A plugin is never given settings that were not valid.
    config_status: str = "valid"
    secrets_status: str = "valid"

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

    @property
    def user_id(self) -> Id | None:
        return self.target_id if self.kind == "private" else None

    @property
    def group_id(self) -> Id | None:
        return self.target_id if self.kind == "group" else None


class PluginPrincipal(NamedTuple):
    kind: str
    user_id: Id | None = None
    group_id: Id | None = None
    is_bot_admin: bool = False
    is_private: bool = False
    group_role: str = "unknown"
    delivery_targets: tuple[DeliveryTarget, ...] = ()
    schedule_delivery: str | None = None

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
    # The bridges to XiaoQing's agent. Plugins look for them, and do without.
    agent_turn: None = None
    codex_agent: None = None
    command_runner: None = None
    inbound_backlog: None = None
    life_context: None = None
    local_tools: None = None
    memory: None = None
    ssh_agent: None = None
