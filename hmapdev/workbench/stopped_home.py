"""Manage a home that no runtime is using, through the routes that a running one serves."""

import asyncio
import os
import socket
import urllib.request
from collections.abc import Callable
from functools import partial
from http.client import HTTPConnection, HTTPResponse
from pathlib import Path
from typing import Any

import uvloop
from aiohttp import web

from hmapdev.base.errors import HmapError
from hmapdev.base.locations import HOME_MARKER
from hmapdev.runtime.core import open_runtime
from hmapdev.runtime.home.turns import is_occupied, taking_turn
from hmapdev.runtime.manage.client import Client
from hmapdev.workbench.bench import Workbench
from hmapdev.workbench.daemon import management_app


class StoppedHome(Client):
    """Each request opens a runtime that starts no plugin, and reaches it by a socket pair.

    So the home is not held during a download or a prompt, and no port or token is needed.
    """

    kind = "runtime"

    def __init__(self, home: Path) -> None:
        _require_owner(home)
        super().__init__("http://localhost", home)
        self._home = home
        self._connection = HTTPConnection("localhost")

    def request(self, method: str, path: str, body: Any = None, **query: object) -> Any:
        with taking_turn(self._home):
            if not is_occupied(self._home):
                return uvloop.run(
                    self._serve(partial(super().request, method, path, body, **query))
                )
        return Client(None, self._home).request(method, path, body, **query)

    async def _serve(self, ask: Callable[[], Any]) -> Any:
        async with open_runtime(self._home, starts_plugins=False) as runtime:
            await runtime.supervisor.reload()
            runner = web.AppRunner(management_app(Workbench(runtime), needs_token=False))
            await runner.setup()
            assert runner.server
            self._connection.sock, served = socket.socketpair()
            try:
                await asyncio.get_running_loop().connect_accepted_socket(runner.server, served)
                return await asyncio.to_thread(ask)
            finally:
                await runner.cleanup()
                self._connection.close()

    def _send(self, request: urllib.request.Request) -> HTTPResponse:
        headers = dict(request.header_items())
        self._connection.request(request.get_method(), request.selector, request.data, headers)
        return self._connection.getresponse()


def _require_owner(home: Path) -> None:
    """What root wrote there would keep the owner's runtime from starting."""
    marker = home / HOME_MARKER
    if marker.exists() and (owner := marker.stat().st_uid) != os.geteuid():
        hint = f"Run this as that user: sudo -u '#{owner}' hmapdev ..."
        raise HmapError(f"{home} is stopped, and belongs to another user", hint=hint)
