"""Who the bot's admins are."""

from hmapdev.bot.events import QQ, Speaker
from hmapdev.runtime.services.settings import Settings


class Admins:
    """Each is known as `platform:id`, since the same number elsewhere is another person."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._appointed: set[str] = set()

    def __contains__(self, speaker: Speaker) -> bool:
        name = f"{speaker.platform}:{speaker.user_id}"
        return name in self._appointed or name in self._configured()

    def names(self) -> list[str]:
        return [*self._configured(), *sorted(self._appointed)]

    def appoint(self, user_id: int, is_admin: bool) -> None:
        """For this run only. An admin in `secrets.json` stays one."""
        if is_admin:
            self._appointed.add(f"{QQ}:{user_id}")
        else:
            self._appointed.discard(f"{QQ}:{user_id}")

    def _configured(self) -> list[str]:
        names = map(str, self._settings.secrets.admin_user_ids)
        return [name if ":" in name else f"{QQ}:{name}" for name in names]
