"""Give the agent input."""

from collections.abc import Sequence
from typing import Any

from homeagent.clients import Client, KernelCall
from homeagent.wire.frames import Json
from homeagent.wire.records import Block, ContextPolicy, Priority


class AgentInput(Client):
    def __init__(self, call: KernelCall, plugin: str) -> None:
        super().__init__(call)
        self._plugin = plugin

    async def inject(
        self,
        text: str,
        *,
        interrupt: bool = False,
        blocks: Sequence[Block] = (),
        channel: str = "",
        source: str = "",
        no_memory: bool = False,
        context_policy: ContextPolicy | None = None,
        cleaner_name: str | None = None,
        priority: Priority | None = None,
    ) -> None:
        """Queue input for the agent. An interrupt goes ahead of other input."""
        if blocks:
            method = "io.injectInterruptMedia" if interrupt else "io.injectMedia"
        elif interrupt:
            method = "io.injectInterrupt"
        else:
            method = "io.injectTextNoMem" if no_memory else "io.injectText"
        options = {"context_policy": context_policy, "cleaner_name": cleaner_name}
        await self._send(
            method, text, blocks, channel, source, no_memory=no_memory, priority=priority, **options
        )

    async def ask(
        self,
        text: str,
        *,
        blocks: Sequence[Block] = (),
        channel: str = "",
        source: str = "",
        no_memory: bool = False,
        context_policy: ContextPolicy | None = None,
        cleaner_name: str | None = None,
        priority: Priority | None = None,
    ) -> str:
        """Inject, and wait for the agent's reply. Not for use inside a turn."""
        method = "io.injectMediaSync" if blocks else "io.injectInputSync"
        options = {"context_policy": context_policy, "cleaner_name": cleaner_name}
        answer = await self._send(
            method, text, blocks, channel, source, no_memory=no_memory, priority=priority, **options
        )
        return str(answer.get("reply", ""))

    async def _send(
        self,
        method: str,
        text: str,
        blocks: Sequence[Block],
        channel: str,
        source: str,
        **options: Any,
    ) -> Json:
        options["blocks"] = list(blocks)
        given = {key: value for key, value in options.items() if value}
        channel = channel or self._plugin
        # The kernel finds an input channel's options and cleaner by the source.
        return await self._call(
            method, text=text, source=source or channel, channel=channel, **given
        )
