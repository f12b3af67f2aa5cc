"""Conversations in progress: one for each user in each chat, whichever plugin holds it."""

import time

from hmapdev.runtime.errors import CallError
from hmapdev.runtime.services.methods import method
from homeagent.wire import extensions as x

MAX_SESSIONS = 100_000

Key = tuple[x.Id, x.Id | None]


class Sessions:
    def __init__(self) -> None:
        self._sessions: dict[Key, x.Session] = {}
        self._sweep_at = 64

    def count(self) -> int:
        for key in list(self._sessions):
            self.active(key)
        return len(self._sessions)

    def active(self, key: Key) -> x.Session | None:
        session = self._sessions.get(key)
        if session and time.time() - session["updated_at"] > session["timeout"]:
            del self._sessions[key]
            return None
        return session

    def end(self, key: Key) -> None:
        self._sessions.pop(key, None)

    @method(x.READ_SESSION.name)
    def read(self, params: x.SessionRead) -> x.Session | None:
        session = self.active((params["user_id"], params["group_id"]))
        if session and params["touch"]:
            session["updated_at"] = time.time()
        return session

    @method(x.WRITE_SESSION.name)
    def write(self, params: x.SessionWrite) -> bool:
        """Tell whether there was a session before."""
        key = params["user_id"], params["group_id"]
        # Its idle time may have run out while its own handler was working.
        stored, expected = self._sessions.get(key), params["replaces"]
        if expected and not (stored and (stored["session_id"], stored["version"]) == expected):
            raise CallError("the session was changed or ended meanwhile")
        current = self.active(key)
        if params["session"] is None:
            self.end(key)
            return bool(current)
        if not current and len(self._sessions) >= self._sweep_at:
            if self.count() >= MAX_SESSIONS:
                raise CallError(f"{MAX_SESSIONS} sessions are already open")
            self._sweep_at = min(MAX_SESSIONS, 2 * len(self._sessions) + 64)
        self._sessions[key] = params["session"]
        return bool(current)
