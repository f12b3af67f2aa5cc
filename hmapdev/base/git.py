"""Run git where nobody can answer a prompt."""

import os
import re
import subprocess
from collections.abc import Mapping

from hmapdev.base.downloads import TIMEOUT
from hmapdev.base.errors import HmapError
from hmapdev.base.network import redact

_LONGEST = 600
_WHEN_STALLED = {"GIT_HTTP_LOW_SPEED_LIMIT": "1", "GIT_HTTP_LOW_SPEED_TIME": str(TIMEOUT)}


def git(*arguments: str, variables: Mapping[str, str] = os.environ) -> str:
    try:
        done = subprocess.run(
            ["git", *arguments],
            env={**_WHEN_STALLED, **variables, "GIT_TERMINAL_PROMPT": "0"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_LONGEST,
        )
    except FileNotFoundError:
        raise HmapError("git is not installed") from None
    except subprocess.TimeoutExpired:
        raise HmapError(f"git did not finish in {_LONGEST} seconds") from None
    if done.returncode:
        causes = re.findall(r"^fatal: (.*)", done.stderr, re.MULTILINE) or [done.stderr.strip()]
        raise HmapError(redact(f"git: {causes[0]}"))
    return done.stdout
