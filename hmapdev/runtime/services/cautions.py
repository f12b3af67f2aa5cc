"""Warnings that a plugin relies on something that the real kernel does not do."""

from weakref import WeakKeyDictionary

from hmapdev.runtime.journal import Journal
from hmapdev.runtime.process.plugin import PluginProcess


class Cautions:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._given: WeakKeyDictionary[PluginProcess, set[str]] = WeakKeyDictionary()

    def give(self, process: PluginProcess, topic: str, text: str) -> None:
        """Each process is told once about each topic."""
        topics = self._given.setdefault(process, set())
        if topic not in topics:
            topics.add(topic)
            self._journal.record("warning", process.name, text)
