"""The classes of a session and of `context.session_manager`, for annotations."""

from homeagent_xiaoqing import session, sessions

Session = session.Session
SessionManager = sessions.Sessions
