"""What the commands that run plugins share: their options, and how the journal is printed."""

import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from contextlib import asynccontextmanager, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, TypeVar

import typer

from hmapdev.base.documents import CHINESE_PUNCTUATION
from hmapdev.base.errors import HmapError, UsageError
from hmapdev.cli import output
from hmapdev.cli.attaching import is_name

if TYPE_CHECKING:
    from hmapdev.cli.keyboard import Keyboard
    from hmapdev.runtime.home.folder import Home
    from hmapdev.runtime.logs.journal import JournalEntry
    from hmapdev.workbench.bench import Workbench

Result = TypeVar("Result")

PluginArgument = Annotated[
    str, typer.Argument(help="A project folder, a bundle, or the name of an installed plugin.")
]
HomeOption = Annotated[
    Path | None,
    typer.Option(help="A runtime's home, for its settings, keys and data.", file_okay=False),
]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A setting for this run only."),
]
WithOption = Annotated[
    list[str] | None, typer.Option("--with", metavar="PLUGIN", help="Start this plugin too.")
]
AllowOption = Annotated[
    list[Path] | None,
    typer.Option(metavar="PATH", help="Let the plugins read and write this.", exists=True),
]
NoSandboxOption = Annotated[
    bool, typer.Option("--no-sandbox", help="Let the plugins do all that you can.")
]
DebugOption = Annotated[
    int | None,
    typer.Option(metavar="PORT", min=1, max=65535, help="Wait here for VS Code's debugger."),
]
OneBotOption = Annotated[
    str | None, typer.Option(metavar="HOST:PORT", help="Take OneBot events here.")
]


class StartOptions(NamedTuple):
    """Those of `call` and `say` that only make sense for a plugin that we start ourselves."""

    settings: list[str] | None
    others: list[str] | None
    allow: list[Path] | None
    no_sandbox: bool
    debug: int | None

    @property
    def given(self) -> list[str]:
        names = ("--set", "--with", "--allow", "--no-sandbox", "--debug")
        return [name for name, value in zip(names, self, strict=True) if value]

    def run(
        self,
        work: Callable[["Workbench"], Awaitable[Result]],
        home: Path | None,
        hidden: Collection[str],
    ) -> Result:
        from asyncio import CancelledError

        from uvloop import run

        from homeagent.wire import HOLD_TIMERS_VARIABLE

        async def on_a_workbench() -> Result:
            async with (
                workbench(home, hidden, allow=self.allow, no_sandbox=self.no_sandbox) as bench,
                debugging(bench, self.debug),
            ):
                bench.runtime.supervisor.ends_soon = True
                if home:
                    bench.runtime.launcher.sandbox.common_variables[HOLD_TIMERS_VARIABLE] = "1"
                try:
                    return await work(bench)
                except CancelledError:
                    # After Ctrl-C, nobody wants the answer.
                    bench.runtime.supervisor.last_drain_seconds = 0
                    raise

        return run(on_a_workbench())


def parse_setting(assignment: str) -> tuple[str, Any]:
    from hmapdev.runtime.settings.store import Typed

    key, equals, text = assignment.partition("=")
    if not (key and equals):
        raise UsageError("a setting is written KEY=VALUE")
    return key, Typed(text)


def parse_arguments(text: str) -> dict[str, Any]:
    from hmapdev.runtime import codec

    try:
        arguments = codec.loads(text)
    except (ValueError, RecursionError) as error:
        problem = str(error)
    else:
        if isinstance(arguments, dict):
            return arguments
        problem = "it is not an object"
    hint = """For example: '{"name": "world"}'"""
    if any(mark in text for mark in CHINESE_PUNCTUATION):
        hint = f"JSON needs ASCII punctuation. {hint}"
    raise UsageError(f"cannot read the arguments: {problem}", hint=hint)


@asynccontextmanager
async def workbench(
    home: Path | None,
    hidden: Collection[str],
    *,
    serving: bool = False,
    allow: Sequence[Path] | None = None,
    no_sandbox: bool = False,
) -> AsyncIterator["Workbench"]:
    """A runtime whose journal goes to stderr, apart from the `hidden` kinds of entry."""
    from hmapdev.cli.journal import entry_text, stderr_spool
    from hmapdev.runtime.core import open_runtime
    from hmapdev.workbench.bench import Workbench

    with closing(stderr_spool()) as stderr:
        async with open_runtime(home) as runtime:
            bench = Workbench(runtime)
            runtime.launcher.sandbox.allowed += allow or ()
            runtime.launcher.sandbox.is_off = no_sandbox

            def show(entry: "JournalEntry") -> None:
                if entry.kind not in hidden:
                    entry = entry._replace(text=bench.in_authors_terms(entry.text))
                    stderr.put(entry_text(entry, named=serving), len(entry.text))

            for entry in runtime.recovered:
                show(entry)
            runtime.journal.watchers.append(show)
            yield bench


@asynccontextmanager
async def debugging(bench: "Workbench", editor_port: int | None) -> AsyncIterator["Keyboard"]:
    """Let the plugins that are loaded from now on stop at a `breakpoint()`."""
    from hmapdev.cli.keyboard import Keyboard
    from hmapdev.workbench.debugger import Debugger

    keyboard = Keyboard(bench.in_authors_terms)
    bench.debugger = Debugger(bench.runtime.launcher, keyboard.seized, editor_port)
    async with bench.debugger.listening():
        yield keyboard


async def start(bench: "Workbench", plugins: list[Path], settings: dict[str, Any]) -> list[str]:
    """For a command that cannot wait for a plugin that does not work yet. Gives their names."""
    folder, first = bench.runtime.home.plugins, plugins[0]
    installed = [plugin for plugin in plugins if is_name(plugin) and (folder / plugin).is_dir()]
    if first in installed and bench.debugger and bench.debugger.editor_port:
        raise UsageError("--debug takes a project or a bundle, not an installed plugin")
    others = [plugin for plugin in plugins if plugin not in installed]
    names = await bench.load(others, {} if first in installed else settings)
    for plugin in installed:
        await bench.start_installed(plugin.name, settings if plugin == first else {})
        names.append(plugin.name)
    for name in names:
        if not (state := bench.runtime.supervisor.state(name)).works:
            raise HmapError(state.reason, hint="Give settings as --set KEY=VALUE.")
    return names


def print_link(url: str, link: Callable[[str], str], home: "Home") -> None:
    """The link logs in, so it goes neither through the journal nor to what may keep our output."""
    if sys.stderr.isatty():
        output.note(f"web console on {link(url)}")
    else:
        output.note(f"web console on {url}/ (its login is manage_token in {home.secrets_file})")


async def until_signalled() -> None:
    import asyncio
    import signal

    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    await stop.wait()
