"""Pack a backup, and let the browser download it from an address that works once."""

import asyncio
import secrets
import tempfile
import time
from contextlib import ExitStack
from typing import BinaryIO

from aiohttp import web
from msgspec import Struct

from hmapdev.base.files import locked
from hmapdev.runtime.backup import archive
from hmapdev.runtime.backup.contents import Contents
from hmapdev.runtime.backup.live import copy_home, discard_copy
from hmapdev.runtime.core import Runtime
from hmapdev.runtime.manage.replies import RefusalError, json_body
from hmapdev.runtime.manage.server import ADMISSIONS
from hmapdev.runtime.net.serving import json_response
from hmapdev.runtime.tasks import finished_in_thread
from homeagent.onebot import auth

KEPT_SECONDS = 600


class _Wanted(Struct):
    token: str


class Backups:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        # Files with no name, so that nothing is left of one, however the runtime ends.
        self._packed: dict[str, BinaryIO] = {}

    def add_to(self, app: web.Application) -> None:
        app.router.add_post("/backups", self._make)
        app.router.add_get("/backups/{code}", self._send, name="backup", allow_head=False)
        # A browser sends no token with a download.
        app[ADMISSIONS].append(lambda request: request.match_info.route.name == "backup")

    async def _make(self, request: web.Request) -> web.Response:
        """A backup has every secret, which a session alone is never shown."""
        token = self._runtime.settings.secrets.manage_token
        if not auth.bears_token(f"Bearer {(await json_body(request, _Wanted)).token}", token):
            raise RefusalError(422, "that is not the manage_token of secrets.json", field="token")
        with ExitStack() as on_failure:
            file = on_failure.enter_context(tempfile.TemporaryFile(dir=self._runtime.home.scratch))
            too_deep = await self._pack(file)
            on_failure.pop_all()
        self._packed[code := secrets.token_hex(16)] = file
        asyncio.get_running_loop().call_later(KEPT_SECONDS, self._drop, code)
        warnings = [f"the backup lacks what is nested deepest in {each}" for each in too_deep]
        return json_response({"download": f"backups/{code}", "warnings": warnings})

    async def _pack(self, file: BinaryIO) -> list[str]:
        home = self._runtime.home
        contents = Contents(home.path)
        with ExitStack() as stack:
            try:
                stack.enter_context(locked(home.work, wait=False))
            except BlockingIOError:
                raise RefusalError(409, "another backup is being made") from None
            too_deep = await copy_home(self._runtime)
            try:
                await finished_in_thread(archive.write, home.backup, file, contents)
            finally:
                await discard_copy(home)
        file.seek(0)
        return sorted(too_deep | contents.too_deep)

    async def _send(self, request: web.Request) -> web.Response:
        if not (file := self._packed.pop(request.match_info["code"], None)):
            raise RefusalError(404, "this backup has been downloaded, or has expired")
        name = time.strftime("hmapdev-%Y%m%d-%H%M%S.tar.gz")
        headers = {"Content-Disposition": f'attachment; filename="{name}"'}
        return web.Response(body=file, headers=headers, content_type="application/gzip")

    def _drop(self, code: str) -> None:
        if file := self._packed.pop(code, None):
            file.close()
