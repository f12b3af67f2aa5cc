"""Start MaiBot's services when a plugin first asks, so that other bots store no messages."""

from typing import NamedTuple

from hmapdev.bot.admins import Admins
from hmapdev.bot.directory import Directory
from hmapdev.bot.links import Links
from hmapdev.bot.maibot.describer import Describer
from hmapdev.bot.maibot.facts import Facts
from hmapdev.bot.maibot.history import History
from hmapdev.bot.maibot.media import MediaCache
from hmapdev.bot.maibot.steering import Notes
from hmapdev.bot.maibot.tables import Tables
from hmapdev.bot.maibot.usage import Usage
from hmapdev.bot.switchboard import Switchboard
from hmapdev.runtime.core import Runtime
from homeagent.wire import extensions as x


class Records(NamedTuple):
    describer: Describer
    history: History
    usage: Usage


def _wants_records(declaration: x.Declaration) -> bool:
    """A hook is shown what a message quotes and whom it names, which only the history knows."""
    return bool(declaration.get("history") or declaration.get("hooks"))


class Facilities:
    def __init__(
        self,
        runtime: Runtime,
        directory: Directory,
        admins: Admins,
        links: Links,
        switchboard: Switchboard,
    ) -> None:
        self.facts = Facts(admins, directory, runtime.mind.toolbox)
        self.notes = Notes()
        self.records: Records | None = None
        self._runtime = runtime
        self._directory = directory
        self._links = links
        self._switchboard = switchboard

    def start_if_wanted(self) -> None:
        declarations = self._directory.declarations.values()
        if self.records or not any(map(_wants_records, declarations)):
            return
        from hmapdev.bot.maibot.render import Renderer

        runtime = self._runtime
        tables, media = Tables(runtime.database), MediaCache(runtime.clients)
        history = History(runtime.database, tables, media, runtime.journal)
        usage = Usage(tables, self._directory, runtime.journal)
        describer = Describer(runtime.settings, history, media, self._links)
        self.records = Records(describer, history, usage)
        runtime.mind.models.watchers.append(usage.record_model)
        runtime.layers.callback(usage.stop)
        renderer = Renderer(runtime.settings, runtime.launcher.sandbox)
        self._switchboard.offer(tables, media, self.facts, self.notes, renderer)
