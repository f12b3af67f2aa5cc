"""Keep each speaker's events in the order that they came."""

import asyncio
from collections import deque

from hmapdev.bot.messages.events import Speaker
from homeagent.wire import extensions as x

Turn = asyncio.Future[None]


class Lines:
    """A line has no platform, so that the ids of a session mean one speaker at a time."""

    def __init__(self) -> None:
        self._lines: dict[tuple[x.Id, x.Id | None], deque[Turn]] = {}

    def join(self, speaker: Speaker) -> Turn:
        """The turn is done once all who joined before have left, or it has left itself."""
        turn = asyncio.get_running_loop().create_future()
        line = self._lines.setdefault((speaker.user_id, speaker.group_id), deque())
        line.append(turn)
        _begin(line[0])
        return turn

    def leave(self, speaker: Speaker, turn: Turn) -> None:
        ids = speaker.user_id, speaker.group_id
        line = self._lines[ids]
        line.remove(turn)
        _begin(turn)
        if line:
            _begin(line[0])
        else:
            del self._lines[ids]


def _begin(turn: Turn) -> None:
    if not turn.done():
        turn.set_result(None)
