"""Work out whether `call` or `say` means a plugin in a running home, or one that it must start."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hmapdev.base.errors import UsageError
from hmapdev.base.locations import ADDRESS_FILE, default_home
from hmapdev.cli import output

if TYPE_CHECKING:
    from hmapdev.runtime.manage.client import Client

ToOption = Annotated[
    str | None, typer.Option("--to", metavar="URL", help="Use the runtime that is running there.")
]


def is_name(plugin: Path) -> bool:
    return len(plugin.parts) == 1 and not plugin.is_absolute()


def meant_by(text: str, home: Path | None) -> Path:
    """A plugin of the home comes before a folder of its name, which would be installed over it."""
    plugin = Path(text)
    if not (is_name(plugin) and plugin.exists()):
        return plugin
    if home and text in (each.name for each in home.glob("plugins/*")):
        output.warning(
            f"using the {text} that is installed in {home}; for the folder, write ./{text}"
        )
        return plugin
    return plugin.absolute()


def set_or_plugin(plugin: Path, home: Path | None) -> Path:
    """A member's name stands for its set."""
    if not (is_name(plugin) and (folder := (home or default_home()) / "plugins").is_dir()):
        return plugin
    from hmapdev.runtime.home.folder import Home
    from hmapdev.runtime.home.versions import Versions

    names = [path.name for path in folder.iterdir()]
    return Path(Versions(Home(folder.parent)).set_with(plugin.name, names) or plugin)


def home_of(plugin: Path, given: Path | None) -> Path | None:
    """A name means a plugin in the default home, unless another home is given."""
    if not given and is_name(plugin) and (default_home() / "plugins" / plugin).is_dir():
        return default_home()
    return given


def running_runtime(
    plugin: Path, to: str | None, home: Path | None, start_options: Sequence[str]
) -> "Client | None":
    """`start_options` are the options given that a running runtime cannot honour."""
    if not (to or (home and (home / ADDRESS_FILE).exists())):
        return None
    from hmapdev.cli import remote
    from hmapdev.runtime.home.turns import is_running
    from hmapdev.runtime.manage.client import plugin_path

    if home and not (to or is_running(home)):
        return None
    client = remote.connect(to, home)
    if start_options:
        raise UsageError(
            f"{start_options[0]} does not apply to the runtime that is running at {client.url}",
            hint="Use `hmapdev plugins config` and `hmapdev install`, or stop it first.",
        )
    client.require_runtime("way to call a tool or send a message by hand")
    if is_name(plugin):
        status = client.request("GET", f"{plugin_path(plugin.name)}/status")
        if status["reason"]:
            output.warning(status["reason"], status["hint"])
    else:
        output.note(f"Using what runs at {client.url}, which may be older than {plugin}.")
    return client
