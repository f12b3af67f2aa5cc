"""Log a cause once, however often a sender or a QQ client repeats it."""

import logging
from functools import lru_cache

_REMEMBERED = 1000


@lru_cache(maxsize=_REMEMBERED)
def log_once(text: str, level: int = logging.WARNING) -> None:
    logging.getLogger("onebot").log(level, text)
