"""Give a message to the plugin that has a session with its speaker."""

from hmapdev.bot.inbound.commands import Commands
from hmapdev.bot.messages import phrases, trace
from hmapdev.bot.outbound.replier import Replier
from hmapdev.bot.pipeline import Heard
from hmapdev.bot.plugins.directory import Directory
from hmapdev.bot.plugins.sessions import Sessions
from hmapdev.runtime.errors import CallError, UnavailableError
from homeagent.wire import extensions as x
from homeagent.wire.chats import EXIT_WORDS, SESSION_ENDED


class SessionHandler:
    def __init__(
        self, sessions: Sessions, directory: Directory, commands: Commands, replier: Replier
    ) -> None:
        self._sessions = sessions
        self._directory = directory
        self._commands = commands
        self._replier = replier

    async def offer(self, heard: Heard) -> bool:
        session, wording = self._sessions.active(heard.message.speaker), heard.wording
        if not session or session["plugin"] in heard.off:
            return False
        is_question = self._directory.declarations.get(session["plugin"], {}).get("asks")
        if is_question and await self._commands.knows(heard):
            await self._close(heard, session)
            return False
        # What a question declines was not meant for the bot.
        heard.in_session = not is_question
        if not is_question and (wording.is_url_only or wording.is_only_bot_name):
            return False
        farewell = self._reason_to_end(heard, session["plugin"])
        if not farewell:
            try:
                return await self._replier.let_answer(
                    heard, session["plugin"], "session", session=session
                )
            except UnavailableError as error:
                self._replier.record_failure(heard.request, session["plugin"], error)
                await self._replier.say(heard, phrases.SESSION_UNAVAILABLE)
                return True
            except CallError as error:
                farewell = self._replier.record_failure(heard.request, session["plugin"], error)
        await self._close(heard, session)
        await self._replier.say(heard, farewell)
        return True

    async def _close(self, heard: Heard, session: x.Session) -> None:
        await self._replier.inform(heard, session["plugin"], "close_session", session=session)
        self._sessions.end(heard.message.speaker)

    def _reason_to_end(self, heard: Heard, plugin: str) -> str:
        declaration = self._directory.declarations.get(plugin, {})
        # A question that cannot be called off would take the user's next message instead.
        can_end = not declaration.get("asks") or self._directory.playing(plugin, "close_session")
        if can_end and heard.wording.text.lower() in EXIT_WORDS:
            return SESSION_ENDED
        if declaration.get("admin_sessions") and not heard.request.context["is_admin"]:
            trace.stopped("right", "its sessions are only for bot admins", plugin)
            return phrases.FORBIDDEN
        if not self._directory.playing(plugin, "session"):
            return phrases.SESSION_UNAVAILABLE
        return ""
