"""Keep every plugin's local time that of the home, whatever the machine's."""

from hmapdev.runtime.sandbox.policy import Sandbox
from hmapdev.runtime.settings.store import Settings
from hmapdev.runtime.supervise.supervisor import Supervisor


def follow_timezone(settings: Settings, sandbox: Sandbox, supervisor: Supervisor) -> None:
    """A process learns its zone when it starts, so a change restarts those that run."""

    def follow() -> None:
        if sandbox.timezone != settings.config.timezone:
            sandbox.timezone = settings.config.timezone
            if running := [name for name, slot in supervisor.slots.items() if slot.process]:
                supervisor.tasks.start(supervisor.take_up(running, force=True))

    follow()
    settings.watchers.append(follow)
