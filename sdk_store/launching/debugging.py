"""Connect a plugin to its author's debugger. Only `call`, `say` and `dev` ask for this."""

import os
import sys
from typing import Any


def prepare() -> None:
    sys.breakpointhook = _break_into_pdb
    if port := os.environ.get("HOMEAGENT_DEBUGPY_PORT"):
        _wait_for_editor(int(port))


def _break_into_pdb(*, header: str | None = None, **_: Any) -> None:
    from launching.remote_pdb import RemotePdb

    debugger = RemotePdb()
    if header:
        debugger.message(header)
    debugger.set_trace(sys._getframe(1))


def _wait_for_editor(port: int) -> None:
    os.environ["PYDEVD_DISABLE_FILE_VALIDATION"] = "1"
    sys.path.append(os.environ["HOMEAGENT_DEBUGPY_DIR"])
    import debugpy

    debugpy.configure(subProcess=False)
    debugpy.listen(("127.0.0.1", port), in_process_debug_adapter=True)
    print(f"waiting for a debugger on 127.0.0.1:{port}", file=sys.stderr, flush=True)
    debugpy.wait_for_client()
