"""Who has declared what. It follows the plugins as they come, go and declare."""

from collections.abc import Awaitable, Callable, Iterator
from typing import Generic, NamedTuple, TypeVar

from hmapdev.bot.events import MessageEvent
from hmapdev.runtime.errors import CallError
from hmapdev.runtime.slot import Slot
from hmapdev.runtime.supervisor import Supervisor
from homeagent.wire import extensions as x
from homeagent.wire.commands import CommandNode

Item = TypeVar("Item")


class Owned(NamedTuple, Generic[Item]):
    slot: Slot
    item: Item


class Builtin(NamedTuple):
    """A command of the bot's own. A plugin may take any of its triggers."""

    node: CommandNode
    # Given the message and the text after the trigger.
    run: Callable[[MessageEvent, str], Awaitable[str]]


def triggers(node: CommandNode) -> list[str]:
    return [node["name"], *node["aliases"]]


def _declared(slot: Slot) -> x.Declaration:
    """A plugin may declare in steps as it loads. Until it has started, the rest stays as it was."""
    starting = slot.starting.offers.chat if slot.starting else {}
    return slot.offers.chat | starting


class Directory:
    """`refresh` replaces each table and changes none, since others may be looping over them."""

    def __init__(self, supervisor: Supervisor) -> None:
        self.watchers: list[Callable[[], None]] = []
        self.builtins: dict[str, Builtin] = {}
        self._supervisor = supervisor
        self._last_commands: dict[str, list[x.Command]] = {}
        self.refresh()

    def refresh(self) -> None:
        self.declarations: dict[str, x.Declaration] = {}
        self.commands: list[Owned[x.Command]] = []
        self.patterns: list[Owned[x.Command]] = []
        self.by_trigger: dict[str, Owned[x.Command]] = {}
        self.hooks: dict[str, list[Owned[x.Hook]]] = {}
        self.notices: list[Owned[x.NoticeHandler]] = []
        self.schedules: list[Owned[x.Schedule]] = []
        self.services: list[Owned[x.Service]] = []
        self.tools: list[Owned[x.Tool]] = []
        self.gateways: list[Owned[x.Gateway]] = []
        # The commands of plugins that should be running and are not, as after a crash.
        self.absent_triggers: set[str] = set()
        self.absent_patterns: list[Owned[x.Command]] = []
        for slot in self._supervisor.slots.values():
            if declaration := _declared(slot):
                self._add(slot, declaration)
            self._note_absence(slot)
        for hooks in self.hooks.values():
            hooks.sort(key=lambda hook: (not hook.item.get("blocking"), hook.item.get("order", 0)))
        for command in sorted(self.commands, key=lambda owned: owned.item.get("priority", 0)):
            self.by_trigger |= dict.fromkeys(triggers(command.item["node"]), command)
        for name in self._last_commands.keys() - self._supervisor.slots.keys():
            del self._last_commands[name]
        for watcher in self.watchers:
            watcher()

    def _add(self, slot: Slot, declaration: x.Declaration) -> None:
        self.declarations[slot.name] = declaration
        for command in declaration.get("commands", ()):
            table = self.patterns if "pattern" in command else self.commands
            table.append(Owned(slot, command))
        for hook in declaration.get("hooks", ()):
            self.hooks.setdefault(hook["name"], []).append(Owned(slot, hook))
        self.notices += [Owned(slot, item) for item in declaration.get("notices", ())]
        self.schedules += [Owned(slot, item) for item in declaration.get("schedules", ())]
        self.services += [Owned(slot, item) for item in declaration.get("services", ())]
        self.tools += [Owned(slot, item) for item in declaration.get("tools", ())]
        self.gateways += [Owned(slot, item) for item in declaration.get("gateways", ())]

    def _note_absence(self, slot: Slot) -> None:
        if slot.process:
            self._last_commands[slot.name] = slot.offers.chat.get("commands", [])
        elif not self._supervisor.is_disabled(slot.name):
            for command in self._last_commands.get(slot.name, ()):
                if "pattern" in command:
                    self.absent_patterns.append(Owned(slot, command))
                else:
                    self.absent_triggers.update(triggers(command["node"]))

    @property
    def is_any_starting(self) -> bool:
        return any(slot.starting for slot in self._supervisor.slots.values())

    def add_builtin(self, builtin: Builtin) -> None:
        self.builtins |= dict.fromkeys(triggers(builtin.node), builtin)

    def playing(self, plugin: str, role: x.Role) -> Slot | None:
        has_role = role in self.declarations.get(plugin, {}).get("roles", ())
        return self._supervisor.slots.get(plugin) if has_role else None

    def catalog(self) -> list[CommandNode]:
        nodes = [item["node"] for _, item in (*self.commands, *self.patterns) if "node" in item]
        nodes += self._builtin_nodes()
        return sorted(nodes, key=lambda node: (node["plugin"], node["code"]))

    def _builtin_nodes(self) -> Iterator[CommandNode]:
        """Each built-in command, with the triggers that plugins have left it."""
        for node in {each.node["code"]: each.node for each in self.builtins.values()}.values():
            if free := [trigger for trigger in triggers(node) if trigger not in self.by_trigger]:
                yield {**node, "name": free[0], "aliases": free[1:]}

    def titles(self) -> dict[str, str]:
        """The Chinese name of each running plugin that has one."""
        running = [slot.process for slot in self._supervisor.slots.values() if slot.process]
        named = [each for each in running if each.manifest.name_zh not in ("", each.name)]
        return {process.name: process.manifest.name_zh for process in named}

    def plugins(self) -> list[x.PluginInfo]:
        return [self._about(slot) for slot in self._supervisor.slots.values()]

    def _about(self, slot: Slot) -> x.PluginInfo:
        process, declared = slot.starting or slot.process, self.declarations.get(slot.name, {})
        return x.PluginInfo(
            name=slot.name,
            version=process.manifest.version if process else "",
            description=process.manifest.description if process else "",
            running=process is not None,
            parked=bool(declared.get("parked")),
            services=declared.get("services", []),
            about=declared.get("about", {}),
        )

    def refuse_conflicts(self, plugin: str, declaration: x.Declaration) -> None:
        taken = {
            (trigger, command.get("priority", 0)): slot.name
            for slot, command in self.commands
            if slot.name != plugin
            for trigger in triggers(command["node"])
        }
        for command in declaration.get("commands", ()):
            if "pattern" in command:
                continue
            if "node" not in command:
                raise CallError(f"the command {command['name']} has no node and no pattern")
            for trigger in triggers(command["node"]):
                key = trigger, command.get("priority", 0)
                if key in taken:
                    raise CallError(
                        f"{taken[key]} has the trigger {trigger!r} at the same priority"
                    )
                taken[key] = plugin
