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


def command(
    name: Annotated[str | None, typer.Argument(help="Only this plugin's lines.")] = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Wait for more.")] = False,
    count: Annotated[
        int, typer.Option("--lines", "-n", min=0, help="How many earlier lines to show.")
    ] = files.DEFAULT_LINES,
    to: ToOption = None,
    home: HomeOption = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print an object on each line.")] = False,
) -> None:
    """Show the log of a running or stopped home."""
    if to:
        lines = _from_runtime(to, home, name, count, follow)
    else:
        lines = _from_files(home or default_home(), name, count, follow)
    # Ctrl-C is how following ends.
    with suppress(KeyboardInterrupt):
        for line in lines:
            output.result(line.encode().decode().rstrip() if as_json else _shown(line))


def _shown(line: LogLine) -> str:
    when = datetime.fromtimestamp(line.time).isoformat(" ", "milliseconds")
    source = f"[{line.plugin}] " if line.plugin else ""
    text = line.text.removeprefix(f"{line.level.upper()} ").rstrip("\n").replace("\n", "\n    ")
    return f"{when} {line.level.upper():<7} {source}{text}"


def _from_files(path: Path, name: str | None, count: int, follow: bool) -> Iterator[LogLine]:
    from hmapdev.runtime.home.folder import Home

    require_home(path)
    home = Home(path)
    if name and not files.is_known(name, home.logs, home.plugins):
        installed = ", ".join(sorted(path.name for path in home.plugins.iterdir()))
        raise HmapError(f"there is no plugin {name!r}", hint=f"Installed: {installed or 'none'}")
    with closing(files.LogReader(home.logs, name)) as reader:
        yield from reader.last(count)
        while follow:
            time.sleep(files.POLL_SECONDS)
            yield from reader.new()


def _from_runtime(
    url: str, home: Path | None, name: str | None, count: int, follow: bool
) -> Iterator[LogLine]:
    client = connect(url, home)
    client.require_runtime("logs route", hint="Plugins write to the kernel's own stderr.")
    with client.open("GET", "/logs", plugin=name, lines=count, follow=follow) as response:
        if response.status != 200:
            problem = f"HTTP {response.status}"
            with suppress(ValueError, KeyError, TypeError):
                problem = json.load(response)["error"]
            raise HmapError(f"{client.url}: {problem}")
        try:
            for line in response:
                yield from files.decode_lines([line])
        except (OSError, HTTPException) as error:
            raise HmapError(f"{client.url} broke off its answer: {error}") from None
    if follow:
        output.note(f"{client.url} has stopped")
