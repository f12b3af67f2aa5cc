"""Tell the log when a plugin looks for a program that only the sandbox keeps from it."""

import logging
import os
import shutil
from functools import cache, wraps
from typing import Any


def report_closed_programs() -> None:
    """A `which` that finds nothing raises no error, from which the runtime could name the grant."""
    original = shutil.which

    @cache
    def report(name: str) -> None:
        logging.getLogger("plugin").warning("%s: not found on the sandbox's PATH", name)

    @wraps(original)
    def which(cmd: Any, *args: Any, **options: Any) -> Any:
        found = original(cmd, *args, **options)
        closed = os.environ.get("HOMEAGENT_CLOSED_PATH")
        if closed and not found and original(cmd, path=closed):
            report(os.fsdecode(cmd))
        return found

    shutil.which = which
