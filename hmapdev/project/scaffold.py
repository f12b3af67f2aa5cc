"""Make a new project from Jinja2 templates."""

import json
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from importlib import metadata
from pathlib import Path
from typing import NamedTuple, Protocol

import jinja2

from hmapdev.base.errors import HmapError, UsageError
from hmapdev.base.files import draft_of
from hmapdev.base.locations import shipped
from hmapdev.project.manifest import NAME_PATTERN, NAME_RULE, PLG_JSON, json_schema
from hmapdev.sdk import store

SCHEMA_FILE = ".plg.schema.json"

# A host with a public kind of name, and no room for a user, a port, a token or a quote.
_PUBLIC_URL = re.compile(
    r"https://(?:[a-z0-9-]+\.)+(?!(?:local|localhost|internal|lan|corp|home|test)/)[a-z]{2,}"
    r"/[\w./~%+-]+",
    re.ASCII,
)


class Skeleton(NamedTuple):
    """Every `*.j2` file in `folders` is rendered, over those in `templates/common`.
    They must give a README.md and a README.zh.md, of which the locale chooses one.

    Besides `context`, templates see `name`, `title`, `language`, `template` and `hmapdev_source`.
    The workflow also runs the (title, command) pairs in `context["setup_steps"]`, if given,
    and .gitignore also has the lines in `context["git_ignored"]`.
    """

    folders: Sequence[str]
    context: Mapping[str, object]
    next_step: str
    """A command to try in the new project."""


def pin(asked: str | None, language: store.Language) -> str:
    """The SDK version for a new project, which is sure to have the language's part."""
    return store.resolve(asked, language).version if asked else store.default_pin(language)


class Scaffolder(Protocol):
    """The part of a family that new projects need."""

    language: str

    def skeleton(self, template: str, name: str, sdk: str | None) -> Skeleton: ...


def create(parent: Path, name: str, family: Scaffolder, template: str, sdk: str | None) -> Skeleton:
    """Write the folder `name`, whole or not at all."""
    if not re.match(NAME_PATTERN, name):
        hint = NAME_RULE if name.isascii() else f"{NAME_RULE} Its manifest can add a Chinese name."
        raise UsageError(f"{name!r} cannot name a plugin, its folder and its tools", hint=hint)
    root = parent / name
    if os.path.lexists(root):
        raise HmapError(f"{name} already exists", hint="Choose another name, or move it away.")
    skeleton = family.skeleton(template, name, sdk)
    context = {
        "name": name,
        "title": re.sub("[-_]+", " ", name).strip().title(),
        "language": family.language,
        "template": template,
        "hmapdev_source": public_source(metadata.distribution("hmapdev")),
        "git_ignored": (),
        **skeleton.context,
    }
    files = _render(["common", *skeleton.folders], context)
    chinese_readme = files.pop("README.zh.md")
    if _locale_is_chinese():
        files["README.md"] = chinese_readme
    if PLG_JSON in files:
        files[SCHEMA_FILE] = schema_text()
    draft = draft_of(root)
    try:
        for file, text in files.items():
            (draft / file).parent.mkdir(parents=True, exist_ok=True)
            (draft / file).write_text(text, "utf-8")
        draft.rename(root)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return skeleton


def schema_text() -> str:
    return json.dumps(json_schema(), indent=2) + "\n"


def _locale_is_chinese() -> bool:
    """By the variables that gettext reads, in its order. The locale need not be installed."""
    for variable in ("LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"):
        if locale := os.environ.get(variable):
            return locale.startswith("zh")
    return False


def _render(folders: Sequence[str], context: Mapping[str, object]) -> dict[str, str]:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([shipped("templates") / name for name in reversed(folders)]),
        undefined=jinja2.StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return {
        file.removesuffix(".j2"): environment.get_template(file).render(context)
        for file in environment.list_templates(["j2"])
    }


def public_source(installed: metadata.Distribution) -> str:
    """The address that a package was installed from, if CI can use it too; otherwise ""."""
    origin = json.loads(installed.read_text("direct_url.json") or "{}")
    url = str(origin.get("url", ""))
    if not _PUBLIC_URL.fullmatch(url) or "subdirectory" in origin:
        return ""
    if vcs := origin.get("vcs_info"):
        return f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    return url
