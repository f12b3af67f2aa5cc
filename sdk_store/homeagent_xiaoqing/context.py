"""`PluginContext`. One is made for every message, so what costs is worked out only when read."""

import asyncio
import logging
import re
import time
from collections.abc import Callable, Mapping, MutableMapping
from datetime import datetime
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any

from homeagent.wire import extensions as x
from homeagent.wire.dotted import look_up
from homeagent.wire.frames import Json
from homeagent_xiaoqing import capabilities, sending
from homeagent_xiaoqing.core import clock, interfaces, router
from homeagent_xiaoqing.core.delivery import SENSITIVE_ACTION_KEY
from homeagent_xiaoqing.frozen import frozen
from homeagent_xiaoqing.host import XiaoQingHost
from homeagent_xiaoqing.limits import positive_number
from homeagent_xiaoqing.models import AI
from homeagent_xiaoqing.session import Key, Session
from homeagent_xiaoqing.sessions import Sessions

if TYPE_CHECKING:
    from aiohttp import ClientSession

    _LoggerAdapter = logging.LoggerAdapter[logging.Logger]
else:
    _LoggerAdapter = logging.LoggerAdapter  # Python 3.10 cannot subscript it.

_KINDS = {"user": "user", "schedule": "scheduled_system", "system": "lifecycle"}
_OUTCOMES = {"sent": True, "failed": False, "unconfirmed": None}


class _RequestLogger(_LoggerAdapter):
    def process(self, msg: Any, kwargs: MutableMapping[str, Any]) -> tuple[Any, Any]:
        request_id = self.extra and self.extra["request_id"]
        return f"[{request_id}] {msg}" if request_id else msg, kwargs


