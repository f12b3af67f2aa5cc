"""Decide who answers a message: a session, a command, a pattern, or else the responder."""

from msgspec.structs import replace

from hmapdev.bot.addressing import Wording, wording_of
from hmapdev.bot.commands import Commands
from hmapdev.bot.directory import Directory
from hmapdev.bot.events import Event, MessageEvent, NoticeEvent
from hmapdev.bot.invoker import Invoker
from hmapdev.bot.policy import Heard, Responder
from hmapdev.bot.replier import Replier
from hmapdev.bot.requests import Request
from hmapdev.bot.sessions import Sessions
from hmapdev.runtime.errors import CallError, UnavailableError
from hmapdev.runtime.services.settings import Settings
from homeagent.wire import extensions as x


class Dispatcher:
    def __init__(
        self,
        settings: Settings,
        directory: Directory,
        sessions: Sessions,
        commands: Commands,
        invoker: Invoker,
        replier: Replier,
        responder: Responder,
    ) -> None:
        self._settings = settings
        self._directory = directory
        self._sessions = sessions
        self._commands = commands
        self._invoker = invoker
        self._replier = replier
        self._responder = responder

    async def handle(self, request: Request, event: Event) -> None:
        self._sessions.attend(event.speaker)
        try:
            if isinstance(event, MessageEvent):
                await self._route(request, event)
            else:
                await self._announce(request, event)
        finally:
            self._sessions.dismiss(event.speaker)

    async def _announce(self, request: Request, notice: NoticeEvent) -> None:
        """Nobody has asked for anything, so a failure goes only to the log."""
        has_chat = notice.speaker.group_id or notice.speaker.user_id
        for slot, item in self._directory.notices:
            if not notice.is_of(item["name"]):
                continue
            try:
                outcome = await self._invoker.in_turn(slot, item["handler"], request.context, {})
                reply = outcome.get("reply") if has_chat else None
                await self._replier.relay(request, notice.speaker, slot.name, reply)
            except CallError as error:
                self._replier.record_failure(request, slot.name, error)

    async def _route(self, request: Request, message: MessageEvent) -> None:
        wording = wording_of(message, self._settings.config)
        session = self._sessions.active(message.speaker)
        heard = Heard(request, message, wording, in_session=session is not None)
        if session and self._is_for_session(wording, session):
            if await self._continue_session(heard, session):
                return
        elif wording.is_empty:
            return
        if await self._commands.run_triggered(heard):
            return
        stop = await self._commands.run_matched(heard)
        matched = stop is not None
        if stop or (not matched and await self._commands.answer_for_bot(heard)):
            return
        await self._responder.respond(heard, matched=matched)

    def _is_for_session(self, wording: Wording, session: x.Session) -> bool:
        asks = self._directory.declarations.get(session["plugin"], {}).get("asks", False)
        return asks or not (wording.is_url_only or wording.is_only_bot_name)

    async def _continue_session(self, heard: Heard, session: x.Session) -> bool:
        """Whether the session took the message."""
        replier, plugin, speaker = self._replier, session["plugin"], heard.message.speaker
        context = heard.request.context | x.Context(session=session)
        request = replace(heard.request, context=context)
        in_session = Heard(request, heard.message, heard.wording, in_session=True)
        farewell = self._reason_to_end(heard, plugin)
        if not farewell:
            try:
                outcome = await replier.ask(in_session, plugin, "session") or {}
                await replier.relay(heard.request, speaker, plugin, outcome.get("reply"))
                return outcome.get("reply") is not None
            except UnavailableError as error:
                replier.record_failure(heard.request, plugin, error)
                await replier.say(heard, replier.phrases.session_unavailable)
                return True
            except CallError as error:
                farewell = replier.record_failure(heard.request, plugin, error)
        await replier.inform(in_session, plugin, "close_session")
        self._sessions.end(speaker)
        await replier.say(heard, farewell)
        return True

    def _reason_to_end(self, heard: Heard, plugin: str) -> str:
        declaration, phrases = self._directory.declarations.get(plugin, {}), self._replier.phrases
        if heard.wording.text.lower() in phrases.exit_words:
            return phrases.session_ended
        if declaration.get("admin_sessions") and not heard.request.context["is_admin"]:
            return phrases.forbidden
        if not self._directory.playing(plugin, "session"):
            return phrases.session_unavailable
        return ""
