"""Print what the simulated chat was sent, with each picture written to a file."""

from functools import partial
from pathlib import Path

from hmapdev.bot.links.simulated.replies import shown
from hmapdev.bot.links.simulated.transcript import Transcript
from hmapdev.bot.messages.outgoing import is_query
from hmapdev.cli import output
from hmapdev.cli.pictures import PictureFolder
from homeagent.onebot.pictures import inline_content
from homeagent.wire.frames import Json


class ReplyPrinter:
    def __init__(self) -> None:
        # It has the pictures that were sent as files, where the management API does not serve it.
        self.transcript: Transcript | None = None
        self.pictures = PictureFolder()

    def print(self, action: Json) -> None:
        if not is_query(action["action"]):
            output.result(shown(action, partial(self._save, action)))

    def _save(self, action: Json, data: Json) -> Path | None:
        picture = self.transcript.picture(action, data) if self.transcript else inline_content(data)
        return self.pictures.save(picture) if picture else None
