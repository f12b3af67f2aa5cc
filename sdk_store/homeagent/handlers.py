"""Call an author's function, whether it is `def` or `async def`."""

import asyncio
import contextvars
import inspect
import logging
import os
import re
import sys
from collections.abc import Awaitable, Callable, Hashable
from traceback import extract_tb, format_exception
from typing import Any

from homeagent.errors import PluginError
from homeagent.wire.stage import OVER_LIMIT

AsyncHandler = Callable[..., Awaitable[Any]]

_SDK_FOLDER = os.path.dirname(os.path.dirname(__file__))
# Where a bundle, a home and an environment keep packages.
_LIBRARIES = re.compile(r"/\.hmap/|/packages/\w+/lib[^/]*$|/site-packages$")

log = logging.getLogger(__name__)


class Handlers(dict[Hashable, AsyncHandler]):
    """A table whose error, for a name that it lacks, is fit to be an answer."""

    def __init__(self, kind: str) -> None:
        self._kind = kind

    def __missing__(self, name: Hashable) -> AsyncHandler:
        raise PluginError(f"unknown {self._kind}: {name}")


def asynchronous(function: Callable[..., Any]) -> AsyncHandler:
    """Make `function` awaitable. A plain one runs in a thread, off the event loop."""
    if inspect.iscoroutinefunction(function):
        return function

    async def threaded(*args: Any, **kwargs: Any) -> Any:
        context = contextvars.copy_context()
        running = asyncio.get_running_loop().run_in_executor(
            None, lambda: context.run(_guarded, function, args, kwargs)
        )
        try:
            result = await asyncio.shield(running)
        except asyncio.CancelledError:
            # A thread cannot be stopped. Staying busy tells the runtime that it is stuck.
            await asyncio.wait([running])
            raise
        return await result if inspect.isawaitable(result) else result

    return threaded


def _guarded(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    try:
        return function(*args, **kwargs)
    except StopIteration as error:
        # A future refuses this one exception, and its waiter would hang.
        raise RuntimeError("the handler raised StopIteration") from error


def report(error: BaseException) -> str:
    """Log the traceback from the author's first frame on, and return a one-line summary."""
    # The runtime has logged the limit, once for all who run into it.
    if isinstance(error, PluginError) or str(error).startswith(OVER_LIMIT):
        return str(error)
    trace = error.__traceback__
    while trace and trace.tb_next and not _is_authors(trace.tb_frame.f_code.co_filename):
        trace = trace.tb_next
    log.error("%s", "".join(format_exception(type(error), error, trace)).rstrip())
    return f"{type(error).__name__}: {error}"


def place_of(error: BaseException) -> str:
    """The last line of the author's own that it passed, to go after its summary."""
    libraries = tuple(f"{path}/" for path in sys.path if _LIBRARIES.search(path))
    frames = [
        frame
        for frame in extract_tb(error.__traceback__)
        if _is_authors(frame.filename) and not frame.filename.startswith((*libraries, "<"))
    ]
    if not frames:
        return ""
    file = os.path.relpath(frames[-1].filename, os.path.dirname(frames[0].filename))
    return f" ({file}, line {frames[-1].lineno})"


def _is_authors(filename: str) -> bool:
    return not filename.startswith((_SDK_FOLDER, os.path.dirname(os.__file__), "<frozen"))
