"""Write HomeAgent plugins in Python."""

from homeagent.errors import KernelError, PluginError
from homeagent.events import Event
from homeagent.plugin import Output, Plugin
from homeagent.settings import Setting
from homeagent.stages import StageContext

__all__ = ["Event", "KernelError", "Output", "Plugin", "PluginError", "Setting", "StageContext"]
