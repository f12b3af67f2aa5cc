from hmapdev.base.errors import HmapError
from homeagent.wire import EXTENSION_VERSION


class CallError(HmapError):
    """A call to or from a plugin failed."""


class UnavailableError(CallError):
    """The plugin gave no answer: it is down, too busy or too slow."""


class CallTimeoutError(UnavailableError):
    """The plugin may still have done the work."""


class OverloadedError(CallError):
    """Too much is already waiting."""


class NotFoundError(CallError):
    """No plugin, tool or channel has that name."""


class StartError(HmapError):
    """A plugin's process did not get through its start."""

    # The plugin's name, if this was its install and it stays installed all the same.
    installed = ""


class RequirementError(StartError):
    """A plugin that this one requires is not running, or is of another version."""


class UndoneError(StartError):
    """A new version did not start, and all is as it was before."""


def refuse_version(plugin: str, spoken: object) -> CallError:
    is_later = isinstance(spoken, int) and spoken > EXTENSION_VERSION
    return CallError(
        f"{plugin} speaks version {spoken} of the chat methods, "
        f"and this runtime speaks version {EXTENSION_VERSION}",
        hint="Upgrade hmapdev." if is_later else "Rebuild the plugin with this hmapdev.",
    )
