"""Start MaiBot's services when a plugin first asks, so that other bots store no messages."""

from hmapdev.bot.admins import Admins
from hmapdev.bot.directory import Directory
from hmapdev.bot.maibot.facts import Facts
from hmapdev.bot.maibot.history import History
from hmapdev.bot.maibot.media import MediaCache
from hmapdev.bot.maibot.tables import Tables
from hmapdev.bot.switchboard import Switchboard
from hmapdev.runtime.core import Runtime


class Provider:
    def __init__(
        self, runtime: Runtime, directory: Directory, admins: Admins, switchboard: Switchboard
    ) -> None:
        self.facts = Facts(admins, directory, runtime.toolbox)
        self.history: History | None = None
        self._runtime = runtime
        self._directory = directory
        self._switchboard = switchboard

    def start_if_wanted(self) -> None:
        declarations = self._directory.declarations.values()
        if self.history or not any(declared.get("history") for declared in declarations):
            return
        from hmapdev.bot.maibot.render import Renderer

        runtime = self._runtime
        tables, media = Tables(runtime.database), MediaCache(runtime.clients)
        self.history = History(runtime.database, tables, media, runtime.journal)
        runtime.models.watchers.append(self.history.record_usage)
        self._switchboard.offer(tables, media, self.facts, Renderer(runtime.settings))
