"""What a context offers beyond its own plugin, most of it only if the manifest asks."""

import asyncio
import re
from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any

from homeagent import KernelError
from homeagent.chatlink import ChatLink
from homeagent.wire import dotted
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json
from homeagent_xiaoqing.settings import Settings


class Client:
    """Calls the runtime on behalf of one request."""

    def __init__(self, chat: ChatLink, request_id: str) -> None:
        self._chat = chat
        self._request_id = request_id

    async def _service(self, name: str, /, **arguments: Any) -> Any:
        call = x.ServiceCall(name=name, arguments=arguments, request_id=self._request_id)
        return await self._chat.call(x.CALL_SERVICE, call)

    async def _provider(self, name: str, *args: Any) -> Any:
        """Call the plugin that offers the service. Its callback gets these, and a context."""
        return await self._service(name, args=args, kwargs={})


class VoiceSynthesis(Client):
    async def synthesize_text(self, text: str) -> Any:
        return await self._provider("voice.synthesize_text", _not_blank("text", str(text)))


class ChatReply(Client):
    async def reply(self, text: str, event: Json) -> Any:
        return await self._provider("chat.reply", _not_blank("text", str(text)), event)


class ArxivSummary(Client):
    def __init__(self, chat: ChatLink, request_id: str, event: Json) -> None:
        super().__init__(chat, request_id)
        self._asker = event.get("user_id"), event.get("group_id")

    async def enqueue_or_replay(self, *, date: str, links: list[str]) -> Any:
        if not (isinstance(links, list) and links):
            raise ValueError("links must be a list of one or more")
        links = [_not_blank("each link", link) for link in links]
        date = _not_blank("date", str(date).strip())
        return await self._provider("codex.enqueue_arxiv_summary", date, links, *self._asker)


class OneBotMedia(Client):
    """Each gives the QQ client's `data`, or `{}` if it has none or cannot be asked."""

    async def get_message(self, message_id: x.Id) -> Json:
        if type(message_id) is not int:
            _not_blank("message_id", message_id)
        return await self._ask("get_msg", {"message_id": message_id})

    async def get_image(self, *, file_id: str | None = None, file: str | None = None) -> Json:
        if (file_id is None) == (file is None):
            raise ValueError("give one of file_id and file")
        key, value = ("file", file) if file_id is None else ("file_id", file_id)
        return await self._ask("get_image", {key: _not_blank(key, value).strip()})

    async def _ask(self, action: str, params: Json) -> Json:
        if not self._chat.available:
            return {}
        send = x.Send(action=action, params=params, request_id=self._request_id, at_once=True)
        sent = await self._chat.call(x.SEND, send)
        data = sent.get("data")
        return data if sent["status"] == "sent" and isinstance(data, dict) else {}


class Metrics(Client):
    async def record_plugin_execution(
        self, plugin_name: str, command_name: str, duration: float, is_error: bool = False
    ) -> None:
        """It counts for the calling plugin, whichever that names."""
        run = {"name": command_name, "seconds": max(0, duration), "is_error": bool(is_error)}
        await self._service("xiaoqing.metrics.record", **run)

    async def get_summary(self) -> Json:
        report: Json = await self._service("xiaoqing.metrics")
        del report["plugins"], report["commands"]
        return report

    async def get_plugin_stats(self, plugin_name: str | None = None) -> Any:
        by_plugin = (await self._service("xiaoqing.metrics"))["plugins"]
        return by_plugin.get(plugin_name, {}) if plugin_name else by_plugin

    async def get_command_stats(self) -> Any:
        return (await self._service("xiaoqing.metrics"))["commands"]


class SecretAdmin(Client):
    """All of secrets.json, from `open` to `close`. Its `get` cannot wait, so that reads a copy."""

    secrets: Json | None = None
    _updates: tuple[tuple[str, Any], ...] = ()

    async def open(self) -> None:
        self.secrets = await self._guarded("xiaoqing.secrets.read")

    async def close(self) -> None:
        """Raises if an update is refused, so that no reply says that it was made."""
        try:
            for path, value in self._updates:
                await self._save(path, value)
        finally:
            self.secrets = None

    def get(self, path: str) -> Any:
        if not re.fullmatch(r"[\w-]+(\.[\w-]+)*", path, re.ASCII):
            raise ValueError("a secret's path is dotted words of letters, digits, '_' and '-'")
        if self.secrets is None:
            raise PermissionError("secret_admin works only while the admin's command runs")
        value: Any = self.secrets
        for key in path.split("."):
            if not isinstance(value, dict) or key not in value:
                raise KeyError(path)
            value = value[key]
        return deepcopy(value)

    def set(self, path: str, value: Any) -> None:
        """Replace a secret that exists, and wait until that is saved."""
        self.get(path)
        kernel = self._chat.plugin.kernel
        if kernel.on_loop:
            raise RuntimeError("secret_admin.set blocks: use `await run_sync(admin.set, ...)`")
        asyncio.run_coroutine_threadsafe(self._save(path, value), kernel.loop).result()

    def update_secret(self, path: str, value: Any) -> None:
        """Older XiaoQing's `set`. It is called on the event loop, so `close` does the saving."""
        self.get(path)
        self._updates += ((path, deepcopy(value)),)
        *parents, last = path.split(".")
        dotted.at(self.secrets, parents)[last] = value

    async def _save(self, path: str, value: Any) -> None:
        saved = await self._guarded("xiaoqing.secrets.write", path=path.split("."), value=value)
        if "refusal" in saved:
            raise ValueError(saved["refusal"])
        self.secrets = saved["secrets"]

    async def _guarded(self, service: str, **arguments: Any) -> Any:
        try:
            return await self._service(service, **arguments)
        except KernelError as error:
            raise PermissionError(str(error)) from None


class ConfigSubscription:
    def __init__(self, settings: Settings) -> None:
        self._subscribers = settings.subscribers

    def subscribe(self, callback: Callable[[Mapping[str, Any]], Any]) -> Callable[[], object]:
        """Gives the function that unsubscribes."""
        if not callable(callback):
            raise TypeError("the callback must be callable")
        key = object()
        self._subscribers[key] = callback
        return lambda: self._subscribers.pop(key, None)


def _not_blank(name: str, value: object) -> str:
    if not (isinstance(value, str) and value.strip()):
        raise ValueError(f"{name} must be text, and not blank")
    return value
