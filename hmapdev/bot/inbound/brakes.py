"""Stop answering a user who has been answered too often in the last minute."""

from msgspec.structs import replace

from hmapdev.bot.config import BotSettings
from hmapdev.bot.messages import trace
from hmapdev.bot.messages.events import Speaker
from hmapdev.bot.messages.outgoing import Sending
from hmapdev.bot.messages.requests import Request
from hmapdev.bot.outbound.replier import Replier
from hmapdev.bot.pipeline import Handler, Heard
from hmapdev.bot.rules.rights import speaks
from hmapdev.runtime.logs.journal import Journal
from homeagent.onebot import messages
from homeagent.onebot.rate import TOO_FAST, Window
from homeagent.wire import extensions as x


class Brakes:
    """Hooks and observers still see such a user, so that a plugin can deal with a flood."""

    def __init__(self, settings: BotSettings, replier: Replier, journal: Journal) -> None:
        self._settings = settings
        self._replier = replier
        self._journal = journal
        self._answers, self._warnings = Window(), Window()
        # For each user, the requests that may yet be answered. One who writes in many groups at
        # once would otherwise have all the work done before any of it counted.
        self._open: dict[tuple[str, x.Id], set[str]] = {}

    async def answer(self, offer: Handler, heard: Heard) -> bool:
        request, speaker = heard.request, heard.message.speaker
        user = speaker[:2]
        is_decided = request.braked or request.is_counted
        if not is_decided and self._is_over(request, user, len(self._open.get(user, ()))):
            await self._brake(request, speaker)
        if request.braked:
            return True
        if heard.is_for_bot:
            self._open.setdefault(user, set()).add(request.id)
        try:
            return await offer(heard)
        finally:
            self._close(user, request)

    async def refuses_action(self, sending: Sending) -> str:
        """An event counts at its first answer, which may come from a hook, or be to a notice."""
        request = sending.request
        if not (request and (speaker := request.speaker) and speaks(sending.action)):
            return ""
        has_limit = speaker.user_id and self._settings.config.limits.user_per_minute
        if has_limit and not (request.is_counted or request.braked):
            if self._is_over(request, user := speaker[:2]):
                await self._brake(request, speaker)
            else:
                request.is_counted = True
                self._answers.add(user)
                self._close(user, request)
        return request.braked

    def _close(self, user: tuple[str, x.Id], request: Request) -> None:
        if requests := self._open.get(user):
            requests.discard(request.id)
            if not requests:
                del self._open[user]

    def _is_over(self, request: Request, user: tuple[str, x.Id], under_way: int = 0) -> bool:
        limit = self._settings.config.limits.user_per_minute
        if not limit or self._answers.count(user) + under_way < limit:
            return False
        return not request.has_no_limits

    async def _brake(self, request: Request, speaker: Speaker) -> None:
        request.braked = f"the user {speaker.user_id} is over limits.user_per_minute"
        trace.stopped("limit", request.braked)
        if self._warnings.is_first(speaker[:2]):
            self._journal.record("warning", "", request.braked)
            exempt = replace(request, braked="", is_counted=True)
            await self._replier.relay(exempt, speaker, "", [messages.text(TOO_FAST)])
