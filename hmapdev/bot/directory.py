"""Who has declared what. Made anew whenever a plugin comes, goes or declares."""

from collections.abc import Iterable
from typing import Generic, NamedTuple, TypeVar

from hmapdev.runtime.errors import CallError
from hmapdev.runtime.slot import Slot
from homeagent.wire import extensions as x
from homeagent.wire.commands import CommandNode

Item = TypeVar("Item")


class Owned(NamedTuple, Generic[Item]):
    slot: Slot
    item: Item


def triggers(node: CommandNode) -> list[str]:
    return [node["name"], *node["aliases"]]


def _declared(slot: Slot) -> x.Declaration:
    """A plugin may declare in steps as it loads. Until it has started, the rest stays as it was."""
    starting = slot.starting.offers.chat if slot.starting else {}
    return slot.offers.chat | starting


class Directory:
    def __init__(self, slots: Iterable[Slot]) -> None:
        self.declarations: dict[str, x.Declaration] = {}
        self.commands: list[Owned[x.Command]] = []
        self.patterns: list[Owned[x.Command]] = []
        self.by_trigger: dict[str, Owned[x.Command]] = {}
        self.hooks: dict[str, list[Owned[x.Hook]]] = {}
        self.schedules: list[Owned[x.Schedule]] = []
        self.services: list[Owned[x.Service]] = []
        self.tools: list[Owned[x.Tool]] = []
        self.gateways: list[Owned[x.Gateway]] = []
        self._slots = {slot.name: slot for slot in slots}
        for slot in self._slots.values():
            if declaration := _declared(slot):
                self._add(slot, declaration)
        for hooks in self.hooks.values():
            hooks.sort(key=lambda hook: (not hook.item.get("blocking"), hook.item.get("order", 0)))
        for command in sorted(self.commands, key=lambda owned: owned.item.get("priority", 0)):
            self.by_trigger |= dict.fromkeys(triggers(command.item["node"]), command)

    def _add(self, slot: Slot, declaration: x.Declaration) -> None:
        self.declarations[slot.name] = declaration
        for command in declaration.get("commands", ()):
            (self.patterns if "pattern" in command else self.commands).append(Owned(slot, command))
        for hook in declaration.get("hooks", ()):
            self.hooks.setdefault(hook["name"], []).append(Owned(slot, hook))
        self.schedules += [Owned(slot, item) for item in declaration.get("schedules", ())]
        self.services += [Owned(slot, item) for item in declaration.get("services", ())]
        self.tools += [Owned(slot, item) for item in declaration.get("tools", ())]
        self.gateways += [Owned(slot, item) for item in declaration.get("gateways", ())]

    def playing(self, plugin: str, role: x.Role) -> Slot | None:
        has_role = role in self.declarations.get(plugin, {}).get("roles", ())
        return self._slots[plugin] if has_role else None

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
