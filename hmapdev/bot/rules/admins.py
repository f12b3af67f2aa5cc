"""Who the bot's admins are."""

from collections.abc import Callable

from hmapdev.bot.config import BotSettings
from hmapdev.bot.messages.events import QQ, Speaker
from homeagent.wire import extensions as x


class Admins:
    """Each is known as `platform:id`, since the same number elsewhere is another person."""

    def __init__(self, settings: BotSettings) -> None:
        self.watchers: list[Callable[[], None]] = []
        self._settings = settings
        self._appointed: set[str] = set()

    def __contains__(self, speaker: Speaker) -> bool:
        name = f"{speaker.platform}:{speaker.user_id}"
        return name in self._appointed or name in self._configured()

    def names(self) -> list[str]:
        return [*self._configured(), *sorted(self._appointed)]

    def appoint(self, user_id: x.Id, is_admin: bool) -> None:
        """For this run only. An admin in `secrets.json` stays one."""
        name = f"{QQ}:{user_id}"
        if is_admin != (name in self._appointed):
            self._appointed ^= {name}
            for watcher in self.watchers:
                watcher()

    def _configured(self) -> list[str]:
        names = map(str, self._settings.secrets.admin_user_ids)
        return [name if ":" in name else f"{QQ}:{name}" for name in names]
