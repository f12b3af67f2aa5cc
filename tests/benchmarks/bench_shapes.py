"""Projects of odd shapes, and a home that has stored a great deal."""

import json
import os
import random
import shutil
import time

from hmapdev.base.files import SETTLED_NS
from tests.benchmarks import large
from tests.benchmarks.deployed import deployed
from tests.benchmarks.measure import Row, duration, medians, run, timed
from tests.families.maibot import helpers as maibot
from tests.plugins import project
from tests.support import HMAPDEV

STORED = 100_000

chance = random.Random(1)
WORDS = ["".join(chr(0x4E00 + chance.randrange(3000)) for _ in range(2)) for _ in range(20_000)]


def prose(words):
    return " ".join(chance.choices(WORDS, k=words))


def record(number):
    fields = {"id": number, "title": prose(2), "text": prose(12), "score": chance.random()}
    return json.dumps(fields, ensure_ascii=False)


SHAPES = {
    "20,000 tiny JSON files in 100 folders": lambda: {
        f"assets/{n % 100}/{n}.json": record(n) for n in range(20_000)
    },
    "one 90 MB text file": lambda: {"assets/words.txt": prose(90_000_000 // 7)},
    "60 MB of incompressible files": lambda: {
        f"assets/{n}.bin": chance.randbytes(200_000) for n in range(300)
    },
    "50,000 ignored files": lambda: {
        f"node_modules/{n % 500}/{n}.js": str(n) for n in range(50_000)
    },
}


def rows(scratch):
    go_zip = large.go_zip(scratch)
    for shape, files in SHAPES.items():
        yield builds(shape, project(scratch, "shape", "", files()), go_zip)
        shutil.rmtree(scratch / "shape")
    yield from stored(scratch)


def builds(shape, root, go_zip):
    def start_afresh():
        for folder in (os.environ["HMAPDEV_CACHE_DIR"], root / "build", root / "dist"):
            shutil.rmtree(folder, ignore_errors=True)

    def build():
        run(HMAPDEV, "build", root)

    assert not large.copies_in(root)
    time.sleep(SETTLED_NS / 1e9)
    trials = [timed(build, start_afresh), timed(build)]
    if (root / "assets").exists():
        archive = root.with_name("shape.zip")
        trials.append(
            timed(lambda: go_zip(root / "assets", archive), lambda: archive.unlink(missing_ok=True))
        )
    first, again, *rival = medians(*trials, rounds=5)
    baseline = "".join(f"{large.GO}: {duration(theirs)}" for theirs in rival)
    ratio = "".join(f"{first / theirs:.2f}×, {again / theirs:.2f}× its time" for theirs in rival)
    ours = f"{duration(first)}, {duration(again)}"
    return Row(f"`build`, first and again: {shape}", ours, baseline, ratio)


def stored(scratch):
    granted = ["message.get_recent", "chat.get_all_streams", "knowledge.search"]
    with deployed(maibot.folder(scratch, capabilities=granted), home=scratch / "home") as bot:
        for n in range(STORED):
            bot.run(bot.runtime.agent.texts.add_knowledge("knowledge.add", str(n), prose(50)))
        for n in range(STORED):
            bot.say(prose(10), user=1 + n % 999, group=1 + n % 50)
        stream = maibot.run(bot, "c.chat.get_all_streams()")[0]["stream_id"]
        actions = {
            "one more message": lambda: bot.say("hi", group=1),
            "a chat's latest 10": lambda: maibot.run(bot, "c.message.get_recent(s)", s=stream),
            "a search": lambda: maibot.run(bot, "c.knowledge.search(words)", words=prose(3)),
        }
        times = medians(*map(timed, actions.values()), rounds=50)
    work = f"With {STORED:,} messages and documents: {', '.join(actions)}"
    yield Row(work, ", ".join(map(duration, times)))
