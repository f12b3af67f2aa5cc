from typing import TYPE_CHECKING, Annotated, Any

import typer

from hmapdev.cli import output, trial

if TYPE_CHECKING:
    from hmapdev.runtime.journal import JournalEntry


def command(
    plugin: trial.PluginArgument,
    texts: Annotated[list[str], typer.Argument(metavar="TEXT...", help="One for each message.")],
    group: Annotated[int | None, typer.Option(min=1, help="Speak in this group.")] = None,
    user: Annotated[int, typer.Option(min=1, help="Speak as this user.")] = 10001,
    admin: Annotated[bool, typer.Option("--admin", help="Make the user a bot admin.")] = False,
    home: trial.HomeOption = None,
    settings: trial.SetOption = None,
    others: trial.WithOption = None,
    allow: trial.AllowOption = None,
    no_sandbox: trial.NoSandboxOption = False,
    as_json: output.JsonOption = False,
) -> None:
    """Send chat messages to a plugin, in order, and print the replies."""
    from hmapdev.bot.local import shown
    from hmapdev.runtime.core import run

    overrides = dict(map(trial.parse_setting, settings or ()))
    actions: list[dict[str, Any]] = []
    errors: list[JournalEntry] = []

    def show(action: dict[str, Any]) -> None:
        actions.append(action)
        if not as_json:
            output.result(shown(action))

    def watch(entry: "JournalEntry") -> None:
        if entry.kind == "send":
            show(entry.data)
        elif entry.kind == "error":
            errors.append(entry)

    async def say() -> None:
        async with trial.workbench(
            home, hidden=("status", "stage", "send"), allow=allow, no_sandbox=no_sandbox
        ) as bench:
            bench.runtime.journal.watchers.append(watch)
            bench.chat.take_sends()
            bench.bot.admins.appoint(user, admin)
            await trial.start(bench, [plugin, *(others or ())], overrides)
            for text in texts:
                before = len(actions)
                for action in await bench.chat.say(text, user=user, group=group):
                    show(action)
                if len(actions) == before:
                    output.note(f"no reply to: {text}")

    run(say())
    if as_json:
        output.result_json({"actions": actions})
    if errors:
        raise typer.Exit(1)
