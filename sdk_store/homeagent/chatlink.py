"""A plugin's end of the `x.` methods. `homeagent.chat` and the adapters are built on this."""

import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import cast

from homeagent.errors import KernelError, PluginError
from homeagent.handlers import place_of, report
from homeagent.plugin import Plugin
from homeagent.wire import extensions as x
from homeagent.wire.extensions import Params, Result
from homeagent.wire.frames import Json

ChatHandler = Callable[[x.Context, Json], Awaitable[x.Outcome]]


class ChatLink:
    """Joins when the plugin starts, ahead of start handlers that are declared later."""

    def __init__(self, plugin: Plugin) -> None:
        self.handlers: dict[str, ChatHandler] = {}
        self.declaration = x.Declaration()
        self.state = x.State()
        # Called with each update, after it has been applied to `state`.
        self.watchers: list[Callable[[x.State], None]] = []
        self.plugin = plugin
        plugin.on_start(self._join)

    @property
    def available(self) -> bool:
        """False in the real HomeAgent kernel, where a plugin works through its tools alone."""
        return self.plugin.kernel.extended

    async def declare(self) -> None:
        """Send `declaration`, after changing it."""
        await self.call(x.DECLARE, self.declaration)

    async def call(self, method: x.Method[Params, Result], params: Params) -> Result:
        self.require_runtime(method.name)
        return cast(Result, await self.plugin.kernel.call_extension(method.name, params))

    def notify(self, method: x.Method[Params, None], params: Params) -> None:
        """Call without waiting, from any thread."""
        self.require_runtime(method.name)
        self.plugin.kernel.notify(method.name, params)

    async def open_question(
        self, event: Json, session_id: str, timeout: float, data: object = None
    ) -> None:
        """Have the speaker's next messages brought to the handler `session`."""
        now = time.time()
        session = x.Session(
            plugin=self.plugin.name,
            session_id=session_id,
            data=data,
            timeout=timeout,
            created_at=now,
            updated_at=now,
            version=0,
        )
        await self._write_session(event, session, None)

    async def close_question(self, event: Json, session_id: str) -> None:
        with suppress(KernelError):  # It has lapsed, or another has taken its place.
            await self._write_session(event, None, (session_id, 0))

    def require_runtime(self, what: str) -> None:
        if not self.available:
            raise KernelError(f"{what} needs hmapdev's runtime; this kernel has no chat")

    async def _write_session(
        self, event: Json, session: x.Session | None, replaces: tuple[str, int] | None
    ) -> None:
        user, group = event["user_id"], event.get("group_id")
        write = x.SessionWrite(user_id=user, group_id=group, session=session, replaces=replaces)
        await self.call(x.WRITE_SESSION, write)

    async def _join(self) -> None:
        self.plugin.kernel.refuse_other_extensions()
        if self.available:
            self.plugin.kernel.serve_extension(x.UPDATE.name, self._update)
            self.plugin.kernel.serve_extension(x.INVOKE.name, self._invoke)
            joined = await self.call(x.JOIN, {})
            # An update may have overtaken the answer.
            self.state.update(joined | self.state)
            await self.declare()

    async def _update(self, update: x.State) -> None:
        self.state.update(update)
        for watcher in self.watchers:
            watcher(update)

    async def _invoke(self, invocation: x.Invocation) -> x.Outcome:
        if invocation["handler"] not in self.handlers:
            raise PluginError(f"unknown handler: {invocation['handler']}")
        handler = self.handlers[invocation["handler"]]
        try:
            return await handler(invocation["context"], invocation["arguments"])
        except PluginError:
            raise
        except (Exception, SystemExit) as error:
            raise PluginError(report(error) + place_of(error)) from None
