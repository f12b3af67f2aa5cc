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


class SignerChangedError(HmapError):
    def __init__(self, name: str, known: str, offered: str) -> None:
        now = f"is signed by {offered}" if offered else "is not signed"
        super().__init__(
            f"{name} was signed by the key {known}, and this bundle {now}",
            hint="If you expected that, run `hmapdev install` with --accept-signer.",
        )
