from hmapdev.base.errors import HmapError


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


class RequirementError(StartError):
    """A plugin that this one requires is not running, or is of another version."""


class UndoneError(StartError):
    """A new version did not start, and all is as it was before."""
