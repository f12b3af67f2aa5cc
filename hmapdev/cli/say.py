from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from hmapdev.cli import attaching, launching, output

if TYPE_CHECKING:
    from hmapdev.bot.config import BotSettings
    from hmapdev.runtime.logs.journal import JournalEntry
    from hmapdev.workbench.bench import Workbench


def command(
    plugin: launching.PluginArgument,
    texts: Annotated[list[str], typer.Argument(metavar="TEXT...", help="One for each message.")],
    group: Annotated[int | None, typer.Option(min=1, help="Speak in this group.")] = None,
    user: Annotated[int, typer.Option(min=1, help="Speak as this user.")] = 10001,
    admin: Annotated[bool, typer.Option("--admin", help="Make the user a bot admin.")] = False,
    nickname: Annotated[str, typer.Option(help="The user's name.")] = "",
    at: Annotated[
        list[int] | None,
        typer.Option(min=1, metavar="ID", help="Mention a user. 10000 is the bot."),
    ] = None,
    quote: Annotated[
        str, typer.Option(metavar="TEXT", help="Quote the latest message that has this text.")
    ] = "",
    picture: Annotated[
        list[Path] | None, typer.Option(exists=True, dir_okay=False, help="Attach a picture.")
    ] = None,
    home: launching.HomeOption = None,
    to: attaching.ToOption = None,
    settings: launching.SetOption = None,
    others: launching.WithOption = None,
    allow: launching.AllowOption = None,
    no_sandbox: launching.NoSandboxOption = False,
    debug: launching.DebugOption = None,
    as_json: output.JsonOption = False,
) -> None:
    """Send chat messages to a plugin, in order, and print the replies.

    --at, --quote and --picture go with the last message.
    """
    from hmapdev.bot.links.simulated.chat import Utterance, with_pictures

    speaker: dict[str, Any] = {"user": user, "group": group, "nickname": nickname, "admin": admin}
    last = with_pictures(texts[-1], picture or ())
    utterances = [Utterance(text, **speaker) for text in texts[:-1]]
    utterances.append(Utterance(last, at=at or [], quote=quote, **speaker))
    overrides = dict(map(launching.parse_setting, settings or ()))
    first = attaching.meant_by(plugin, home)
    first = first if to else attaching.set_or_plugin(first, home)
    home = attaching.home_of(first, home)
    start = launching.StartOptions(settings, others, allow, no_sandbox, debug)
    replies = _Replies(quiet=as_json)

    async def say(bench: "Workbench") -> None:
        bench.runtime.journal.watchers.append(replies.watch)
        replies.printer.transcript = transcript = bench.bot.transcript
        transcript.takes_all = True
        # What plugins store here outlives the command, and must not be taken for a real user's.
        transcript.is_served = _serves_real_users(bench.bot.settings)
        bench.bot.admins.appoint(transcript.first_id + user, admin)
        rest = [attaching.meant_by(other, home) for other in others or ()]
        await launching.start(bench, [first, *rest], overrides)
        for text, said in zip(texts, utterances, strict=True):
            replies.show((await bench.bot.chat.say(said)).actions, to=text)

    if client := attaching.running_runtime(first, to, home, start.given):
        from msgspec import to_builtins

        for text, said in zip(texts, utterances, strict=True):
            answer = client.request("POST", "/chat/messages", to_builtins(said))
            replies.show_simulated(answer, to=text)
    else:
        start.run(say, home, hidden=("status", "stage", "send"))
    if as_json:
        output.result_json({"actions": replies.actions})
    if replies.has_failed:
        raise typer.Exit(1)


def _serves_real_users(settings: "BotSettings") -> bool:
    from hmapdev.bot.rules.grants import GATEWAY

    config = settings.config
    addresses = config.inbound_http_base, config.onebot_ws_uri, config.onebot_http_base
    has_gateway = any(GATEWAY in grants for grants in config.grants.values())
    # `run --onebot` leaves only the token behind.
    return any(addresses) or has_gateway or bool(settings.secrets.inbound_token)


class _Replies:
    def __init__(self, *, quiet: bool) -> None:
        from hmapdev.cli.replies import ReplyPrinter

        self.actions: list[dict[str, Any]] = []
        self.has_failed = False
        self.printer = ReplyPrinter()
        self._quiet = quiet
        self._has_reply = False

    def watch(self, entry: "JournalEntry") -> None:
        if entry.kind == "send":
            self._add(entry.data)
        elif entry.kind == "error":
            self.has_failed = True

    def show(self, actions: list[dict[str, Any]], *, to: str) -> None:
        for action in actions:
            self._add(action)
        if not self._has_reply:
            output.note(f"no reply to: {to}")
        self._has_reply = False

    def show_simulated(self, answer: dict[str, Any], *, to: str) -> None:
        for step in answer["steps"]:
            if step["kind"] == "failure":
                output.error(step["error"])
                self.has_failed = True
        self.show(answer["actions"], to=to)

    def _add(self, action: dict[str, Any]) -> None:
        from hmapdev.bot.messages.outgoing import is_query

        self.actions.append(action)
        self._has_reply |= not is_query(action["action"])
        if not self._quiet:
            self.printer.print(action)
