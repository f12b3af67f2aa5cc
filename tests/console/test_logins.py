import time

from hmapdev.console.logins import CODE_SECONDS, SESSION_SECONDS, Logins
from hmapdev.console.masking import masked
from hmapdev.runtime.logs.journal import Journal


def test_codes_and_sessions_expire(monkeypatch):
    logins, now = Logins(lambda: "token"), time.time()
    code, session = logins.new_code(), logins.new_session()
    monkeypatch.setattr(time, "time", lambda: now + CODE_SECONDS + 60)
    assert (logins.redeem(code), logins.is_session(session)) == (False, True)
    monkeypatch.setattr(time, "time", lambda: now + SESSION_SECONDS + 60)
    assert not logins.is_session(session)
    assert not logins.is_session(session.replace("session.", "session.9"))


def test_without_a_management_token_no_session_can_be_made_elsewhere():
    ours, theirs = Logins(lambda: ""), Logins(lambda: "")
    assert ours.is_session(ours.new_session())
    assert not ours.is_session(theirs.new_session())


def test_masking_spares_names_ids_and_pictures():
    journal = Journal()
    journal.hide(["demo", 123456])
    spared = {"id": 91234567, "file": "base64://AAdemoAA"}
    answer = [{"name": "demo", "result": {"name": "a demo", "demo": [123456], **spared}}]
    hidden = {"name": "a ********", "********": ["********"]}
    assert masked(answer, journal) == [{"name": "demo", "result": hidden | spared}]
