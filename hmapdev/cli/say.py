from typing import TYPE_CHECKING, Annotated, Any

import typer

from hmapdev.cli import attaching, launching, output

if TYPE_CHECKING:
    from hmapdev.runtime.logs.journal import JournalEntry
    from hmapdev.workbench.bench import Workbench


def command(
    plugin: launching.PluginArgument,
    texts: Annotated[list[str], typer.Argument(metavar="TEXT...", help="One for each message.")],
    group: Annotated[int | None, typer.Option(min=1, help="Speak in this group.")] = None,
    user: Annotated[int, typer.Option(min=1, help="Speak as this user.")] = 10001,
    admin: Annotated[bool, typer.Option("--admin", help="Make the user a bot admin.")] = False,
    home: launching.HomeOption = None,
    to: attaching.ToOption = None,
    settings: launching.SetOption = None,
    others: launching.WithOption = None,
    allow: launching.AllowOption = None,
    no_sandbox: launching.NoSandboxOption = False,
    debug: launching.DebugOption = None,
    as_json: output.JsonOption = False,
) -> None:
    """Send chat messages to a plugin, in order, and print the replies."""
    overrides = dict(map(launching.parse_setting, settings or ()))
    home = attaching.home_of(plugin, home)
    start = launching.StartOptions(settings, others, allow, no_sandbox, debug)
    replies = _Replies(quiet=as_json)

    async def say(bench: "Workbench") -> None:
        from hmapdev.bot.links.simulated.chat import Utterance

        bench.runtime.journal.watchers.append(replies.watch)
        bench.bot.transcript.takes_all = True
        bench.bot.admins.appoint(user, admin)
        await launching.start(bench, [plugin, *(others or ())], overrides)
        for text in texts:
            answer = await bench.bot.chat.say(Utterance(text, user, group, admin=admin))
            replies.show(answer.actions, to=text)

    if client := attaching.running_runtime(plugin, to, home, start.given):
        for text in texts:
            said = {"message": text, "user": user, "group": group, "admin": admin}
            replies.show_simulated(client.request("POST", "/chat/messages", said), to=text)
    else:
        start.run(say, home, hidden=("status", "stage", "send"))
    if as_json:
        output.result_json({"actions": replies.actions})
    if replies.has_failed:
        raise typer.Exit(1)


class _Replies:
    def __init__(self, *, quiet: bool) -> None:
        self.actions: list[dict[str, Any]] = []
        self.has_failed = False
        self._quiet = quiet
        self._count_at_last_answer = 0

    def watch(self, entry: "JournalEntry") -> None:
        if entry.kind == "send":
            self._add(entry.data)
        elif entry.kind == "error":
            self.has_failed = True

    def show(self, actions: list[dict[str, Any]], *, to: str) -> None:
        for action in actions:
            self._add(action)
        if len(self.actions) == self._count_at_last_answer:
            output.note(f"no reply to: {to}")
        self._count_at_last_answer = len(self.actions)

    def show_simulated(self, answer: dict[str, Any], *, to: str) -> None:
        for step in answer["steps"]:
            if step["kind"] == "failure":
                output.error(step["error"])
                self.has_failed = True
        self.show(answer["actions"], to=to)

    def _add(self, action: dict[str, Any]) -> None:
        from hmapdev.bot.links.simulated.transcript import shown

        self.actions.append(action)
        if not self._quiet:
            output.result(shown(action))
