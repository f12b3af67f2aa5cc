import time

from hmapdev.console.logins import CODE_SECONDS, SESSION_SECONDS, Logins
from hmapdev.console.masking import masked
from hmapdev.runtime.logs.journal import Journal


def test_codes_and_sessions_expire(monkeypatch, tmp_path):
    logins, now = Logins(lambda: "token", tmp_path / "ended"), time.time()
    code, session = logins.new_code(), logins.new_session()
    monkeypatch.setattr(time, "time", lambda: now + CODE_SECONDS + 60)
    assert (logins.redeem(code), logins.is_session(session)) == (False, True)
    monkeypatch.setattr(time, "time", lambda: now + SESSION_SECONDS + 60)
    assert not logins.is_session(session)
    assert not logins.is_session(session.replace("session.", "session.9"))


def test_without_a_management_token_no_session_can_be_made_elsewhere(tmp_path):
    ours, theirs = (Logins(lambda: "", tmp_path / "ended") for _ in range(2))
    assert ours.is_session(ours.new_session())
    assert not ours.is_session(theirs.new_session())


def test_a_logout_ends_only_its_own_session_and_outlives_a_restart(tmp_path):
    logins = Logins(lambda: "token", tmp_path / "ended")
    sessions = [logins.new_session() for _ in range(3)]
    logins.end(sessions[0])
    logins.end(sessions[1])
    for each in (logins, Logins(lambda: "token", tmp_path / "ended")):
        assert list(map(each.is_session, sessions)) == [False, False, True]


def test_masking_spares_names_ids_and_pictures():
    journal = Journal()
    journal.hide(["demo", 123456])
    spared = {"id": 91234567, "file": "base64://demo" + "A" * 1000}
    answer = [{"name": "demo", "result": {"name": "a demo", "demo": [123456], **spared}}]
    hidden = {"name": "a ********", "********": ["********"]}
    assert masked(answer, journal) == [{"name": "demo", "result": hidden | spared}]
