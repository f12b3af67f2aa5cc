"""Print the speed table: `python -m tests.benchmarks [NAME]...`.

NAME picks `bench_NAME.py`, whose `rows(scratch)` yields `measure.Row`s.
"""

import os
import sys
import tempfile
from importlib import import_module
from pathlib import Path

# An installed hmapdev has its bytecode, and so has every rival.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

names = sys.argv[1:] or sorted(
    path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")
)
print("| Work | hmapdev | Baseline | Ratio |\n|---|---|---|---|")
for name in names:
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["HMAPDEV_CACHE_DIR"] = f"{scratch}/cache"
        os.environ["HOMEAGENT_SDK_DIR"] = f"{scratch}/sdk"
        for row in import_module(f"tests.benchmarks.bench_{name}").rows(Path(scratch)):
            print("|", " | ".join(row), "|", flush=True)
