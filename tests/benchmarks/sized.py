"""A home, two registries, an index and a project, each at a multiple of its usual size."""

import json
import random
import sqlite3
import time
from contextlib import closing
from datetime import date, timedelta

import msgspec

from hmapdev.index.listing import FORMAT, LISTING, Listing
from hmapdev.runtime.logs.files import LogLine, append
from tests.benchmarks.bench_index import WORDS, listed
from tests.index.test_registries import maibot_entry, nonebot_entry
from tests.plugins import bundle
from tests.support import write_tree

USUAL = {
    "plugins": 10,
    "groups": 20,
    "blocked users": 100,
    "stored messages": 10_000,
    "model calls": 10_000,
    "log lines": 10_000,
    "data files of 50 kB": 200,
    "keys in a store": 10_000,
    "timers": 5000,
    "entries in each registry": 1000,
    "releases in an index": 1000,
    "assets of 200 kB": 100,
}
DAYS = 30
FIRST_GROUP = 700_000

_PLUGIN = """
from datetime import timedelta
from homeagent.chat import Chat, Message

chat = Chat(plugin)
for number in range(5):
    plugin.setting(f"option{number}", number, "An option")
    @chat.command(f"NAME_{number}")
    async def command(message: Message):
        "A command"
        return str(len(await chat.history(message.chat_id)))

async def job(user): pass

@plugin.tool
async def run(source: str):
    "Evaluate an expression."
    value = await eval(source)
    return len(value) if isinstance(value, list) else 0
"""

chance = random.Random(1)


def prose(words):
    return " ".join(f"{chance.choice(WORDS)}{chance.randrange(1000)}" for _ in range(words))


def release(root, name, version="1.0.0"):
    """A plugin with five commands, five settings and a tool."""
    return bundle(root / version, name, _PLUGIN.replace("NAME", name), version=version)


def write_rules(home, size):
    """Each plugin is off in a tenth of the groups."""
    groups = range(FIRST_GROUP, FIRST_GROUP + size["groups"])
    off = {f"p{n}": {"blocked_groups": [*groups[n % 10 :: 10]]} for n in range(size["plugins"])}
    blocked = [*range(10_000, 10_000 + size["blocked users"])]
    config = {"access": {"blocked_users": blocked, "plugins": off}}
    write_tree(home, {"config.json": json.dumps(config)})


def fill(service, size):
    """The product makes each table, and the rows are then added in bulk."""
    home, data = service.home, service.home / "data/p0"
    service.api.post("/chat/messages", json={"message": "/p0_0", "group": 1}).raise_for_status()
    service.api.get("/usage").raise_for_status()
    service.call("p0_run", source="plugin.store.set('first', 1)")
    service.call("p0_run", source="plugin.at(timedelta(days=9), job, user=0)")
    days = [str(date.today() - timedelta(n)) for n in range(DAYS)]
    groups = [str(FIRST_GROUP + n) for n in range(size["groups"])]

    def call(n):
        day, plugin = days[-1 - n * DAYS // size["model calls"]], f"p{n % size['plugins']}"
        who = {"user": f"qq:{n % (10 * len(groups))}", "group": f"qq:{chance.choice(groups)}"}
        spent = {"input_tokens": 900, "output_tokens": 90, "known_cost": 0.01, "unpriced_calls": 0}
        return {"day": day, "plugin": plugin, "model": "m", "timestamp": n} | who | spent

    with closing(sqlite3.connect(home / "runtime.db")) as database:
        database.row_factory = sqlite3.Row
        said = dict(database.execute("SELECT * FROM messages").fetchone()) | {"id": None}
    _insert(home / "runtime.db", "usage", map(call, range(size["model calls"])))
    messages = (said | {"message_id": n, "timestamp": n} for n in range(size["stored messages"]))
    _insert(home / "runtime.db", "messages", messages)
    heard = {"kind": "received", "messages": 500}
    traffic = ({"day": day, "group": group} | heard for day in days for group in groups)
    _insert(home / "runtime.db", "traffic", traffic)
    keys = ({"key": f"user:{n}", "value": '{"points": 1}'} for n in range(size["keys in a store"]))
    _insert(data / ".homeagent/store.db", "entries", keys)
    timer = {"due": time.time() + 1e6, "job": "plugin:job", "failures": 0, "cut_short": 0}
    timers = (timer | {"arguments": f'{{"user": {n}}}'} for n in range(size["timers"]))
    _insert(data / ".homeagent/timers.db", "timers", timers)
    service.api.post("/plugins/p0/restart").raise_for_status()

    files = range(size["data files of 50 kB"])
    write_tree(data, {f"files/{n % 20}/{n}": chance.randbytes(25_000).hex() for n in files})
    count, now = size["log lines"], time.time()
    lines = (
        LogLine(now - (count - n) / 2, level, f"p{n % size['plugins']}", prose(8))
        for n, level in enumerate(chance.choices(["info", "warning"], [99, 1], k=count))
    )
    append(home / "logs", lines)


def _insert(path, table, rows):
    rows = list(rows)
    names, places = ", ".join(f'"{name}"' for name in rows[0]), ", ".join("?" * len(rows[0]))
    with closing(sqlite3.connect(path)) as database, database:
        query = f"INSERT INTO {table} ({names}) VALUES ({places})"
        database.executemany(query, ([*row.values()] for row in rows))


def write_registries(root, size, repository):
    """`test.demo` is at `repository`, and the others are only listed."""
    others = range(size["entries in each registry"] - 1)
    maibot = [maibot_entry(id=f"some.one{n}", description=prose(12)) for n in others]
    nonebot = [nonebot_entry(f"other{n}", desc=prose(12)) for n in others]
    lists = {
        "maibot.json": [*maibot, maibot_entry(repository, id="test.demo")],
        "nonebot.json": [*nonebot, nonebot_entry("demo", time=f"{date.today()}T00:00:00Z")],
    }
    write_tree(root, {name: json.dumps(entries) for name, entries in lists.items()})
    return list(lists)


def write_index(folder, size):
    names = (f"plugin{n}" for n in range(size["releases in an index"] // 10))
    listing = Listing(FORMAT, {name: listed(name, chance) for name in names})
    return write_tree(folder, {LISTING: msgspec.json.encode(listing)})


def assets(size):
    count = size["assets of 200 kB"]
    return {f"assets/{n}.bin": chance.randbytes(200_000) for n in range(count)}
