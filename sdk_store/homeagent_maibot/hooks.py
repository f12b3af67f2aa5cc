"""Hook and event handlers. The runtime's hooks carry events, and MaiBot's carry message dicts."""

import inspect
from copy import deepcopy
from typing import Any

from homeagent import PluginError
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json
from homeagent_maibot import messages, streams
from homeagent_maibot.host import Component, MaiBotHost, log, plain
from homeagent_maibot.prompts import PromptExchange
from homeagent_maibot.tools import valid_name

_ORDERS = {"early": -1, "normal": 0, "late": 1}
_EVENT_SECONDS = 30
_SEND_OPTIONS = {"typing": False, "set_reply": False, "storage_message": True, "show_log": True}


def require_valid(host: MaiBotHost, component: Component) -> None:
    hook = component.metadata["hook"]
    if hook not in host.outline.hooks:
        raise PluginError(f"{component.name}: MaiBot has no hook {hook}")
    if component.metadata["error_policy"] == "abort" and not host.outline.hooks[hook][0]:
        raise PluginError(f"{component.name}: its error_policy is abort, but {hook} cannot abort")


def is_fallback(host: MaiBotHost, component: Component) -> bool:
    """MaiBot never fires `on_message`, so a plugin with a receive hook would do its work twice."""
    hooks = (each.metadata.get("hook", "") for each in host.components.values())
    is_on_message = component.metadata.get("event_type") == "on_message"
    return is_on_message and any(hook.startswith("chat.receive.") for hook in hooks)


def declaration(host: MaiBotHost, component: Component) -> x.Hook:
    about = component.metadata
    if component.type == "EVENT_HANDLER":
        return x.Hook(
            name=about["event_type"],
            handler=component.key,
            blocking=about["intercept_message"],
            order=-about["weight"],
            timeout=component.timeout(_EVENT_SECONDS),
        )
    return x.Hook(
        name=about["hook"],
        handler=component.key,
        blocking=about["mode"] == "blocking",
        order=_ORDERS[about["order"]],
        timeout=component.timeout(host.outline.hooks[about["hook"]][1]),
        stop_on_error=about["error_policy"] == "abort",
    )


async def run(host: MaiBotHost, component: Component, context: x.Context, given: Json) -> x.Outcome:
    if PromptExchange.fits(given):
        return await _run_on_prompt(host, component, given)
    # A test that fires a hook may give the message in either form.
    event = given.get("message")
    event = event if isinstance(event, dict) and "post_type" in event else None
    arguments, shown = dict(given), {}
    if event:
        streams.note(event)
        shown = messages.from_event(host, event)
        downloaded = [item for item in shown["raw_message"] if item.get("hash")]
        await messages.add_bytes(host, downloaded)
        arguments["message"] = deepcopy(shown)
    runner = _run_event if component.type == "EVENT_HANDLER" else _run_hook
    stop, changed = await runner(host, component, arguments)
    if not isinstance(changed, dict):
        return {"stop": stop}
    changed = plain(changed)
    if event and isinstance(changed.get("message"), dict):
        changed["message"] = messages.edited(event, shown, changed["message"])
    return {"stop": stop, "arguments": changed}


async def _run_on_prompt(host: MaiBotHost, component: Component, given: Json) -> x.Outcome:
    tools = [each.name for each in host.components.values() if each.type == "TOOL"]
    exchange = PromptExchange(given, {valid_name(host.plugin.name, name): name for name in tools})
    handler = getattr(host.instance, component.metadata["handler_name"])
    parameters = inspect.signature(handler).parameters
    takes_any = any(each.kind is each.VAR_KEYWORD for each in parameters.values())

    def wants_older(key: str) -> bool:
        return host.outline.has_older_hooks and (takes_any or key in parameters)

    _, changed = await _run_hook(host, component, exchange.arguments(wants_older))
    return {"arguments": exchange.taken_back(plain(changed))} if isinstance(changed, dict) else {}


async def _run_event(host: MaiBotHost, component: Component, arguments: Json) -> tuple[bool, Any]:
    given = {"event_type": component.metadata["event_type"], "message": arguments.get("message")}
    result = await host.invoke(component, given)
    if not isinstance(result, dict):
        return False, None
    stop = result.get("blocked", not result.get("continue_processing", True))
    message = result.get("modified_message")
    return bool(stop), message and arguments | {"message": message}


async def _run_hook(host: MaiBotHost, component: Component, arguments: Json) -> tuple[bool, Any]:
    hook = component.metadata["hook"]
    result = await host.invoke(component, {"hook_name": hook} | _for(host, hook, arguments))
    if not isinstance(result, dict):
        return False, None
    stop, changed = result.get("action") == "abort", result.get("modified_kwargs")
    if stop and not host.outline.hooks[hook][0]:
        log.warning("%s cannot abort %s", component.name, hook)
        stop = False
    if isinstance(changed, dict):
        added = ("hook_name", "stream_id") if hook.startswith("send_service.") else ("hook_name",)
        changed = {key: value for key, value in changed.items() if key not in added}
    return stop, changed


def _for(host: MaiBotHost, hook: str, arguments: Json) -> Json:
    """The runtime's arguments, with those that MaiBot adds for this hook."""
    if hook.startswith("chat.command.") and (name := arguments.pop("plugin", None)):
        known = (each for each in host.chat.state["plugins"] if each["name"] == name)
        return arguments | {"plugin_id": next((p["about"].get("id", name) for p in known), name)}
    if hook == "send_service.after_build_message":
        message = arguments.get("message") or {}
        arguments.pop("reply_message_id", None)
        derived = {"stream_id": message.get("session_id"), "processed_plain_text": ""}
        return _SEND_OPTIONS | derived | arguments
    if hook.startswith("send_service."):
        arguments.pop("processed_plain_text", None)
        return _SEND_OPTIONS | {"reply_message_id": None} | arguments
    return arguments
