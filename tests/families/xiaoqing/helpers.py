import json
import textwrap

from hmapdev.build.builder import Options
from hmapdev.build.pipeline import check
from hmapdev.families.registry import open_builder
from hmapdev.project.problems import Report
from tests.support import write_tree

HANDLE = "async def handle(command, args, event, context):\n    return args\n"


def command(name, *aliases, **fields):
    return {"name": name, "triggers": [name, *aliases], "help": f"Runs {name}"} | fields


def subcommand(name, **fields):
    return {"name": name, "help": f"Runs {name}", "usage": name} | fields


def folder(root, code=HANDLE, files=None, name="demo", **manifest):
    document = {"name": name, "commands": [command(name)]} | manifest
    tree = {"plugin.json": json.dumps(document), "main.py": textwrap.dedent(code)}
    return write_tree(root / name, tree | (files or {}))


def problems(root, *targets):
    report = Report()
    check(open_builder(root, Options(targets), report))
    return list(report)
