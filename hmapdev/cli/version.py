from hmapdev import __version__
from hmapdev.cli import output


def command() -> None:
    """Show hmapdev's version."""
    output.result(f"hmapdev {__version__}")
