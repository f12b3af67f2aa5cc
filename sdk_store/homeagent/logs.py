"""Send `logging`'s records to stderr, with the level first, which is how the runtime reads it."""

import logging
import sys


class _LevelOnEachLine(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        lines = super().format(record).splitlines() or [""]
        return "\n".join(f"{record.levelname} {line}" for line in lines)


def set_up_logging() -> None:
    """The author's code may then set any logger's level as usual."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_LevelOnEachLine())
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    # At INFO it logs each URL, with any key that is in it.
    logging.getLogger("httpx").setLevel(logging.WARNING)
