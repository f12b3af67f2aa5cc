"""`plugins logs`."""

import json
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import datetime
from http.client import HTTPException
from pathlib import Path
from typing import Annotated

import typer

from hmapdev.base.errors import HmapError
from hmapdev.base.locations import default_home
from hmapdev.cli import output
from hmapdev.cli.remote import HomeOption, ToOption, connect, require_home
from hmapdev.runtime.logs import files
from hmapdev.runtime.logs.files import LogLine
from hmapdev.runtime.logs.journal import Level
from hmapdev.runtime.logs.search import DEFAULT_ENTRIES, POLL_SECONDS, LogReader, Search


def command(
    name: Annotated[str | None, typer.Argument(help="Only this plugin's entries.")] = None,
    text: Annotated[str, typer.Option("--search", "-s", help="Only those with this text.")] = "",
    level: Annotated[Level, typer.Option(help="Only those of this level or above.")] = "debug",
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Wait for more.")] = False,
    count: Annotated[
        int, typer.Option("--lines", "-n", min=0, help="How many earlier entries to show.")
    ] = DEFAULT_ENTRIES,
    to: ToOption = None,
    home: HomeOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print an object on each line.")] = False,
) -> None:
    """Show or search the log of a running or stopped home."""
    search = Search(name, text, level)
    if to:
        lines = _from_runtime(to, home, search, count, follow)
    else:
        lines = _from_files(home or default_home(), search, count, follow)
    # Ctrl-C is how following ends.
    with suppress(KeyboardInterrupt):
        for line in lines:
            output.result(line.encode().decode().rstrip() if as_json else _shown(line))


def _shown(line: LogLine) -> str:
    when = datetime.fromtimestamp(line.time).isoformat(" ", "milliseconds")
    source = f"[{line.plugin}] " if line.plugin else ""
    text = line.text.replace("\n", "\n    ")
    return f"{when} {line.level.upper():<7} {source}{text}"


def _from_files(path: Path, search: Search, count: int, follow: bool) -> Iterator[LogLine]:
    from hmapdev.runtime.home.folder import Home

    require_home(path)
    home, name = Home(path), search.plugin
    if name and not files.is_known(name, home.logs, home.plugins):
        installed = ", ".join(sorted(path.name for path in home.plugins.iterdir()))
        raise HmapError(f"there is no plugin {name!r}", hint=f"Installed: {installed or 'none'}")
    with closing(LogReader(home.logs, search)) as reader:
        yield from reader.last(count)
        while follow:
            time.sleep(POLL_SECONDS)
            yield from reader.new()


def _from_runtime(
    url: str, home: Path | None, search: Search, count: int, follow: bool
) -> Iterator[LogLine]:
    client = connect(url, home)
    client.require_runtime("logs route", hint="Plugins write to the kernel's own stderr.")
    query = {"plugin": search.plugin, "text": search.text, "level": search.level}
    with client.open("GET", "/logs", lines=count, follow=follow, **query) as response:
        if response.status != 200:
            problem = f"HTTP {response.status}"
            with suppress(ValueError, KeyError, TypeError):
                problem = json.load(response)["error"]
            raise HmapError(f"{client.url}: {problem}")
        try:
            for line in response:
                # A runtime of 0.2.0 does not search.
                yield from filter(search.matches, files.decode_lines([line]))
        except (OSError, HTTPException) as error:
            raise HmapError(f"{client.url} broke off its answer: {error}") from None
    if follow:
        output.note(f"{client.url} has stopped")
