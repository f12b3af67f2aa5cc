"""Hook and event handlers. The runtime's hooks carry events, and MaiBot's carry message dicts."""

from typing import Any

from homeagent import PluginError
from homeagent.wire import extensions as x
from homeagent.wire.frames import Json
from homeagent_maibot import messages, streams
from homeagent_maibot.host import Component, MaiBotHost, log, plain

_ORDERS = {"early": -1, "normal": 0, "late": 1}
_EVENT_SECONDS = 30
_SEND_OPTIONS = {"typing": False, "set_reply": False, "storage_message": True, "show_log": True}


def require_valid(host: MaiBotHost, component: Component) -> None:
    hook = component.metadata["hook"]
    if hook not in host.outline.hooks:
        raise PluginError(f"{component.name}: MaiBot has no hook {hook}")
    if component.metadata["error_policy"] == "abort" and not host.outline.hooks[hook][0]:
        raise PluginError(f"{component.name}: its error_policy is abort, but {hook} cannot abort")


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
    # A test that fires a hook may give the message in either form.
    event = given.get("message")
    event = event if isinstance(event, dict) and "post_type" in event else None
    arguments = dict(given)
    if event:
        streams.note(event)
        arguments["message"] = messages.from_event(host, event)
    runner = _run_event if component.type == "EVENT_HANDLER" else _run_hook
    stop, changed = await runner(host, component, arguments)
    if not isinstance(changed := plain(changed), dict):
        return {"stop": stop}
    if event and isinstance(changed.get("message"), dict):
        changed["message"] = messages.edited(host, event, changed["message"])
    return {"stop": stop, "arguments": changed}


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
        derived = ("stream_id", "processed_plain_text") if hook.startswith("send_service.") else ()
        changed = {key: changed[key] for key in changed if key not in ("hook_name", *derived)}
    return stop, changed


def _for(host: MaiBotHost, hook: str, arguments: Json) -> Json:
    """The runtime's arguments, with those that MaiBot adds for this hook."""
    if hook.startswith("chat.command.") and (name := arguments.pop("plugin", None)):
        known = (each for each in host.chat.state["plugins"] if each["name"] == name)
        return arguments | {"plugin_id": next((p["about"].get("id", name) for p in known), name)}
    if hook == "send_service.after_build_message":
        message = arguments.get("message") or {}
        arguments.pop("reply_message_id", None)
        derived = {"stream_id": message.get("session_id")}
        derived["processed_plain_text"] = message.get("processed_plain_text", "")
        return _SEND_OPTIONS | derived | arguments
    if hook.startswith("send_service."):
        return _SEND_OPTIONS | {"reply_message_id": None} | arguments
    return arguments
