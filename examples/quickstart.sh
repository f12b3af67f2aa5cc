#!/bin/sh
# Install hmapdev into .venv, then make, build and call a plugin in a new temporary folder.
set -eu
cd "$(dirname "$0")/.."
[ -x .venv/bin/pip ] || python3 -m venv .venv
.venv/bin/pip install --quiet --editable .
PATH="$PWD/.venv/bin:$PATH"
cd "$(mktemp -d)"
echo "Working in $PWD"

set -x
hmapdev init qqbot && cd qqbot
hmapdev build --target all
hmapdev call dist/qqbot_linux_amd64.hmap qqbot_hello '{"name": "小青"}'
