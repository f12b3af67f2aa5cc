"""Plugins that are the link to a platform. Only one with the grant `gateway` counts."""

from collections.abc import Awaitable

from hmapdev.bot.config import QQ
from hmapdev.bot.links.receiver import Receiver
from hmapdev.bot.messages import events
from hmapdev.bot.messages.outgoing import ROUTE_KEYS, Outgoing, failed
from hmapdev.bot.messages.requests import context_of
from hmapdev.bot.plugins.directory import Directory, Owned
from hmapdev.bot.plugins.invoker import Invoker
from hmapdev.bot.rules.grants import GATEWAY
from hmapdev.bot.rules.guard import Guard
from hmapdev.runtime import codec
from hmapdev.runtime.errors import CallError, CallTimeoutError
from hmapdev.runtime.services.methods import method
from hmapdev.runtime.supervise.slot import Slot
from homeagent.onebot import privacy, readback
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json


class Gateways:
    def __init__(
        self, directory: Directory, invoker: Invoker, guard: Guard, inbox: Receiver
    ) -> None:
        self._directory = directory
        self._invoker = invoker
        self._guard = guard
        self._inbox = inbox
        self._trusted: list[Owned[x.Gateway]] = []

    def refresh(self) -> None:
        self._trusted = [
            gateway
            for gateway in self._directory.gateways
            if not self._guard.refusal(gateway.slot.name, "being a gateway", [GATEWAY])
        ]

    def accounts(self) -> list[str]:
        return [
            f"{item.get('platform') or QQ}:{item['self_id']}"
            for _, item in self._trusted
            if item.get("self_id")
        ]

    @method(x.RECEIVE.name)
    async def receive(self, params: x.Received) -> bool:
        event = events.read(params["event"], any_ids=True)
        return bool(event and await self._inbox.accept(event, len(codec.dumps(params))))

    def find(self, route: Json) -> Owned[x.Gateway] | None:
        wanted = {"platform": QQ} | {key: str(route[key]) for key in ROUTE_KEYS if route.get(key)}
        for gateway in self._trusted:
            if all(gateway.item.get(key) in (None, "", value) for key, value in wanted.items()):
                return gateway
        return None

    def send(self, gateway: Owned[x.Gateway], outgoing: Outgoing) -> Awaitable[x.Sent]:
        return self._call(gateway.slot, gateway.item["handler"], {"message": outgoing.as_event()})

    async def act(self, gateway: Owned[x.Gateway], action: Json) -> x.Sent:
        def ask(name: str, params: Json) -> Awaitable[x.Sent]:
            arguments = {"action": name, "params": params}
            return self._call(gateway.slot, gateway.item["actions"], arguments)

        name, params = action["action"], action["params"]
        if (gateway.item.get("platform") or QQ) != QQ:
            return await ask(name, params)
        sent = await ask(name, await privacy.kept_private(ask, name, params))
        return await readback.confirmed(ask, name, params, sent)

    async def _call(self, slot: Slot, handler: str, arguments: Json) -> x.Sent:
        try:
            outcome = await self._invoker.at_once(slot, handler, context_of(None), arguments)
            return {"status": "sent", **codec.checked(outcome.get("value"), x.Sent, "the gateway")}
        except CallTimeoutError as error:
            return {"status": "unconfirmed", "error": error.message}
        except CallError as error:
            return failed(error.message)
