"""Write HomeAgent plugins in Python."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["Event", "KernelError", "Output", "Plugin", "PluginError", "Setting", "StageContext"]

if TYPE_CHECKING:
    from homeagent.errors import KernelError, PluginError
    from homeagent.events import Event
    from homeagent.plugin import Output, Plugin
    from homeagent.settings import Setting
    from homeagent.stages import StageContext
else:
    # Imported on first use, since a runtime needs only `homeagent.wire`.
    _MODULES = {
        "Event": "events",
        "KernelError": "errors",
        "Output": "plugin",
        "Plugin": "plugin",
        "PluginError": "errors",
        "Setting": "settings",
        "StageContext": "stages",
    }

    def __dir__() -> list[str]:
        return [*globals(), *__all__]

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'homeagent' has no attribute {name!r}")
        return getattr(import_module(f"homeagent.{_MODULES[name]}"), name)
