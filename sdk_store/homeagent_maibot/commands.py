"""Commands, which the shared dispatcher matches by their patterns."""

import re
from functools import cache

from homeagent import PluginError
from homeagent.handlers import place_of, report
from homeagent.wire import commands
from homeagent.wire import extensions as x
from homeagent.wire.chats import Address
from homeagent.wire.frames import Json
from homeagent_maibot import messages
from homeagent_maibot.host import Component, MaiBotHost, log


def require_valid(component: Component) -> None:
    try:
        re.compile(component.metadata["command_pattern"])
    except re.error as error:
        raise PluginError(f"the pattern of the command {component.name}: {error}") from None


def declaration(host: MaiBotHost, component: Component) -> x.Command:
    about, name = component.metadata, component.name
    pattern, aliases = about["command_pattern"], list(filter(None, about["aliases"]))
    admin_only = about.get("permission", "public") != "public"
    permission: commands.Permission = "bot_admin" if admin_only else "public"
    node = commands.leaf(host.plugin.name, name, [name], about["description"], permission)
    return x.Command(
        name=name,
        handler=component.key,
        node=node,
        pattern=pattern,
        prefixes=aliases,
        admin_only=admin_only,
        timeout=component.timeout(),
    )


async def run(host: MaiBotHost, component: Component, context: x.Context, given: Json) -> x.Outcome:
    event = context["event"]
    address = Address.of(event)
    if given["text"] == event.get("bare_text") != event.get("plain_text"):
        _warn_of_bare_match(component.name)
    arguments = {
        "text": given["text"],
        "stream_id": address.session_id,
        "group_id": address.group_id,
        "user_id": str(event["user_id"]),
        "platform": address.platform,
        "is_local_operator": False,
        "matched_groups": given["groups"],
        "message": messages.from_event(host, event, binary=False) | {"is_command": True},
        "plugin_config": host.instance and host.instance.get_plugin_config_data(),
    }
    stops = bool(component.metadata.get("intercept_message_level"))
    try:
        result = await host.invoke(component, arguments)
    except Exception as error:  # As in MaiBot, the chat is not told, and the message goes on.
        problem = report(error) + place_of(error)
        return {"declined": not stops, "value": {"error": str(error), "report": problem}}
    if isinstance(result, tuple | list) and len(result) >= 3:
        text, intercept = result[1:3]
    else:
        text, intercept = result, stops
    # As in MaiBot, hooks see the text, and the chat does not.
    return {"declined": not intercept, "value": None if text is None else str(text)}


@cache
def _warn_of_bare_match(name: str) -> None:
    log.warning("the command %s ran, but MaiBot would not match it after an @ or a quote", name)
