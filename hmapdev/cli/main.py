"""The `hmapdev` entry point."""

import atexit
import gc
import io
import signal
import sys
from importlib import import_module
from typing import Annotated

import typer

from hmapdev.base.errors import HmapError, explained
from hmapdev.base.locations import cache_dir
from hmapdev.cli import output, version
from hmapdev.cli.encoding import restart_in_utf8_mode

# Each is a module of this package, whose `command` is a function or a Typer group.
PANELS = {
    "Write": ("init", "check", "call", "say", "dev"),
    "Depend": ("add", "remove", "update", "sync"),
    "Package": ("build", "pack", "inspect", "clean", "keygen", "sign", "verify"),
    "Deploy": ("run", "mcp", "install", "plugins", "usage", "backup", "restore"),
    "Share": ("publish", "index", "search"),
    "Toolchain": ("sdk", "version"),
}
# Related commands share a module instead, where each is the function of its name.
_SHARED_MODULES = {
    **dict.fromkeys(PANELS["Depend"], "depending"),
    **dict.fromkeys(("keygen", "sign", "verify"), "signing"),
    **dict.fromkeys(("backup", "restore"), "backup"),
}
ALIASES = {"debug": "dev"}

_VERSION_OPTIONS = ("--version", "-v")
_LONG_RUNNING = {"run", "dev", "debug", "mcp"}


def _show_version(asked: bool) -> None:
    if asked:
        version.command()
        raise typer.Exit


def _root(
    _: Annotated[
        bool,
        typer.Option(
            *_VERSION_OPTIONS, callback=_show_version, is_eager=True, help="Show the version."
        ),
    ] = False,
) -> None:
    """Build, test and run plugins for HomeAgent, XiaoQing, MaiBot and NoneBot."""


def make_app(wanted: str = "") -> typer.Typer:
    """Load just the `wanted` command if there is one, since imports are most of a short run."""
    app = typer.Typer(
        callback=_root,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["--help", "-h"]},
    )
    panels = {name: panel for panel, names in PANELS.items() for name in names}
    names = [*panels, *ALIASES]
    wanted = "version" if wanted in _VERSION_OPTIONS else wanted
    for name in [wanted] if wanted in names else names:
        meant = ALIASES.get(name, name)
        module = import_module(f"hmapdev.cli.{_SHARED_MODULES.get(meant, meant)}")
        command = getattr(module, meant if meant in _SHARED_MODULES else "command")
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name, rich_help_panel=panels[meant])
        else:
            app.command(name, rich_help_panel=panels[meant], hidden=name in ALIASES)(command)
    return app


def main() -> None:
    restart_in_utf8_mode()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    if _LONG_RUNNING.isdisjoint(sys.argv[1:2]):
        # The rest soon exit, and make no cycles worth collecting, which takes a tenth of a build.
        gc.disable()
        atexit.register(gc.freeze)
        # Unwind as after Ctrl-C, so that drafts and temporary folders are removed.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
    else:
        from hmapdev.base import libc

        libc.give_back_large_blocks()
    try:
        make_app(*sys.argv[1:2])(prog_name="hmapdev")
    except HmapError as error:
        output.error(error.message, error.hint)
        sys.exit(error.exit_code)
    except OSError as error:
        failure = explained(error)
        is_cache = failure.file.startswith(str(cache_dir()))
        output.error(
            failure.message, "HMAPDEV_CACHE_DIR moves the cache." if is_cache else failure.hint
        )
        sys.exit(1)
