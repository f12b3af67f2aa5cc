"""The prompt of `hmapdev dev`."""

import asyncio
import inspect
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from functools import partial

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import DynamicCompleter, NestedCompleter, WordCompleter
from prompt_toolkit.history import FileHistory
from prompt_toolkit.patch_stdout import patch_stdout

from hmapdev.base.errors import HmapError
from hmapdev.base.locations import cache_dir
from hmapdev.bot.links.simulated.chat import Utterance
from hmapdev.bot.messages.outgoing import is_query
from hmapdev.cli import launching, output
from hmapdev.cli.keyboard import Keyboard
from hmapdev.cli.replies import ReplyPrinter
from hmapdev.runtime import codec
from hmapdev.runtime.agent.conversation import Input
from hmapdev.runtime.agent.tools import outcome_of
from hmapdev.runtime.settings.review import Change
from hmapdev.workbench.bench import Workbench
from homeagent.wire.commands import first_word

_WATCHABLE = {"stages": "stage", "logs": "log", "outputs": "output", "inputs": "input"}
_QUIT = ("quit", "exit")


class _History(FileHistory):
    def store_string(self, string: str) -> None:
        # A setting may be a secret.
        if first_word(string)[0] != "set":
            super().store_string(string)


class Terminal:
    """Each `do_NAME` method is a command, and its docstring is the help."""

    def __init__(
        self, bench: Workbench, keyboard: Keyboard, hidden: set[str], new_link: Callable[[], str]
    ) -> None:
        self._bench = bench
        self._runtime = bench.runtime
        self._keyboard = keyboard
        self._hidden = hidden
        self._replies = ReplyPrinter()
        self._new_link = new_link
        self._commands: dict[str, Callable[[str], Awaitable[None]]] = {
            name.removeprefix("do_"): getattr(self, name)
            for name in vars(Terminal)
            if name.startswith("do_")
        }

    async def run(self) -> None:
        async for line in self._typed() if sys.stdin.isatty() else self._piped():
            name, rest = first_word(line)
            if name in _QUIT:
                return
            try:
                if name in self._commands:
                    await self._commands[name](rest)
                elif name in self._runtime.agent.toolbox.everything():
                    await self.do_call(line)
                elif name:
                    hint = f"To send it as a chat message, type `say {line.strip()}`. Or type help."
                    output.error(f"there is no command or tool {name!r}", hint)
            except HmapError as error:
                output.error(self._runtime.journal.redact(error.message), error.hint)

    async def do_help(self, _: str) -> None:
        """: show this"""
        for name, function in self._commands.items():
            usage, _, summary = (inspect.getdoc(function) or "").partition(": ")
            output.result(f"{f'{name} {usage}':<34}{summary}")
        output.result(f"{'quit':<34}stop, as Ctrl-D does")

    async def do_tools(self, _: str) -> None:
        """: list the tools"""
        for name, (offer, _plugin, _run) in self._runtime.agent.toolbox.everything().items():
            arguments = ", ".join(offer.parameters.get("properties") or ())
            output.result(f"{name}({arguments})  {offer.description.partition(chr(10))[0]}")

    async def do_call(self, text: str) -> None:
        """TOOL [JSON]: call a tool; the word `call` can be left out"""
        tool, arguments = first_word(text)
        given = launching.parse_arguments(arguments or "{}")
        outcome = await outcome_of(partial(self._runtime.call, tool), given)
        output.result_json(outcome.result)
        self._replies.pictures.note_blocks(outcome.blocks)

    async def do_input(self, text: str) -> None:
        """TEXT: give the agent some input"""
        turn = self._runtime.agent.submit(Input(text))
        await asyncio.wait([turn])
        if not turn.exception() and turn.result() is None:
            output.note("No model is configured, so the turn ended after pre_action.")

    async def do_say(self, text: str) -> None:
        """TEXT: send a private chat message"""
        actions = (await self._bench.bot.chat.say(Utterance(text))).actions
        for action in actions:
            self._replies.print(action)
        if all(is_query(action["action"]) for action in actions):
            output.note(f"no reply to: {text}")

    async def do_settings(self, _: str) -> None:
        """: show the settings"""
        for plugin, key, value in self._settings():
            output.result(f"{plugin}.{key} = {codec.dumps(value).decode()}")

    async def do_set(self, text: str) -> None:
        """[PLUGIN.]KEY=VALUE: change a setting"""
        key, value = launching.parse_setting(text)
        plugins = list(self._runtime.supervisor.slots)
        named = [plugin for plugin in plugins if key.startswith(f"{plugin}.")]
        if not named and len(plugins) != 1:
            raise HmapError("name the plugin: set PLUGIN.KEY=VALUE")
        plugin = (named or plugins)[-1]
        change = Change({key.removeprefix(f"{plugin}."): str(value)}, typed=True)
        answer = await self._runtime.configurer.change(plugin, change, restart=False)
        if not answer["running"]:
            output.warning(answer["reason"])

    async def do_watch(self, text: str) -> None:
        """stages|logs|outputs|inputs: turn these on or off"""
        if text not in _WATCHABLE:
            raise HmapError(f"watch one of: {', '.join(_WATCHABLE)}")
        self._hidden ^= {_WATCHABLE[text]}
        output.result(f"{text}: {'off' if _WATCHABLE[text] in self._hidden else 'on'}")

    async def do_status(self, _: str) -> None:
        """: show each plugin's health"""
        for record in self._runtime.supervisor.status()["plugins"]:
            pid = f", pid {record['pid']}" if record["pid"] else ""
            why = record["reason"] or record["last_error"]
            output.result(f"{record['name']}: {record['state']}{pid}  {why}".rstrip())

    async def do_restart(self, name: str) -> None:
        """[PLUGIN]: restart one plugin, or all"""
        for each in [name] if name else self._runtime.supervisor.slots:
            await self._runtime.supervisor.restart(each)

    async def do_web(self, _: str) -> None:
        """: print a new link to the web console"""
        output.result(self._new_link())

    def _settings(self) -> Iterator[tuple[str, str, object]]:
        for plugin in self._runtime.supervisor.slots:
            for key, value in self._runtime.settings.shown(plugin).items():
                yield plugin, key, value

    def _completer(self) -> NestedCompleter:
        tools = list(self._runtime.agent.toolbox.everything())
        keys = [f"{plugin}.{key}=" for plugin, key, _ in self._settings()]
        return NestedCompleter(
            dict.fromkeys([*self._commands, *_QUIT, *tools])
            | {
                "call": WordCompleter(tools, WORD=True),
                "set": WordCompleter(keys, WORD=True, match_middle=True),
                "watch": WordCompleter(list(_WATCHABLE)),
                "restart": WordCompleter(list(self._runtime.supervisor.slots), WORD=True),
            }
        )

    async def _typed(self) -> AsyncIterator[str]:
        history = cache_dir() / "console-history"
        history.parent.mkdir(parents=True, exist_ok=True)
        history.touch(mode=0o600)
        session: PromptSession[str] = PromptSession(
            "hmapdev> ",
            history=_History(history),
            completer=DynamicCompleter(self._completer),
            complete_while_typing=False,
        )

        async def read() -> str | None:
            try:
                with patch_stdout(raw=True):
                    return await session.prompt_async(
                        handle_sigint=False, set_exception_handler=False
                    )
            except (EOFError, KeyboardInterrupt):
                return None

        output.note("Watching for changes. Type help for the commands.")
        while (line := await self._keyboard.when_free(read)) is not None:
            yield line

    async def _piped(self) -> AsyncIterator[str]:
        """Commands from a pipe or a file. With none at all, keep watching until a signal comes."""
        is_empty = True
        while (line := await self._keyboard.when_free(self._keyboard.piped_line)) is not None:
            is_empty = False
            yield line
        if is_empty:
            await asyncio.Event().wait()
