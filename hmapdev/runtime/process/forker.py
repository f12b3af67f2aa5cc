"""The program of a warm parent: import what plugins share, then fork each plugin that is asked for.

    forker.py MODULE SDK LIBRARIES

It runs under the plugins' interpreter, which may be Python 3.10, so it imports nothing of hmapdev.
Requests come on descriptor 3, as JSON with descriptors: a socket for reports, the plugin's 0 to 4,
and its Landlock rules if it has any.
"""

import builtins
import ctypes
import fcntl
import gc
import json
import os
import select
import signal
import socket
import sys
from contextlib import suppress
from importlib import import_module
from types import CodeType, ModuleType
from typing import Any

REQUESTS = 3
PLUGIN_DESCRIPTORS = 5
MAX_REQUEST = 1 << 16
# A parent with no children leaves after this long.
IDLE_SECONDS = 600
DESCRIPTORS_LOST = int(socket.MSG_CTRUNC)
LANDLOCK_RESTRICT_SELF = 446
LIBC = ctypes.CDLL(None)
SYSTEM_CALL = LIBC.syscall
SYSTEM_CALL.argtypes = [ctypes.c_long] * 3

Request = tuple[dict[str, Any], list[int]]


def preload(sdk: str, libraries: str, module: str) -> CodeType:
    """Import `module` as the SDK's launcher would, and give the launcher's code.

    Given `libraries`, the module `preload` beside it imports the packages that all its plugins use.
    """
    script = os.path.join(sdk, "launch.py")
    with open(script, "rb") as file:
        code = compile(file.read(), script, "exec", dont_inherit=True)
    launcher: dict[str, Any] = {"__name__": "launch", "__file__": script}
    exec(code, launcher)
    if (
        "use_host_data" in launcher
    ):  # An earlier SDK has none. Packages read certificates at import.
        launcher["use_host_data"]()
    path, hooks = sys.path[:], sys.path_hooks[:]
    folders = [sdk, *(launcher["library_folders"](libraries) if libraries else ())]
    launcher["use_loader_under"](folders)
    sys.path += folders
    package = import_module(module).__package__
    if libraries:
        import_module(".preload", package)
    # An earlier SDK has none.
    if prepare := getattr(sys.modules.get("homeagent.server"), "prepare_process", None):
        prepare()
    # Each plugin runs the launcher afresh, and finds the modules already there.
    sys.path[:], sys.path_hooks[:] = path, hooks
    if len(os.listdir("/proc/self/task")) > 1:
        sys.exit("a package started a thread, which would not survive a fork")
    return code


def serve(requests: socket.socket) -> Request:
    """Returns only in a new child."""
    woken, wake = os.pipe2(os.O_NONBLOCK)
    signal.set_wakeup_fd(wake)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    watched = [woken, REQUESTS]
    reports: dict[int, int] = {}
    while reports or REQUESTS in watched:
        ready, _, _ = select.select(watched, [], [], None if reports else IDLE_SECONDS)
        if not ready:
            break
        if woken in ready:
            os.read(woken, MAX_REQUEST)
            report_exits(reports)
        if REQUESTS not in ready:
            continue
        message, descriptors, flags, _ = socket.recv_fds(
            requests, MAX_REQUEST, PLUGIN_DESCRIPTORS + 2
        )
        if flags & DESCRIPTORS_LOST:
            sys.exit("a request's descriptors were lost, and its rules may be among them")
        if not message:
            watched.remove(REQUESTS)
        elif pid := os.fork():
            reports[pid] = descriptors.pop(0)
            close_all(descriptors)
        else:
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            requests.close()
            close_all([woken, wake, *reports.values()])
            return json.loads(message), descriptors
    os._exit(0)


def report_exits(reports: dict[int, int]) -> None:
    while reports:
        pid, status = os.waitpid(-1, os.WNOHANG)
        if not pid:
            return
        if pid in reports:
            with suppress(OSError):
                os.write(reports[pid], b"exit %d" % os.waitstatus_to_exitcode(status))
            os.close(reports.pop(pid))


def close_all(descriptors: list[int]) -> None:
    for descriptor in descriptors:
        os.close(descriptor)


def become_plugin(request: dict[str, Any], descriptors: list[int]) -> None:
    """Leave this process as the runtime leaves one that it starts by itself."""
    high = [fcntl.fcntl(descriptor, fcntl.F_DUPFD, 10) for descriptor in descriptors]
    close_all(descriptors)
    report, own, rulesets = high[0], high[1:][:PLUGIN_DESCRIPTORS], high[1:][PLUGIN_DESCRIPTORS:]
    os.setpgid(0, request["group"])
    for ruleset in rulesets:
        if SYSTEM_CALL(LANDLOCK_RESTRICT_SELF, ruleset, 0):
            os._exit(1)
    os.chdir(request["folder"])
    os.environ.update(request["variables"], PWD=request["folder"])
    os.write(report, b"pid %d" % os.getpid())
    if not os.read(report, 1):
        os._exit(1)
    for number, descriptor in enumerate(own):
        os.dup2(descriptor, number)
    close_all(high)


def main(module: str, sdk: str, libraries: str) -> None:
    # A collection leaves holes in pages, and a child that filled them would get its own copy.
    gc.disable()
    requests = socket.socket(fileno=REQUESTS)
    launcher = preload(sdk, libraries, module)
    sys.stdout.flush()
    gc.freeze()
    if sys.version_info < (3, 13):
        # A child that replaced an entry would let go of its name, and so write to the name's page.
        sys._clear_type_cache()
    # Otherwise each child would tidy glibc's free memory by itself, and so get its own copy.
    if hasattr(LIBC, "malloc_trim"):
        LIBC.malloc_trim(0)
    request, descriptors = serve(requests)
    become_plugin(request, descriptors)
    gc.enable()
    sys.orig_argv[-len(sys.argv) :] = sys.argv = [request["script"], module]
    sys.modules["__main__"] = script = ModuleType("__main__")
    vars(script).update(__file__=request["script"], __builtins__=builtins)
    exec(launcher, vars(script))


if __name__ == "__main__":
    main(*sys.argv[1:])
