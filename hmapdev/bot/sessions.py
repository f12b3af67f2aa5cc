"""Conversations in progress: one for each user in each chat, whichever plugin holds it."""

import time
from dataclasses import dataclass

from hmapdev.bot.events import QQ, Speaker
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.services.methods import method
from homeagent.wire import extensions as x

MAX_SESSIONS = 100_000


@dataclass(slots=True)
class _Kept:
    session: x.Session
    # Monotonic, so that setting the clock neither ends a session nor prolongs it.
    deadline: float

    @classmethod
    def of(cls, session: x.Session) -> "_Kept":
        idle = max(0, time.time() - session["updated_at"])
        return cls(session, time.monotonic() + session["timeout"] - idle)


class Sessions:
    def __init__(self) -> None:
        self._kept: dict[Speaker, _Kept] = {}
        self._sweep_at = 64
        self._speaking: dict[tuple[x.Id, x.Id | None], Speaker] = {}
        # Those that have had a session, QQ first.
        self._platforms = [QQ]

    def count(self) -> int:
        return len(self.all_active())

    def all_active(self) -> dict[Speaker, x.Session]:
        return {who: session for who in list(self._kept) if (session := self.active(who))}

    def active(self, speaker: Speaker) -> x.Session | None:
        kept = self._kept.get(speaker)
        if kept and time.monotonic() > kept.deadline:
            del self._kept[speaker]
            return None
        return kept.session if kept else None

    def end(self, speaker: Speaker) -> None:
        self._kept.pop(speaker, None)

    def attend(self, speaker: Speaker) -> None:
        """Plugins name a session by its ids alone. Until `dismiss`, those ids mean `speaker`."""
        self._speaking[speaker.user_id, speaker.group_id] = speaker

    def dismiss(self, speaker: Speaker) -> None:
        del self._speaking[speaker.user_id, speaker.group_id]

    def _speaker(self, key: x.SessionKey) -> Speaker:
        ids = key["user_id"], key["group_id"]
        if ids in self._speaking:
            return self._speaking[ids]
        candidates = [Speaker(platform, *ids) for platform in self._platforms]
        return next((speaker for speaker in candidates if speaker in self._kept), candidates[0])

    @method(x.READ_SESSION.name)
    def read(self, params: x.SessionRead) -> x.Session | None:
        speaker = self._speaker(params)
        session = self.active(speaker)
        if session and params["touch"]:
            session["updated_at"] = time.time()
            self._kept[speaker] = _Kept.of(session)
        return session

    @method(x.WRITE_SESSION.name)
    def write(self, params: x.SessionWrite) -> bool:
        """Tell whether there was a session before."""
        speaker = self._speaker(params)
        # Its idle time may have run out while its own handler was working.
        kept, expected = self._kept.get(speaker), params["replaces"]
        found = (kept.session["session_id"], kept.session["version"]) if kept else None
        if expected and found != expected:
            raise CallError("the session was changed or ended meanwhile")
        existed = self.active(speaker) is not None
        if params["session"] is None:
            self.end(speaker)
            return existed
        if not existed and len(self._kept) >= self._sweep_at:
            if self.count() >= MAX_SESSIONS:
                raise CallError(f"{MAX_SESSIONS} sessions are already open")
            self._sweep_at = min(MAX_SESSIONS, 2 * len(self._kept) + 64)
        self._kept[speaker] = _Kept.of(params["session"])
        if speaker.platform not in self._platforms:
            self._platforms.append(speaker.platform)
        return existed
