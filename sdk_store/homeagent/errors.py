class PluginError(Exception):
    """An expected failure. The caller gets the message, and no traceback is printed."""


class KernelError(Exception):
    """The kernel refused a call, or is gone."""
