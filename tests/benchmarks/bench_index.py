"""An index of 5,000 plugins, with 10 versions of each."""

import hashlib
import itertools
import random

import msgspec

from hmapdev.index.listing import FORMAT, LISTING, Listed, Listing, Release
from tests.benchmarks.measure import alone, medians, run, timed
from tests.plugins import bundle
from tests.support import HMAPDEV

WORDS = ["天气", "签到", "抽卡", "翻译", "日报", "点歌", "weather", "dice", "feed", "music", "wiki"]
ROUNDS = 7


def listed(name, chance):
    releases = []
    for minor in reversed(range(10)):
        digest = hashlib.sha256(f"{name}{minor}".encode()).hexdigest()
        file = f"bundles/{name}/1.{minor}.0/{name}_{digest[:12]}.hmap"
        size = chance.randrange(10**7)
        releases.append(Release(f"1.{minor}.0", file, size, digest, digest[:32], python=("3.10+",)))
    return Listed(releases, chance.choice(WORDS), name, " ".join(chance.choices(WORDS, k=12)))


def rows(scratch):
    chance, site = random.Random(1), scratch / "site"
    plugins = {f"plugin{n}": listed(f"plugin{n}", chance) for n in range(5000)}
    site.mkdir()
    (site / LISTING).write_bytes(msgspec.json.encode(Listing(FORMAT, plugins)))
    new = itertools.cycle([bundle(scratch, f"new{n}", "") for n in range(ROUNDS + 1)])
    search, publish = medians(
        timed(lambda: run(HMAPDEV, "search", "天气", "--index", site)),
        timed(lambda: run(HMAPDEV, "publish", next(new), "--to", site)),
        rounds=ROUNDS,
    )
    yield alone("`search`, 50,000 releases", search)
    yield alone("`publish`, 50,000 releases", publish)
