"""The parts of chat, put together, and the `x.` methods that belong to none of them."""

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from hmapdev.bot import builtin, patterns
from hmapdev.bot.directory import Directory
from hmapdev.bot.hooks import Hooks
from hmapdev.bot.inbox import Inbox
from hmapdev.bot.invoker import Invoker
from hmapdev.bot.outbox import Outbox
from hmapdev.bot.requests import Request
from hmapdev.bot.schedules import Scheduler, cron_trigger
from hmapdev.bot.sessions import Sessions
from hmapdev.bot.state import SharedState
from hmapdev.bot.talk import Talk
from hmapdev.runtime.errors import CallError, NotFoundError
from hmapdev.runtime.process.plugin import STOP_SECONDS, PluginProcess
from hmapdev.runtime.services.methods import Handler, handlers_of, method
from hmapdev.runtime.tasks import Tasks
from homeagent.wire import extensions as x
from homeagent.wire.commands import CommandNode
from homeagent.wire.frames import Json

if TYPE_CHECKING:
    from hmapdev.runtime.core import Runtime


class Chat:
    def __init__(self, runtime: "Runtime") -> None:
        self.runtime = runtime
        self.settings = runtime.settings
        self.journal = runtime.journal
        self.tasks = Tasks()
        self.requests: dict[str, Request] = {}
        # Admins for this run only.
        self.extra_admins: list[x.Id] = []
        # The runtime's own services, by name.
        self.services: dict[str, Handler] = {}
        # Told of each message that is received or sent, and of the options it was sent with.
        self.message_watchers: list[Callable[[Json, Json], None]] = []
        self.directory = Directory(runtime.supervisor.slots.values())
        self.sessions = Sessions()
        self.state = SharedState(self.settings, runtime.models, self._listing)
        self.invoker = Invoker(self.state)
        self.hooks = Hooks(self)
        self.inbox = Inbox(self)
        self.outbox = Outbox(self)
        self.scheduler = Scheduler(self)
        self.talk = Talk(self)
        runtime.methods.add(self, self.sessions, self.state, self.inbox, self.outbox)
        runtime.supervisor.watchers.append(self._refresh)
        self.settings.watchers += [self.state.changed, self.scheduler.refresh]

    async def stop(self) -> None:
        self.scheduler.stop()
        await self.tasks.wait(STOP_SECONDS)
        await self.tasks.cancel()

    @property
    def admins(self) -> list[x.Id]:
        return self.settings.secrets.admin_user_ids + self.extra_admins

    def context_of(self, event: Json) -> x.Context:
        user_id, sender = event["user_id"], event["sender"]
        # The same number on another platform is another person.
        platform = event.get("platform", "qq")
        known_as = (user_id, str(user_id)) if platform == "qq" else ()
        admins = self.admins
        is_admin = any(name in admins for name in (*known_as, f"{platform}:{user_id}"))
        has_role = event["group_id"] is not None and sender.get("user_id") == user_id
        role = sender.get("role") if has_role else None
        role = role if role in ("owner", "admin", "member") else "unknown"
        return {"kind": "user", "event": event, "is_admin": is_admin, "group_role": role}

    def note_message(self, message: Json, options: Json) -> None:
        for watcher in self.message_watchers:
            watcher(message, options)

    def catalog(self) -> list[CommandNode]:
        declared = (*self.directory.commands, *self.directory.patterns)
        nodes = [item["node"] for _, item in declared if "node" in item]
        nodes += builtin.nodes(self.directory)
        return sorted(nodes, key=lambda node: (node["plugin"], node["code"]))

    def plugins(self) -> list[x.PluginInfo]:
        found = []
        for name, slot in self.runtime.supervisor.slots.items():
            process, declared = (
                slot.starting or slot.process,
                self.directory.declarations.get(name, {}),
            )
            found.append(
                x.PluginInfo(
                    name=name,
                    version=process.manifest.version if process else "",
                    description=process.manifest.description if process else "",
                    running=process is not None,
                    parked=bool(declared.get("parked")),
                    services=declared.get("services", []),
                    about=declared.get("about", {}),
                )
            )
        return found

    def _listing(self) -> x.State:
        return {"plugins": self.plugins(), "catalog": self.catalog()}

    def _refresh(self) -> None:
        self.directory = Directory(self.runtime.supervisor.slots.values())
        self.scheduler.refresh()
        self.state.changed()

    @method(x.DECLARE.name)
    def declare(self, caller: PluginProcess, params: x.Declaration) -> None:
        self.directory.refuse_conflicts(caller.name, params)
        for command in params.get("commands", ()):
            if pattern := command.get("pattern"):
                patterns.compiled(pattern)
        for schedule in params.get("schedules", ()):
            cron_trigger(schedule, self.settings.config.timezone)
        if params.get("history") and not self.services:
            from hmapdev.bot.services import provide

            for service in provide(self):
                self.services |= handlers_of(service)
        if "parked" in params:
            params["parked"] = self.journal.redact(params["parked"])
        caller.offers.chat = params
        self._refresh()

    @method(x.CALL_MODEL.name)
    async def call_model(self, caller: PluginProcess, params: x.ModelCall) -> x.ModelAnswer:
        return await self.runtime.models.call(caller.name, params)

    @method(x.CALL_SERVICE.name)
    async def call_service(self, caller: PluginProcess, params: x.ServiceCall) -> Any:
        name, plugin = params["name"], params.get("plugin")
        if not plugin and name in self.services:
            result = self.services[name](caller, params["arguments"])
            return await result if inspect.isawaitable(result) else result
        found = [s for s in self.directory.services if s.item["name"] == name]
        found = [service for service in found if plugin in (None, service.slot.name)]
        if len(found) != 1:
            raise NotFoundError(f"{len(found) or 'no'} plugins offer the service {name}")
        slot, item = found[0]
        if not (item.get("public") or caller.name in (slot.name, *item.get("callers", ()))):
            raise CallError(f"{caller.name} may not call the service {name} of {slot.name}")
        request = self.requests.get(params.get("request_id", ""))
        context = request.context if request else x.Context(kind="system")
        self.state.catch_up(caller)
        outcome = await self.invoker.at_once(
            slot, item["handler"], context, params["arguments"], item.get("timeout", 0)
        )
        return outcome.get("value")

    @method(x.WRITE_SECRET.name)
    def write_secret(self, caller: PluginProcess, params: x.SecretWrite) -> None:
        if not params["path"]:
            raise CallError("a secret needs a path")
        *parents, last = params["path"]

        def edit(document: Json) -> None:
            for key in ("plugins", caller.name, *parents):
                document = document.setdefault(key, {})
                if not isinstance(document, dict):
                    raise CallError(f"the secret {key} is not an object")
            if params["delete"]:
                document.pop(last, None)
            else:
                document[last] = params["value"]

        self.runtime.home.edit_secrets(edit)
        self.settings.reread()

    @method(x.RELOAD.name)
    def reload(self, params: x.Reload) -> None:
        self.settings.reread()
        if params["plugins"]:
            # Not awaited: the plugin that asks may be one that has to stop.
            self.runtime.supervisor.tasks.start(self.reload_plugins())

    async def reload_plugins(self) -> bool:
        failed = (await self.runtime.supervisor.reload()).failed
        for name, problem in failed.items():
            self.journal.record("error", name, problem)
        return not failed
