"""What simulated users and the bot have said to each other. What is sent to one ends here."""

import asyncio
import itertools
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from hmapdev.bot.config import QQ, BotSettings
from hmapdev.bot.links.simulated.queries import Queries
from hmapdev.bot.links.simulated.replies import Reply, pictures_in, shown
from hmapdev.bot.messages.outgoing import SEND_ACTIONS, failed, is_query, recipient
from hmapdev.bot.messages.requests import Request, new_request_id
from hmapdev.bot.messages.simulated import FIRST_ID
from hmapdev.runtime import clock, codec
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.logs.journal import Journal
from homeagent.onebot.pictures import inline_content, local_content
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json

BOT_ID = 10000
USER_ID = 10001

# A simulated request is known by its id even after it is over.
_REQUEST_PREFIX = "sim-"

MAX_LINES = 5000
MAX_SIZE = 64 << 20


def is_simulated_request(request_id: str) -> bool:
    return request_id.startswith(_REQUEST_PREFIX)


class Script(NamedTuple):
    """How a test has QQ answer an action."""

    # Or a function that makes it from the params.
    data: Any
    error: str


class Transcript:
    """Each line has a `number` that grows, a `time`, and a `kind` that says what else it has."""

    def __init__(self, settings: BotSettings, journal: Journal) -> None:
        # Whether every action ends here, as in a bot that is only being tried.
        self.takes_all = False
        # Whether the home may serve real users too, and readers who cannot open our files.
        self.is_served = False
        self.scripts: dict[str, Script] = {}
        self.queries = Queries(self._login, self.default_name, self._events)
        self._settings = settings
        self._journal = journal
        self._lines: deque[tuple[Json, int]] = deque()
        self._size = 0
        self._numbers = itertools.count(1)
        self._growth = asyncio.Event()

    @property
    def first_id(self) -> int:
        """What is added to a simulated id. Nothing is where there are no real users."""
        return FIRST_ID if self.is_served else 0

    def accounts(self) -> list[str]:
        return [f"{QQ}:{self.first_id + BOT_ID}"] if self.takes_all else []

    def new_request_id(self) -> str:
        return (_REQUEST_PREFIX if self.is_served else "") + new_request_id()

    def add(self, kind: str, **facts: object) -> Json:
        line = {"number": next(self._numbers), "time": clock.now(), "kind": kind, **facts}
        size = len(codec.dumps(line))
        self._lines.append((line, size))
        self._size += size
        while len(self._lines) > 1 and (len(self._lines) > MAX_LINES or self._size > MAX_SIZE):
            self._size -= self._lines.popleft()[1]
        self._growth.set()
        self._growth = asyncio.Event()
        return line

    def take(self, action: Json, request: Request | None, answer: list[Json] | None) -> x.Sent:
        """Stand in for a QQ client. The action joins the `answer` to a message, if one is open."""
        name, params = action["action"], action["params"]
        sent = self.ask(name, params)
        if sent["status"] == "failed" and not is_query(name):
            return sent
        # A job has a request too, but answers no message.
        answered = request.id if request and is_simulated_request(request.id) else ""
        # A plugin may delete or reuse a picture's file as soon as it is sent.
        pictures = (
            pictures_in(params["message"]) if name in SEND_ACTIONS and not self.is_served else []
        )
        files = {data["file"]: content for data in pictures if (content := local_content(data))}
        line = self.add(
            "action", request_id=answered, **action, **{"files": files} if files else {}
        )
        if answer is not None:
            answer.append(action)
        elif self.takes_all:
            self._journal.record("send", "", shown(action), action)
        if not is_query(name):
            self.queries.carry_out(name, params)
            sent.setdefault("data", {"message_id": FIRST_ID + line["number"]})
        elif "data" not in sent and sent["status"] == "sent" and name not in self.scripts:
            self._journal.record("warning", "", f"the simulated chat has no answer to {name}")
        return sent

    def ask(self, action: str, params: Json) -> x.Sent:
        """What QQ would answer, by a test's script or else from what has happened here."""
        script = self.scripts.get(action)
        try:
            if not script:
                data = self.queries.answer(action, params)
            elif script.error:
                return failed(script.error)
            else:
                data = script.data(params) if callable(script.data) else script.data
        except CallError as error:
            return failed(str(error))
        return {"status": "sent"} if data is None else {"status": "sent", "data": data}

    def picture(self, action: Json, data: Json) -> bytes:
        """The bytes of an image segment in an action that ended here. Empty for a URL."""
        lines = (line for line, _ in reversed(self._lines))
        line = next((each for each in lines if each.get("params") is action["params"]), {})
        return line.get("files", {}).get(str(data.get("file"))) or inline_content(data)

    def replies(self, actions: list[Json]) -> list[Reply]:
        """A query is no reply."""
        replies = []
        for action in actions:
            if not is_query(action["action"]):
                images = pictures_in(action["params"].get("message"))
                replies.append(reply := Reply(shown(action)))
                reply.pictures = [found for data in images if (found := self.picture(action, data))]
        return replies

    def default_name(self, user_id: x.Id) -> str:
        is_shifted = isinstance(user_id, int) and user_id > self.first_id
        return f"user{int(user_id) - self.first_id if is_shifted else user_id}"

    def _login(self) -> Json:
        name = self._settings.config.bot_name
        return {"user_id": self.first_id + BOT_ID, "nickname": name or "bot"}

    def _events(self) -> Iterator[Json]:
        bot = self._login()
        for line, _ in self._lines:
            if line["kind"] == "message":
                yield line["event"]
            elif line["kind"] == "action" and line["action"] in SEND_ACTIONS:
                _, user_id, group_id = recipient(line["action"], line["params"])
                yield {
                    "post_type": "message_sent",
                    "time": int(line["time"]),
                    "self_id": bot["user_id"],
                    "user_id": bot["user_id"],
                    "target_id": user_id or group_id,
                    "group_id": None if user_id else group_id,
                    "message_type": "private" if user_id else "group",
                    "message_id": FIRST_ID + line["number"],
                    "sender": bot | {"card": "", "role": "member"},
                    "message": line["params"]["message"],
                }

    @property
    def last_number(self) -> int:
        return int(self._lines[-1][0]["number"]) if self._lines else 0

    def after(self, number: int) -> list[Json]:
        return [line for line, _ in self._lines if line["number"] > number]

    async def wait_beyond(self, number: int, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                while self.last_number <= number:
                    await self._growth.wait()
