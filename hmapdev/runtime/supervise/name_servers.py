"""Keep plugins able to look names up after the system replaces /etc/resolv.conf.

Under root, that file is granted by itself, and the grant does not pass to its successor.
"""

import asyncio
import os

from hmapdev.base.errors import HmapError
from hmapdev.runtime.sandbox.system import NAME_SERVERS, file_identity
from hmapdev.runtime.supervise.supervisor import Supervisor

CHECK_SECONDS: float = 10


async def follow_name_servers(supervisor: Supervisor, path: str = NAME_SERVERS) -> None:
    seen = file_identity(os.path.realpath(path))
    while True:
        await asyncio.sleep(CHECK_SECONDS)
        real = os.path.realpath(path)
        if file_identity(real) == seen:
            continue
        seen = file_identity(real)
        for name, slot in supervisor.slots.items():
            if slot.process and not slot.process.access.may_read(os.path.dirname(real)):
                supervisor.journal.record("status", name, f"restarting, as {path} was replaced")
                try:
                    await supervisor.restart(name)
                except HmapError as error:
                    supervisor.journal.record("error", name, str(error))
