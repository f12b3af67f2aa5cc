"""Names for chats and people, and words, on which plugins and the runtime must agree."""

import hashlib
from typing import NamedTuple

from homeagent.wire.frames import Json

EXIT_WORDS = ("退出", "取消", "exit", "quit", "q")
SESSION_ENDED = "已退出当前对话"


class Address(NamedTuple):
    """A group, or else one user's private chat. What does not apply is empty."""

    platform: str
    account_id: str
    scope: str
    group_id: str
    user_id: str

    @classmethod
    def of(cls, event: Json) -> "Address":
        keys = ("platform", "self_id", "scope", "group_id", "user_id")
        platform, account, scope, group, user = (str(event.get(key) or "") for key in keys)
        return cls(platform or "qq", account, scope, group, "" if group else user)

    @property
    def session_id(self) -> str:
        account = f"account:{self.account_id}" if self.account_id else ""
        scope = f"scope:{self.scope}" if self.scope else ""
        return _digest(self.platform, account, scope, self.group_id or f"{self.user_id}_private")


def person_id(platform: str, user_id: str) -> str:
    return _digest(platform, user_id)


def _digest(*parts: str) -> str:
    """MaiBot's plugins store these, so they are made as MaiBot makes them."""
    return hashlib.md5("_".join(filter(None, parts)).encode(), usedforsecurity=False).hexdigest()
