import json
import subprocess

import pytest

from hmapdev.project.stdlib import TABLE
from hmapdev.project.syntax import parse
from tests.pythons import python_3

ASK = """
import json, pkgutil, sys, warnings
warnings.simplefilter("ignore")
def exists(name):
    try:
        pkgutil.resolve_name(name)
    except (ImportError, AttributeError):
        return False
    return True
print(json.dumps([exists(name) for name in sys.argv[1:]]))
"""


def spans(code):
    return {use.name: (use.first, use.last) for use in parse(code.encode(), b"").uses}


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("from datetime import UTC", {"datetime.UTC": (11, 20)}),
        ("import imghdr", {"imghdr": (10, 12)}),
        ("import itertools as it\ndef f(): it.batched([], 1)", {"itertools.batched": (12, 20)}),
        ("from pathlib import Path\nPath('.').walk()", {"pathlib.Path.walk": (12, 20)}),
        ("import os.path\nos.path.isjunction('.')", {"os.path.isjunction": (12, 20)}),
        ("import asyncio\ntry: asyncio.timeout(1)\nexcept Exception: pass",
         {"asyncio.timeout": (11, 20)}),
        ("raise ExceptionGroup('', [])", {"ExceptionGroup": (11, 20)}),
    ],
)  # fmt: skip
def test_a_use_limits_the_versions(code, expected):
    assert spans(code) == expected


@pytest.mark.parametrize(
    "code",
    [
        "try: import tomllib\nexcept ImportError: import tomli as tomllib\ntomllib.loads('')",
        "import datetime, sys\nif sys.version_info >= (3, 11): datetime.UTC",
        "import datetime\ntry: datetime.UTC\nexcept AttributeError: pass",
        "import datetime\ntry: datetime.UTC\nexcept* AttributeError: pass",
        "import asyncio\nif hasattr(asyncio, 'timeout'): asyncio.timeout(1)",
        "import typing\nif typing.TYPE_CHECKING: from typing import Self",
        "from exceptiongroup import ExceptionGroup\nExceptionGroup",
        "def f(sentinel): return sentinel",
        "from .datetime import UTC",
    ],
)
def test_a_guarded_use_or_another_thing_of_that_name_does_not(code):
    assert spans(code) == {}


@pytest.mark.parametrize("minor", [10, 13])
def test_the_table_agrees_with_a_real_python(minor):
    modules = ("datetime", "itertools", "enum", "hashlib", "imghdr", "tomllib", "contextlib")
    rows = [line.split() for line in TABLE.read_text().splitlines()[1:]]
    claims = {n: int(a) <= minor <= int(b) for n, a, b in rows if n.partition(".")[0] in modules}
    claims = {name: claim for name, claim in claims.items() if name.count(".") < 2}
    answer = subprocess.check_output([python_3(minor), "-I", "-S", "-c", ASK, *claims])
    assert len(claims) > 20
    assert dict(zip(claims, json.loads(answer), strict=True)) == claims
