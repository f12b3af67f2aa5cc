#!/bin/sh
# Install hmapdev and its test tools into .venv, then run the tests. Arguments go to pytest.
set -eu
cd "$(dirname "$0")/.."
[ -x .venv/bin/pip ] || python3 -m venv .venv
.venv/bin/pip install --quiet --editable '.[dev]'
.venv/bin/pip install --quiet zipfile-deflate64 ||
    echo "zipfile-deflate64 needs a C compiler; its test will be skipped." >&2
exec .venv/bin/pytest --numprocesses auto --dist worksteal -ra "$@"
