"""Message gateways, which join another platform to the runtime's chat."""

from homeagent import PluginError
from homeagent.onebot import results
from homeagent.wire import extensions as x
from homeagent.wire.chats import Address
from homeagent.wire.frames import Json
from homeagent_maibot import messages
from homeagent_maibot.host import Component, MaiBotHost, plain

# The API by which the NapCat adapter carries out an action.
ANY_ACTION = "API:adapter.napcat.action.call@1"

_ROUTE = ("platform", "account_id", "scope")
# The names under which a message may give its account and scope. The first found counts.
_ACCOUNT_KEYS = ("platform_io_account_id", "account_id", "self_id", "bot_account")
_SCOPE_KEYS = ("platform_io_scope", "route_scope", "adapter_scope", "connection_id", "scope")


def declarations(host: MaiBotHost, component: Component) -> list[x.Gateway]:
    route = host.routes.get(component.name)
    if not route or component.metadata["route_type"] == "receive":
        return []
    gateway = x.Gateway(name=component.name, handler=component.key, platform=route.platform)
    gateway["self_id"], gateway["scope"] = route.account_id, route.scope
    if ANY_ACTION in host.components:
        gateway["actions"] = ANY_ACTION
    return [gateway]


async def run(host: MaiBotHost, component: Component, context: x.Context, given: Json) -> x.Outcome:
    route = host.routes[component.name]
    event = {"self_id": route.account_id, "scope": route.scope} | given["message"]
    message = messages.from_event(host, event)
    arguments = {"message": message, "route": {key: message[key] for key in _ROUTE}}
    arguments["metadata"] = {"show_log": False}
    result = plain(await host.invoke(component, arguments))
    if isinstance(result, dict):
        if not result.get("success", True):
            return {"value": {"status": "failed", "error": str(result.get("error"))}}
        result = result.get("external_message_id") or result.get("message_id")
    return {"value": {"data": {"message_id": result if type(result) in (str, int) else None}}}


async def run_action(host: MaiBotHost, api: Component, _: x.Context, given: Json) -> x.Outcome:
    arguments = {"action_name": given["action"], "params": given["params"]}
    try:
        return {"value": results.of_answer(plain(await host.invoke(api, arguments)))}
    except RuntimeError as error:  # Its way to say that QQ refused.
        return {"value": {"status": "failed", "error": str(error)}}


async def update_state(host: MaiBotHost, payload: Json) -> Json:
    gateway = _named(host, payload["gateway_name"])
    platform, account, scope = (str(payload.get(k) or gateway.metadata[k]) for k in _ROUTE)
    route = Address(platform, account, scope, "", "")
    if not payload["ready"]:
        host.routes.pop(gateway.name, None)
    elif platform:
        host.routes[gateway.name] = route
    else:
        raise PluginError(f"the gateway {gateway.name} has no platform")
    host.chat.require_runtime("a gateway")
    await host.declare()
    return {"accepted": True, "ready": payload["ready"], "route_key": _key(route)}


async def route_message(host: MaiBotHost, payload: Json) -> Json:
    gateway = _named(host, payload["gateway_name"])
    if gateway.metadata["route_type"] == "send":
        raise PluginError(f"the gateway {gateway.name} only sends")
    if not (route := host.routes.get(gateway.name)):
        raise PluginError(f"the gateway {gateway.name} has not reported ready")
    message = payload["message"]
    event, info = messages.to_event(message), message["message_info"]
    places = [message, info, info.get("additional_config"), payload.get("route_metadata")]
    event["self_id"] = _first(places, _ACCOUNT_KEYS) or route.account_id
    event["scope"] = _first(places, _SCOPE_KEYS) or route.scope
    claimed = Address.of(event)
    if not claimed.account_id:
        raise PluginError("a message from a gateway needs an account_id")
    if any(getattr(route, key) not in ("", getattr(claimed, key)) for key in _ROUTE):
        raise PluginError(f"the message is for {_key(claimed)}, and the gateway for {_key(route)}")
    event["dedupe_key"] = payload.get("dedupe_key") or payload.get("external_message_id")
    accepted = await host.chat.call(x.RECEIVE, x.Received(event=event))
    return {"accepted": accepted, "route_key": _key(claimed)}


def _first(places: list[Json | None], keys: tuple[str, ...]) -> str:
    values = (str(place.get(key) or "").strip() for place in places if place for key in keys)
    return next(filter(None, values), "")


def _named(host: MaiBotHost, name: str) -> Component:
    found = host.components.get(f"MESSAGE_GATEWAY:{name}")
    if not (found and found.enabled):
        raise PluginError(f"there is no enabled gateway {name}")
    return found


def _key(address: Address) -> Json:
    return {key: getattr(address, key) or None for key in _ROUTE}
