"""Services of upstream's main branch that this runtime does not have."""

from hmapdev.runtime.errors import CallError
from hmapdev.runtime.services.methods import method
from homeagent.wire.frames import Json


class AbsentServices:
    @method("secrets.available")
    def has_vault(self) -> Json:
        return {"available": False}

    @method(
        "secrets.store",
        "secrets.list",
        "secrets.forget",
        "secrets.fill",
        "secrets.encrypt",
        "secrets.decrypt",
        "security.declareProfile",
        "security.declareProfiles",
        "proxy.register",
    )
    def refuse(self, called: str) -> None:
        raise CallError(f"{called} needs a HomeAgent kernel: hmapdev's runtime does not have it")