class PluginContext:
    # `hmapdev check` knows the members by their names in this class.
    plugin_name: str
    plugin_dir: Path
    state: Json
    session_manager: Sessions
    request_id: str | None
    current_user_id: x.Id | None
    current_group_id: x.Id | None
    config_manager: capabilities.SecretAdmin | None
    # What the user had said to XiaoQing's agent, had that run the command.
    request_texts = ()

    def __init__(
        self,
        host: XiaoQingHost,
        call: x.Context,
        command: tuple[str, str] | None = None,
        *,
        delivery: str | None = None,
        secret_admin: capabilities.SecretAdmin | None = None,
    ) -> None:
        """`command` is a code in the catalog, and its arguments. `delivery` is a job's."""
        self._host, self._call, self._command = host, call, command
        self._delivery, self.config_manager = delivery, secret_admin
        self.plugin_name, self.plugin_dir = host.name, host.folder
        self.state, self.session_manager = host.state, host.sessions
        self.request_id, event = call.get("request_id"), call.get("event", {})
        self.current_user_id, self.current_group_id = event.get("user_id"), event.get("group_id")

    @cached_property
    def data_dir(self) -> Path:
        return self._host.data_dir

    @cached_property
    def http_session(self) -> "ClientSession | None":
        return self._host.http_session

    @cached_property
    def logger(self) -> _RequestLogger:
        logger = logging.getLogger(f"plugins.{self.plugin_name}")
        return _RequestLogger(logger, {"request_id": self.request_id})

    @cached_property
    def principal(self) -> interfaces.PluginPrincipal:
        call, user_id, group_id = self._call, self.current_user_id, self.current_group_id
        if call["kind"] != "user":
            user_id = group_id = None
        targets = [("group", group) for group in call.get("targets", ())]
        asker = ("private", user_id) if group_id is None else ("group", group_id)
        return interfaces.PluginPrincipal(
            kind=_KINDS[call["kind"]],
            user_id=user_id,
            group_id=group_id,
            is_bot_admin=call.get("is_admin", False),
            is_private=user_id is not None and group_id is None,
            group_role=call.get("group_role", "unknown"),
            delivery_targets=tuple(
                interfaces.DeliveryTarget(kind, target)
                for kind, target in (*targets, asker)
                if target is not None
            ),
            schedule_delivery=self._delivery,
        )

    @cached_property
    def metrics(self) -> capabilities.Metrics | None:
        chat = self._host.chat
        return capabilities.Metrics(chat, "") if chat.available else None

    @cached_property
    def capabilities(self) -> interfaces.PluginCapabilities:
        host, principal = self._host, self.principal
        link = host.chat, self.request_id or ""
        offers: Json = {
            "config_subscription": capabilities.ConfigSubscription(host.settings),
            "onebot_media": capabilities.OneBotMedia(*link),
            "voice_synthesis": capabilities.VoiceSynthesis(*link),
            "chat_reply": capabilities.ChatReply(*link),
        }
        if principal.is_system or principal.is_bot_admin:
            event = self._call.get("event", {})
            offers["codex_arxiv_summary"] = capabilities.ArxivSummary(*link, event)
        return interfaces.PluginCapabilities(
            is_bot_admin=principal.is_bot_admin,
            is_system=principal.is_system,
            ai=AI(*link),
            secret_admin=self.config_manager,
            **{name: offers[name] for name in offers.keys() & host.outline["capabilities"]},
        )

    def is_global_admin(self, user_id: x.Id | None = None) -> bool:
        is_caller = user_id is None or str(user_id) == str(self.current_user_id)
        return is_caller and self._call.get("is_admin", False)

    async def send_action(self, action: Json) -> bool | None:
        """Whether it was sent, or None if that is unknown."""
        return await sending.send_and_settle(self._transmit, action)

    async def _transmit(self, action: Json) -> bool | None:
        if self._delivery and not sending.job_may_send(self.principal, action):
            why = f"it is beyond this {self._delivery} job's targets"
            self.logger.warning("%s was not sent: %s", action["action"], why)
            return False
        if not self._host.chat.available:
            self.logger.warning("%s was not sent: this kernel has no chat", action["action"])
            return False
        send = x.Send(
            action=action["action"],
            params=action.get("params", {}),
            request_id=self.request_id or "",
            at_once=bool(action.get(interfaces.ACTION_BYPASS_SINK_KEY)),
            unwatched=bool(action.get(SENSITIVE_ACTION_KEY)),
        )
        sent = await self._host.chat.call(x.SEND, send)
        if isinstance(data := sent.get("data"), dict) and "message_id" in data:
            action[interfaces.ACTION_RESULT_MESSAGE_ID_KEY] = data["message_id"]
        return _OUTCOMES[sent["status"]]

    # Settings

    @property
    def config(self) -> Mapping[str, Any]:
        return self.get_settings_snapshot().config

    @property
    def secrets(self) -> Mapping[str, Any]:
        """Older plugins look here for the admin list, and to manage all secrets."""
        if self.config_manager and self.config_manager.secrets is not None:
            secrets = self.config_manager.secrets
        else:
            secrets = {**self.get_settings_snapshot().secrets, "admin_user_ids": self._admins()}
        return frozen(secrets)  # type: ignore[no-any-return]

    def _admins(self) -> list[x.Id]:
        """The speaker is among them only if this message has an admin's rights."""
        names = self._host.chat.state.get("admins", ())
        on_qq = [int(name[3:]) for name in names if re.fullmatch("qq:[0-9]+", name)]
        speaker = self.current_user_id
        others: list[x.Id] = [each for each in on_qq if str(each) != str(speaker)]
        return [speaker, *others] if speaker and self.is_global_admin() else others

    def get_settings_snapshot(self) -> interfaces.PluginSettingsSnapshot:
        return self._host.settings.snapshot

    def get_config(self, path: str) -> Any:
        return look_up(self.get_settings_snapshot().plugin_config(self.plugin_name), path)

    def get_secret(self, path: str) -> Any:
        return look_up(self.get_settings_snapshot().plugin_secrets(self.plugin_name), path)

    def set_secret(self, path: str, value: Any) -> None:
        self._host.settings.write_secret(path, value)

    def delete_secret(self, path: str) -> bool:
        if existed := self.get_secret(path) is not None:
            self.set_secret(path, None)
        return existed

    def default_groups(self) -> list[int]:
        return list(self._call.get("targets", self.config["default_group_ids"]))

    def now(self) -> datetime:
        return clock.now_in_configured_timezone(self)

    def reload_config(self) -> None:
        self._reload(plugins=False)

    def reload_plugins(self) -> "asyncio.Task[None]":
        # Asked for at once, since the handler may return before a task takes its first step.
        self._reload(plugins=True)
        return asyncio.create_task(asyncio.sleep(0))

    def _reload(self, *, plugins: bool) -> None:
        reload = x.Reload(plugins=plugins, request_id=self._admins_request("reloading"))
        self._host.chat.notify(x.RELOAD, reload)

    def _admins_request(self, what: str) -> str:
        """These calls cannot wait for the runtime's refusal, and must not seem to have worked."""
        self._host.chat.require_runtime(what)
        if not self._call.get("is_admin"):
            raise PermissionError(f"{what} works only while the plugin answers a bot admin")
        return self._call["request_id"]

    # Plugins and commands

    def list_plugins(self) -> list[str]:
        plugins = self._host.chat.state.get("plugins", ())
        return sorted({self.plugin_name, *(each["name"] for each in plugins if each["running"])})

    def get_command_catalog(self) -> tuple[router.CommandCatalogNode, ...]:
        return self._host.catalog

    def list_commands(self) -> list[str]:
        """In the layout that older help plugins take apart."""
        lines = []
        for plugin, nodes in groupby(self._host.catalog, lambda node: node.plugin):
            lines.append(f"\n[{plugin}]")
            for node in nodes:
                lock = " 🔐" if node.permission == "bot_admin" else ""
                lines.append(f"  {', '.join((node.name, *node.aliases))}{lock}")
                lines.append(f"    ↳ {node.help_text}")
        return lines

    @cached_property
    def command_invocation(self) -> router.CommandInvocation | None:
        return self._command and router.find_invocation(self._host.catalog, *self._command)

    # Mutes

    def mute_group(self, group_id: int, duration_minutes: float) -> None:
        self._mute(group_id, time.time() + 60 * positive_number("the duration", duration_minutes))

    def unmute_group(self, group_id: int) -> bool:
        if was_muted := self.is_group_muted(group_id):
            self._mute(group_id, 0)
        return was_muted

    def is_group_muted(self, group_id: int) -> bool:
        return self.get_mute_remaining(group_id) > 0

    def get_mute_remaining(self, group_id: int) -> float:
        until = self._host.chat.state.get("mutes", {}).get(str(group_id), 0)
        return max(0.0, until - time.time()) / 60

    def _mute(self, group_id: int, until: float) -> None:
        if type(group_id) is not int or group_id <= 0:
            raise ValueError("group_id must be a positive integer")
        mute = x.Mute(group_id=group_id, until=until, request_id=self._admins_request("muting"))
        self._host.chat.notify(x.MUTE, mute)
        self._host.chat.state["mutes"][str(group_id)] = until

    # Sessions

    async def create_session(
        self, initial_data: Json | None = None, timeout: float | None = None
    ) -> Session:
        if not self._key:
            raise RuntimeError("a session needs a current user")
        return await self.session_manager.create(*self._key, "", initial_data, timeout)

    async def get_session(self) -> Session | None:
        return await self.session_manager.get(*self._key) if self._key else None

    async def has_session(self) -> bool:
        return await self.session_manager.exists(*self._key) if self._key else False

    async def update_session(self, callback: Callable[[Session], Any]) -> Any:
        return await self.session_manager.update(*self._key, callback) if self._key else None

    async def end_session(self) -> bool:
        return await self.session_manager.delete(*self._key) if self._key else False

    @property
    def _key(self) -> Key | None:
        user_id = self.current_user_id
        return None if user_id is None else (user_id, self.current_group_id)
