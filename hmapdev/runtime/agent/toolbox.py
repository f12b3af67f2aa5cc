"""The tools that a model, or a person at the console, can call."""

from functools import partial

from hmapdev.runtime.agent.outputs import Outputs
from hmapdev.runtime.agent.tools import Tool, taking_text
from hmapdev.runtime.process.registrations import Offer
from hmapdev.runtime.supervise.supervisor import Supervisor
from homeagent.wire.frames import Json


class Toolbox:
    def __init__(self, supervisor: Supervisor) -> None:
        self.outputs = Outputs(supervisor)
        self._supervisor = supervisor

    def everything(self) -> dict[str, Tool]:
        return self.outputs.tools() | self.of_plugins() | self._kernels_own()

    def of_plugins(self) -> dict[str, Tool]:
        return {
            name: Tool(offer, slot.name, partial(self._supervisor.call_tool, name))
            for slot in self._supervisor.slots.values()
            for name, offer in slot.offers.tools.items()
        }

    def _kernels_own(self) -> dict[str, Tool]:
        supervisor = self._supervisor

        async def reload(_: Json) -> Json:
            outcome = await supervisor.reload()
            return {"content": str(outcome)} | ({"isError": True} if outcome.failed else {})

        async def restart(arguments: Json) -> Json:
            return await supervisor.restart(str(arguments.get("name", "")))

        async def describe_all(_: Json) -> list[Json]:
            return [supervisor.describe(name) for name in supervisor.slots]

        async def status(arguments: Json) -> Json:
            return supervisor.status(str(arguments.get("name") or ""))

        table = [
            ("plgreload", "Load new plugins and reload changed ones.", taking_text(), reload),
            ("plugin_restart", "Restart one plugin.", taking_text("name", required=1), restart),
            ("plugin_list", "List the installed plugins.", taking_text(), describe_all),
            (
                "plugin_status",
                "Show the health of one plugin, or all.",
                taking_text("name"),
                status,
            ),
        ]
        return {name: Tool(Offer(name, text, schema), "", run) for name, text, schema, run in table}
