"""Import the set's plugins, and say why any of them cannot run."""

import asyncio
import logging
import traceback
from collections.abc import Callable, Sequence
from typing import TypeVar

import nonebot
from nonebot.plugin.manager import PluginManager
from pydantic import ValidationError

from homeagent import Plugin, PluginError
from homeagent.handlers import report
from homeagent_nonebot import logs
from homeagent_nonebot.settings import Settings, problems

Result = TypeVar("Result")

ONEBOT = "nonebot.adapters.onebot.v11"

log = logging.getLogger(__name__)


async def load(modules: Sequence[str], plugin: Plugin, settings: Settings) -> None:
    """As in NoneBot, one that fails leaves the others running."""
    failures = await _outside_loop(lambda: _import(modules, settings))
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


def _import(modules: Sequence[str], settings: Settings) -> dict[str, PluginError]:
    failures: dict[str, PluginError] = {}
    # One manager knows them all, so that each can `require` or import any other.
    manager = PluginManager(modules)
    nonebot.plugin._managers.append(manager)
    for module in modules:
        with logs.import_errors() as errors:
            is_loaded = manager.load_plugin(module) is not None
        if not is_loaded:
            # The first is the cause. The rest are of the plugins that required it.
            why = _explained(errors[0], settings) if errors else "NoneBot could not import it"
            failures[module] = PluginError(why)
    return failures


def _outside_loop(function: Callable[[], Result]) -> "asyncio.Future[Result]":
    """NoneBot imports before its loop starts, so plugins call `asyncio.run` as they load.

    A thread would not do: signal handlers and SQLite connections belong to the one that made them.
    """
    loop = asyncio.get_running_loop()
    result: asyncio.Future[Result] = loop.create_future()

    def call() -> None:
        asyncio._set_running_loop(None)
        asyncio.set_event_loop(asyncio.new_event_loop())
        try:
            result.set_result(function())
        except (Exception, SystemExit) as error:
            result.set_exception(PluginError(report(error)))
        finally:
            asyncio.set_event_loop(loop)
            asyncio._set_running_loop(loop)

    loop.call_soon(call)
    return result


def routes() -> set[str]:
    app = getattr(nonebot.get_driver(), "server_app", None)
    return {getattr(route, "path", "/…") for route in getattr(app, "routes", ())}


def _explained(error: BaseException, settings: Settings) -> str:
    if isinstance(error, ValidationError):
        if missing_keys := settings.note_missing(error):
            return f"it lacks the setting {', '.join(missing_keys)}"
        return "; ".join(f"the setting {key}: {text}" for key, text in problems(error).items())
    missing = (error.name or "") if isinstance(error, ModuleNotFoundError) else ""
    if missing.startswith("nonebot.adapters."):
        return f"it needs the adapter {missing}, and only OneBot v11 is served here"
    if traceback.extract_tb(error.__traceback__)[-1].name in (
        "get_app",
        "get_asgi",
        "setup_http_server",
    ):
        return "it needs NoneBot's web server, and web routes are not served here"
    return report(error)
