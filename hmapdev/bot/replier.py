"""Answer whoever a request is for: with words, with a plugin's reply, or with its failure."""

from hmapdev.bot import trace
from hmapdev.bot.directory import Directory
from hmapdev.bot.events import Speaker
from hmapdev.bot.invoker import Invoker
from hmapdev.bot.outbox import Outbox
from hmapdev.bot.policy import Heard, Phrases
from hmapdev.bot.requests import Request
from hmapdev.runtime.errors import CallError, UnavailableError
from hmapdev.runtime.journal import Journal
from homeagent.onebot import messages
from homeagent.wire import extensions as x


class Replier:
    def __init__(
        self,
        directory: Directory,
        invoker: Invoker,
        outbox: Outbox,
        journal: Journal,
        phrases: Phrases,
    ) -> None:
        self.phrases = phrases
        self._directory = directory
        self._invoker = invoker
        self._outbox = outbox
        self._journal = journal

    async def say(self, heard: Heard, words: str) -> None:
        await self.relay(heard.request, heard.message.speaker, "", [messages.text(words)])

    async def relay(
        self, request: Request, to: Speaker, plugin: str, reply: x.Segments | None
    ) -> None:
        """Send what `plugin` has answered, if anything."""
        if reply:
            await self._outbox.send(x.message_to(to.user_id, to.group_id, reply), request, plugin)

    async def let_answer(self, heard: Heard, plugin: str, role: x.Role) -> bool:
        """Send a plugin's reply, which may be none. False if it lacks the role or fails."""
        try:
            outcome = await self.ask(heard, plugin, role)
            if outcome is not None:
                await self.relay(heard.request, heard.message.speaker, plugin, outcome.get("reply"))
        except CallError as error:
            self.record_failure(heard.request, plugin, error)
            return False
        return outcome is not None

    async def inform(self, heard: Heard, plugin: str, role: x.Role) -> None:
        """Call a plugin, if it has the role, and send nothing."""
        try:
            await self.ask(heard, plugin, role)
        except CallError as error:
            self.record_failure(heard.request, plugin, error)

    async def ask(self, heard: Heard, plugin: str, role: x.Role) -> x.Outcome | None:
        """None if the plugin lacks the role."""
        slot = self._directory.playing(plugin, role)
        if not slot:
            return None
        arguments = {"text": heard.wording.clean_text}
        return await self._invoker.in_turn(slot, role, heard.request.context, arguments)

    async def apologize(self, request: Request, to: Speaker, error: Exception) -> None:
        """Tell a chat that the model's turn has failed."""
        apology = self.record_failure(request, "", error)
        await self.relay(request, to, "", [messages.text(apology)])

    def record_failure(self, request: Request, plugin: str, error: Exception) -> str:
        """Gives what the chat may be told of it, which is never the error itself."""
        self._journal.record("error", plugin, f"request {request.id}: {error}")
        trace.note("failure", plugin=plugin, error=str(error))
        if isinstance(error, UnavailableError):
            return self.phrases.unavailable
        return self.phrases.failure(request.id)
