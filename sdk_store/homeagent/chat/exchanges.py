"""Let one handler span several of a user's messages.

The runtime handles a user's messages one at a time, so a handler cannot keep the first one open
while it waits for the second. It runs in a task of its own instead. Each invocation waits only
until that task ends or asks a question, which becomes the invocation's reply. A session then
brings the user's next message here, as a new invocation that resumes the task.
"""

import asyncio
import logging
import os
from collections.abc import Awaitable, Callable

from homeagent.chat import sending
from homeagent.chat.parts import Reply, flattened
from homeagent.chatlink import ChatLink
from homeagent.errors import PluginError
from homeagent.handlers import report
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json

log = logging.getLogger(__name__)


class Exchange:
    """One run of a handler."""

    _task: "asyncio.Task[None]"
    # The outcome of the latest invocation. It is done while nothing is waiting for a reply.
    _outcome: "asyncio.Future[x.Outcome]"

    def __init__(self, link: ChatLink, asking: dict[str, "Exchange"], context: x.Context) -> None:
        """`asking` holds the exchanges that wait for an answer, by their sessions' ids."""
        # A copy that follows the conversation, so that replies belong to the latest message.
        self._context = context.copy()
        self._link = link
        self._asking = asking
        self._answer: asyncio.Future[x.Context] | None = None

    async def begin(self, handle: Callable[[], Awaitable[Reply]]) -> x.Outcome:
        self._task = asyncio.create_task(self._run(handle))
        return await self._next_outcome()

    async def resume(self, context: x.Context) -> x.Outcome:
        if not self._answer or self._answer.done():
            return {"declined": True}
        self._context.update(context)
        self._answer.set_result(context)
        outcome = await self._next_outcome()
        return {"reply": outcome.get("reply") or []}

    def cancel(self) -> None:
        self._task.cancel()

    async def ask(self, question: Reply, timeout: float) -> x.Context | None:
        """The context of the answer, or None if none came in time."""
        if self._answer:
            raise RuntimeError("this user has yet to answer the last question")
        segments, session_id = flattened(question), os.urandom(8).hex()
        self._answer = answer = asyncio.get_running_loop().create_future()
        self._asking[session_id] = self
        try:
            await self._link.open_question(self._context["event"], session_id, timeout)
            await self._deliver(segments)
            await asyncio.wait([answer], timeout=timeout)
            return answer.result() if answer.done() else None
        finally:
            del self._asking[session_id]
            self._answer = None
            await self._link.close_question(self._context["event"], session_id)

    async def _next_outcome(self) -> x.Outcome:
        self._outcome = asyncio.get_running_loop().create_future()
        try:
            return await self._outcome
        except asyncio.CancelledError:
            # Staying until the handler has stopped tells the runtime if it is stuck.
            self._task.cancel()
            await asyncio.wait([self._task])
            raise

    async def _run(self, handle: Callable[[], Awaitable[Reply]]) -> None:
        sending.current.set(self._context)
        try:
            try:
                reply = await handle()
            except PluginError as error:
                reply = str(error)
            await self._deliver(None if reply is None else flattened(reply))
        except (Exception, SystemExit) as error:
            if self._outcome.done():
                log.error("a chat handler failed: %s", report(error))
            else:
                self._outcome.set_exception(error)
        finally:
            self._outcome.cancel()

    async def _deliver(self, segments: x.Segments | None) -> None:
        if not self._outcome.done():
            self._outcome.set_result({"reply": segments or [], "declined": segments is None})
        elif segments:
            await sending.send(self._link, sending.chat_id_of(self._context["event"]), segments)


class Exchanges:
    def __init__(self, link: ChatLink) -> None:
        self._link = link
        self._asking: dict[str, Exchange] = {}

    def serve_sessions(self) -> None:
        self._link.handlers |= {"session": self._on_answer, "close_session": self._on_exit}
        self._link.declaration["roles"] = ["session", "close_session"]
        self._link.declaration["asks"] = True

    def open(self, context: x.Context) -> Exchange:
        return Exchange(self._link, self._asking, context)

    async def _on_answer(self, context: x.Context, given: Json) -> x.Outcome:
        exchange = self._asking.get(given["session"]["session_id"])
        return await exchange.resume(context) if exchange else {"declined": True}

    async def _on_exit(self, context: x.Context, given: Json) -> x.Outcome:
        if exchange := self._asking.get(given["session"]["session_id"]):
            exchange.cancel()
        return {}
