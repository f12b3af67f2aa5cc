"""Speak to a running bot as made-up users, whom nothing real can hear."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from hmapdev.bot import events, trace
from hmapdev.bot.admins import Admins
from hmapdev.bot.inbox import Inbox
from hmapdev.bot.local import BOT_ID, USER_ID, event_for
from hmapdev.bot.outgoing import segments_to_send
from hmapdev.bot.requests import Request, new_request_id
from hmapdev.bot.transcript import FIRST_ID, ID_SPAN, REQUEST_PREFIX, Transcript
from hmapdev.runtime.journal import Journal
from homeagent.wire.frames import Json

Number = Annotated[int, Meta(ge=1, lt=ID_SPAN)]


class Utterance(Struct, forbid_unknown_fields=True):
    """A user, a group and whoever an `at` names are small numbers, to which `FIRST_ID` is added."""

    message: str | list[Json]
    user: Number = USER_ID
    group: Number | None = None
    nickname: str = ""
    role: Literal["member", "admin", "owner"] = "member"
    # Whether the user is one of the bot's admins, from now until another utterance says not.
    admin: bool = False


class Simulator:
    def __init__(
        self, inbox: Inbox, admins: Admins, transcript: Transcript, journal: Journal
    ) -> None:
        self._inbox = inbox
        self._admins = admins
        self._transcript = transcript
        self._journal = journal

    async def say(self, said: Utterance) -> Json:
        """Handle a message, and give the actions that answered it and the steps that were taken."""
        message = self._message(said)
        self._admins.appoint(FIRST_ID + said.user, said.admin)
        request_id = REQUEST_PREFIX + new_request_id()
        taken = trace.Trace()
        request = Request(self._inbox.context_for(message), trace=taken, id=request_id)
        line = self._transcript.add("message", request_id=request_id, event=message.payload)
        await self._inbox.handle(message, request)
        steps = self._masked(sorted(taken.steps, key=lambda step: step["at"]))
        self._transcript.add("trace", request_id=request_id, steps=steps)
        actions = [
            {"action": later["action"], "params": later["params"]}
            for later in self._transcript.after(line["number"])
            if later["kind"] == "action" and later["request_id"] == request_id
        ]
        return {"request_id": request_id, "actions": actions, "steps": steps}

    def _message(self, said: Utterance) -> events.MessageEvent:
        segments = list(map(_with_simulated_mention, segments_to_send(said.message)))
        group = FIRST_ID + said.group if said.group else None
        event = event_for(segments, FIRST_ID + said.user, group, said.role)
        event["sender"]["nickname"] = said.nickname or f"user{said.user}"
        event["self_id"] = FIRST_ID + BOT_ID
        return events.read_message(event)

    def _masked(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._masked(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return list(map(self._masked, value))
        if isinstance(value, str | int):
            masked = self._journal.redact(str(value))
            return value if masked == str(value) else masked
        return value


def _with_simulated_mention(segment: Json) -> Json:
    number = str(segment["data"].get("qq")) if segment["type"] == "at" else ""
    if number.isdecimal() and len(number) < len(str(ID_SPAN)):
        return segment | {"data": segment["data"] | {"qq": str(FIRST_ID + int(number))}}
    return segment
