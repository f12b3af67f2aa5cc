"""Import the set's plugins, and say why any of them cannot run."""

import logging
import traceback
from collections.abc import Sequence

import nonebot
from nonebot.plugin.manager import PluginManager
from pydantic import ValidationError

from homeagent import Plugin, PluginError
from homeagent.handlers import report
from homeagent_nonebot import logs
from homeagent_nonebot.settings import Settings, problems

ONEBOT = "nonebot.adapters.onebot.v11"

log = logging.getLogger(__name__)


async def load(modules: Sequence[str], plugin: Plugin, settings: Settings) -> None:
    """As in NoneBot, one that fails leaves the others running."""
    errors: list[BaseException] = []
    failures: dict[str, PluginError] = {}

    def catch(error: BaseException) -> bool:
        if is_import := any(f.name == "load_plugin" for f in _frames(error)[:1]):
            errors.append(error)
        return is_import

    # One manager knows them all, so that each can `require` or import any other.
    manager = PluginManager(modules)
    nonebot.plugin._managers.append(manager)
    logs.catchers.append(catch)
    for module in modules:
        errors.clear()
        if manager.load_plugin(module) is None:
            # The first is the cause. The rest are of the plugins that required it.
            failures[module] = PluginError(_explained(errors[0], settings))
    logs.catchers.remove(catch)
    has_none = bool(modules) and len(failures) == len(modules)
    await settings.register(may_wait=has_none)
    if has_none:
        raise PluginError("; ".join(f"{name} failed: {why}" for name, why in failures.items()))
    for module, why in failures.items():
        plugin.kernel.background.failed(module, why)
    for loaded in nonebot.get_loaded_plugins():
        named = loaded.metadata and loaded.metadata.supported_adapters
        if named and not {ONEBOT, "~onebot.v11"} & named:
            adapters = ", ".join(sorted(named))
            log.warning("%s is for %s; only OneBot v11 is served here", loaded.name, adapters)


def routes() -> set[str]:
    app = getattr(nonebot.get_driver(), "server_app", None)
    return {getattr(route, "path", "/…") for route in getattr(app, "routes", ())}


def _frames(error: BaseException) -> traceback.StackSummary:
    return traceback.extract_tb(error.__traceback__)


def _explained(error: BaseException, settings: Settings) -> str:
    if isinstance(error, ValidationError):
        if missing_keys := settings.note_missing(error):
            return f"it lacks the setting {', '.join(missing_keys)}"
        return "; ".join(f"the setting {key}: {text}" for key, text in problems(error).items())
    missing = (error.name or "") if isinstance(error, ModuleNotFoundError) else ""
    if missing.startswith("nonebot.adapters."):
        return f"it needs the adapter {missing}, and only OneBot v11 is served here"
    if _frames(error)[-1].name in ("get_app", "get_asgi", "setup_http_server"):
        return "it needs NoneBot's web server, and web routes are not served here"
    return report(error)
