from typing import Annotated

import typer

from hmapdev.base.errors import HmapError
from hmapdev.cli import output
from hmapdev.cli.index import HomeOption, subscriptions, ways_to_add


def command(
    words: Annotated[
        list[str] | None, typer.Argument(metavar="[WORD]...", help="All must match.")
    ] = None,
    index: Annotated[
        str | None, typer.Option(metavar="URL|DIR", help="Look here, not in the home's indexes.")
    ] = None,
    home: HomeOption = None,
    as_json: output.JsonOption = False,
) -> None:
    """Find plugins by name or description, in Chinese or English."""
    from hmapdev.index.fetching import index_address
    from hmapdev.index.searching import search

    addresses = [index_address(index)] if index else subscriptions(home).addresses()
    if not addresses:
        raise HmapError("this home has no index to search", hint=ways_to_add())
    found, failures = search(addresses, words or ())
    if as_json:
        output.result_json(found)
    elif found:
        rows = [
            (
                each["name"],
                each["version"] + (" (deprecated)" if each["deprecated"] else ""),
                each["name_zh"] or each["name_en"],
                each["description"],
            )
            for each in found
        ]
        output.table(("Name", "Version", "Title", "Description"), rows)
    elif not failures:
        output.note("No plugin matches.")
        if not index and (ways := ways_to_add(addresses)):
            output.note(ways)
    for failure in failures:
        output.error(failure.message, failure.hint)
    if failures:
        raise typer.Exit(1)
