"""Make projects, and build them within the test's process."""

import json
from contextlib import suppress

from hmapdev.build import pipeline
from hmapdev.build.builder import Options
from hmapdev.families.registry import open_builder
from hmapdev.project.problems import CheckError, Report
from tests.support import write_tree


def plugin_code(answer="'hi'", imports="os"):
    return (
        f"import {imports}\nfrom homeagent import Plugin\nplugin = Plugin()\n"
        f"@plugin.tool\ndef ask() -> str:\n    'Answer.'\n    return {answer}\n"
    )


def make_project(root, files=(), **keys):
    manifest = {"name": "demo", "version": "1.0.0", "sdk": "1.2.0"} | keys
    own = {"plg.json": json.dumps(manifest, ensure_ascii=False), "plugin.py": plugin_code()}
    return write_tree(root, own | dict(files))


def build(root, *targets, **options):
    """Each bundle's path by its target."""
    built = pipeline.build(open_builder(root, Options(targets, **options), Report()))
    return {file.target: file.path for file in built}


def build_one(root, *targets, **options):
    (path,) = build(root, *targets, **options).values()
    return path


def problems(root, *targets, action=pipeline.build, **options):
    """Each problem's text by its code."""
    report = Report()
    with suppress(CheckError):
        action(open_builder(root, Options(targets, **options), report))
    return {problem.code: str(problem) for problem in report}


def tree(root):
    return {str(p.relative_to(root)): p.read_bytes() for p in root.rglob("*") if p.is_file()}
