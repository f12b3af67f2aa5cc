"""Search much text for secrets on two cores. The search holds the GIL, so the second is a fork."""

import os
import pickle
import sys
import threading
from collections.abc import Iterable, Mapping
from contextlib import suppress

from hmapdev.base.found import File
from hmapdev.project.secrets import Secret, find_secret

Findings = dict[str, Secret | None]


def search_ahead(files: Mapping[str, File]) -> Findings:
    """What `find_secret` gives for some of the files. The caller searches those that are absent."""
    # Forking is safe only on Linux, and with no other thread.
    if sys.platform != "linux" or threading.active_count() > 1:
        return {}
    by_size = sorted(files, key=lambda name: files[name].status.st_size)
    found: Findings = {}
    pid = 0
    reading, writing = os.pipe()
    with suppress(OSError, EOFError, pickle.UnpicklingError), open(reading, "rb") as answer:
        with open(writing, "wb") as pipe:
            if (pid := os.fork()) == 0:
                try:
                    answer.close()
                    pickle.dump(_search(files, by_size[::2]), pipe)
                    pipe.close()
                finally:
                    os._exit(0)
        found |= _search(files, by_size[1::2])
        found |= pickle.load(answer)
    # If our caller left SIGCHLD ignored, the system has already reaped it.
    with suppress(ChildProcessError):
        if pid:
            os.waitpid(pid, 0)
    return found


def _search(files: Mapping[str, File], names: Iterable[str]) -> Findings:
    return {name: find_secret(name, files[name]) for name in names}
