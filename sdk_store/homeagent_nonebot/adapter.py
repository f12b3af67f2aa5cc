"""NoneBot's OneBot v11 adapter, with the bot in place of its sockets."""

import json
from typing import Any

from nonebot.adapters.onebot import v11
from nonebot.drivers import Driver
from nonebot.utils import DataclassEncoder

from homeagent import KernelError
from homeagent.chatlink import ChatLink
from homeagent.onebot import messages
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json
from homeagent_nonebot import turns


class Adapter(v11.Adapter):
    def __init__(self, driver: Driver, chat: ChatLink) -> None:
        super().__init__(driver)
        self._chat = chat
        self._is_live = False
        self.config.superusers = set()
        chat.watchers.append(self._follow)
        self._follow(chat.state)

    def connect(self) -> None:
        self._is_live = True
        self._follow(self._chat.state)

    def disconnect(self) -> None:
        self._is_live = False
        self._keep_only([])

    def bot_for(self, account: str) -> v11.Bot:
        """The simulated account must not be what `get_bot()` gives while there is a real one."""
        if not self.bots:
            self._keep_only([account])
        bot = self.bots.get(account)
        return bot if isinstance(bot, v11.Bot) else v11.Bot(self, account)

    def _follow(self, update: x.State) -> None:
        if "admins" in update:
            self.config.superusers.clear()
            self.config.superusers.update(_on_qq(update["admins"]))
        if "accounts" in update and self._is_live:
            self._keep_only(_on_qq(update["accounts"]))

    def _keep_only(self, accounts: list[str]) -> None:
        for bot in [bot for account, bot in self.bots.items() if account not in accounts]:
            self.bot_disconnect(bot)
        for account in accounts:
            if account not in self.bots:
                self.bot_connect(v11.Bot(self, account))

    async def _call_api(self, bot: Any, api: str, **data: Any) -> Any:
        data.pop("_timeout", None)
        params = json.loads(json.dumps(data, cls=DataclassEncoder))
        if not params.pop("auto_escape", False):
            _read_cq(params, "messages" if "messages" in params else "message")
        send, turn = x.Send(action=api, params=params), turns.current()
        if turn:
            send["request_id"] = turn.context["request_id"]
        is_reply = turn and str(turn.context["event"].get("self_id")) == bot.self_id
        if not is_reply and bot.self_id in _on_qq(self._chat.state["accounts"]):
            send["route"] = {"platform": "qq", "self_id": int(bot.self_id)}
        try:
            sent = await self._chat.call(x.SEND, send)
        except KernelError as error:
            sent = {"status": "failed", "error": str(error)}
        if sent["status"] == "failed":
            why = sent.get("error", "")
            raise v11.ActionFailed(status="failed", retcode=100, message=why, wording=why)  # type: ignore[no-untyped-call]
        if turn and api.startswith(("send_", "upload_")):
            turn.note_reply()
        return sent.get("data")


def _on_qq(names: list[str]) -> list[str]:
    return [name.removeprefix("qq:") for name in names if name.startswith("qq:")]


def _read_cq(holder: Json, key: str) -> None:
    """To NoneBot a string holds CQ codes, and to the bot it is text."""
    value = holder.get(key)
    if isinstance(value, str):
        holder[key] = messages.parse_cq(value)
    for segment in value if isinstance(value, list) else [value]:
        if isinstance(segment, dict) and segment.get("type") == "node":
            _read_cq(segment["data"], "content")
