"""Check the parts of plugin.json against each other, and complete them for the adapter."""

from collections.abc import Iterator
from typing import Any, get_args

from hmapdev.families.xiaoqing import model
from hmapdev.families.xiaoqing.reader import fields
from hmapdev.project.problems import Report

MAX_NODES = 512
MAX_LEVELS = 8

Json = dict[str, Any]

_WORKING_CAPABILITIES = ("admin_sessions", "execution_timeout_exempt", *model.CAPABILITY_MEMBERS)
_WORKING_SERVICES = ("core.observe_outgoing_action", *model.SERVICE_MEMBERS)


def outline(plugin: model.Plugin, report: Report) -> Json:
    for name in plugin.capabilities:
        if name not in _WORKING_CAPABILITIES:
            _unsupported(report, "capabilities", f"context.capabilities.{name} will be None")
    for service in plugin.uses_services:
        if service not in model.SERVICE_MEMBERS:
            _unsupported(report, "uses_services", f"the plugin will not be offered {service}")
    commands = _Catalog(plugin.name, report).commands(plugin.commands)
    # Newer manifests have no `admin_sessions`: a session needs what its command did.
    is_for_admins = {command["node"]["permission"] for command in commands} == {"bot_admin"}
    module = plugin.entry.removesuffix(".py").replace("/", ".")
    return {
        "name": plugin.name,
        "module": f"plugins.{plugin.name}.{module}",
        "capabilities": declared_members(plugin),
        "declaration": {
            "commands": commands,
            "schedules": list(_schedules(plugin.schedule, report)),
            "services": list(_services(plugin.services, report)),
            "sequential": plugin.concurrency == "sequential",
            "admin_sessions": is_for_admins or "admin_sessions" in plugin.capabilities,
            "no_timeout": "execution_timeout_exempt" in plugin.capabilities,
        },
    }


def declared_members(plugin: model.Plugin) -> list[str]:
    """Those members of `context.capabilities` that are None unless the manifest asks."""
    services = [
        member for name, member in model.SERVICE_MEMBERS.items() if name in plugin.uses_services
    ]
    return [*services, *(name for name in model.CAPABILITY_MEMBERS if name in plugin.capabilities)]


class _Catalog:
    def __init__(self, plugin: str, report: Report) -> None:
        self._fields = fields(report)
        self._count = 0
        self._top = {"code": plugin, "plugin": plugin, "path": [], "permission": "public"}

    def commands(self, items: list[Any]) -> list[Json]:
        found = list(self._fields.each(items, model.Command, "commands"))
        self._fields.require_unique([each.name.casefold() for _, each in found], "commands")
        by_priority: dict[int, list[str]] = {}
        for _, each in found:
            by_priority.setdefault(each.priority, []).extend(each.triggers)
        for triggers in by_priority.values():
            self._fields.require_unique(triggers, "commands[].triggers")
        commands = [self._command(place, each) for place, each in found]
        if self._count > MAX_NODES:
            self._fields.refuse("commands", f"has over {MAX_NODES} commands and subcommands")
        return commands

    def _command(self, place: str, command: model.Command) -> Json:
        if any(trigger.startswith("/") for trigger in command.triggers):
            self._fields.refuse(f"{place}.triggers", "has a prefix", "Leave out the /.")
        permission = "bot_admin" if command.admin_only else "public"
        parent = self._top | {"permission": permission, "contexts": ["private", "group"]}
        usage = command.usage or f"/{command.triggers[0]}"
        node = self._node(place, command, command.triggers, parent)
        return {
            "name": command.name,
            "handler": f"command:{command.name}",
            "priority": command.priority,
            "admin_only": command.admin_only,
            "node": node | {"usage": usage, "match": "prefix"},
        }

    def _node(self, place: str, given: model.Node, words: list[str], parent: Json) -> Json:
        self._count += 1
        permissions = parent["permission"], given.permission or "public"
        node = {
            "code": f"{parent['code']}.{given.name}",
            "plugin": parent["plugin"],
            "path": [*parent["path"], words[0]],
            "name": words[0],
            "aliases": words[1:],
            "help": given.help,
            "permission": max(permissions, key=get_args(model.Permission).index),
            "contexts": [each for each in parent["contexts"] if each in (given.contexts or [each])],
            "examples": given.examples,
            "invalid_examples": given.invalid_examples,
        }
        if parent["contexts"] and not node["contexts"]:
            self._fields.refuse(f"{place}.contexts", "has nothing in common with its parent's")
        return node | {"subcommands": self._children(f"{place}.subcommands", given, node)}

    def _children(self, field: str, given: model.Node, parent: Json) -> list[Json]:
        if given.subcommands and len(parent["path"]) >= MAX_LEVELS:
            self._fields.refuse(field, f"is over {MAX_LEVELS} levels deep")
            return []
        found = list(self._fields.each(given.subcommands, model.Subcommand, field))
        words = [word.casefold() for _, each in found for word in (each.name, *each.aliases)]
        self._fields.require_unique(words, field)
        return [
            self._node(place, each, [each.name, *each.aliases], parent)
            | {"usage": each.usage, "match": each.match}
            for place, each in found
        ]


def _schedules(items: list[Any], report: Report) -> Iterator[Json]:
    found = list(fields(report).each(items, model.Schedule, "schedule"))
    fields(report).require_unique([job.id for _, job in found if job.id], "schedule[].id")
    for place, job in found:
        _check_cron(job.cron, f"{place}.cron", report)
        fields(report).require_unique(job.group_ids or (), f"{place}.group_ids")
        if job.delivery == "silent" and job.group_ids is not None:
            fields(report).refuse(f"{place}.group_ids", "is given, but the job is silent")
        if job.enabled:
            yield {
                "name": job.id or job.handler,
                "handler": place,
                "cron": job.cron,
                "group_ids": job.group_ids,
                "function": job.handler,
                "delivery": job.delivery,
            }


def _check_cron(cron: Json, field: str, report: Report) -> None:
    from apscheduler.triggers.cron import CronTrigger

    try:
        CronTrigger(**{"timezone": "UTC", **cron})
    except (TypeError, ValueError, LookupError) as error:
        fields(report).refuse(
            field, str(error), 'Use cron\'s keywords, as in {"hour": 8, "minute": 30}.'
        )


def _services(items: list[Any], report: Report) -> Iterator[Json]:
    for place, service in fields(report).each(items, model.Service, "services"):
        if service.name not in _WORKING_SERVICES:
            _unsupported(report, place, f"nothing calls {service.name}")
        yield {
            "name": service.name,
            "handler": place,
            "callers": service.callers,
            "function": service.callback,
        }


def _unsupported(report: Report, field: str, why: str) -> None:
    report.warning("unsupported", why, file=model.FILE, field=field)
