"""The services by which MaiBot plugins inspect and switch each other's components."""

from homeagent.wire import extensions as x
from homeagent.wire.frames import Json
from homeagent_maibot.config import ConfigFile, normalised
from homeagent_maibot.host import MaiBotHost, plain


async def _components(host: MaiBotHost, context: x.Context, given: Json) -> x.Outcome:
    listed = [
        each._asdict()
        | {"key": key, "full_name": f"{host.outline.id}.{each.name}", "enabled": each.enabled}
        for key, each in sorted(host.components.items())
    ]
    return {"value": plain(listed)}


async def _switch(host: MaiBotHost, context: x.Context, given: Json) -> x.Outcome:
    host.components[given["key"]].metadata["enabled"] = given["enabled"]
    await host.declare()
    return {}


async def _schema(host: MaiBotHost, context: x.Context, given: Json) -> x.Outcome:
    outline = host.outline
    schema = host.instance.get_webui_config_schema(
        plugin_id=outline.id,
        plugin_name=outline.title,
        plugin_version=outline.version,
        plugin_description=outline.description,
        plugin_author=outline.author,
    )
    return {
        "value": plain({"schema": schema, "default_config": host.instance.get_default_config()})
    }


async def _config(host: MaiBotHost, context: x.Context, given: Json) -> x.Outcome:
    """Only the file's values: those in secrets.json are for this plugin alone."""
    return {"value": plain(normalised(host.instance, ConfigFile(host.folder).read()))}


SERVICES = {
    "maibot.components": _components,
    "maibot.switch": _switch,
    "maibot.schema": _schema,
    "maibot.config": _config,
}
