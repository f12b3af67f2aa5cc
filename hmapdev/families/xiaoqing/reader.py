"""Read plugin.json, reporting every wrong field and carrying on without it."""

from pathlib import Path

from hmapdev.families.xiaoqing.model import FILE, Plugin
from hmapdev.project.fields import Fields
from hmapdev.project.manifest import read_object
from hmapdev.project.problems import Report


def fields(report: Report) -> Fields:
    return Fields(FILE, "XiaoQing", report)


def read_plugin(root: Path, report: Report) -> Plugin:
    values = fields(report).usable(read_object(root, FILE), Plugin)
    values.setdefault("name", "unnamed")
    return Plugin(**values)
