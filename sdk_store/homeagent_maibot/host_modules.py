"""The few modules of MaiBot's own that a plugin can import here."""

import logging
import sys
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from homeagent_maibot import streams
from homeagent_maibot.host import MaiBotHost

_LOGGING_KEYWORDS = ("exc_info", "stack_info", "stacklevel", "extra")


class FieldLogger(logging.LoggerAdapter):  # type: ignore[type-arg]  # Not generic in Python 3.10.
    """Takes any keyword as a field of the line, as MaiBot's structlog loggers do."""

    def process(self, message: Any, keywords: Any) -> tuple[Any, Any]:
        options = {key: keywords.pop(key) for key in _LOGGING_KEYWORDS if key in keywords}
        return message, options | {"extra": {"fields": {**(self.extra or {}), **keywords}}}

    def bind(self, **fields: Any) -> "FieldLogger":
        return FieldLogger(self.logger, {**(self.extra or {}), **fields})


def _append_fields(record: logging.LogRecord) -> bool:
    fields = [f"{key}={value!r}" for key, value in getattr(record, "fields", {}).items()]
    record.msg, record.args = " ".join([record.getMessage(), *fields]), ()
    return True


def get_logger(name: str | None = None) -> FieldLogger:
    logger = logging.getLogger(f"plugin.{name}")
    logger.addFilter(_append_fields)
    return FieldLogger(logger, {})


class GlobalConfig:
    """What `ctx.config` gives, as attributes."""

    def __init__(self, host: MaiBotHost) -> None:
        self._host = host
        self.was_read = False

    def __getattr__(self, section: str) -> SimpleNamespace:
        from homeagent_maibot.proxies.settings import bot_config

        state, self.was_read = self._host.chat.state, True
        connected = (name[3:] for name in state.get("accounts", ()) if name.startswith("qq:"))
        account = state.get("bot", {}).get("bot_account") or next(connected, "")
        config = bot_config(self._host, account)
        if section not in config:
            raise AttributeError(f"global_config has no {section} here, only {', '.join(config)}")
        return SimpleNamespace(**config[section])


def load_prompt(name: str, locale: str = "", *, prompts_root: Path, **fields: object) -> str:
    """Only the plugin's own files, since MaiBot's prompts are not here."""
    template = Path(prompts_root, locale or "zh-CN", f"{name}.prompt").read_text("utf-8")
    return template.format(**fields) if fields else template


def install(global_config: GlobalConfig) -> None:
    chat_manager = SimpleNamespace(get_existing_session_by_session_id=streams.recent)
    _add("src.chat.message_receive.chat_manager", chat_manager=chat_manager)
    _add("src.common.logger", get_logger=get_logger)
    _add("src.common.prompt_i18n", load_prompt=load_prompt)
    _add("src.config.config", global_config=global_config)


def _add(name: str, **members: object) -> None:
    module = sys.modules.setdefault(name, ModuleType(name))
    vars(module).update(members, __path__=[])
    parent, _, child = name.rpartition(".")
    if parent:
        _add(parent, **{child: module})
