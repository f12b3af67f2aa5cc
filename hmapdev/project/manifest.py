"""The model of plg.json. Its descriptions serve both error hints and the JSON Schema."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from hmapdev.base.documents import parse_json
from hmapdev.base.errors import HmapError
from hmapdev.project.fields import Fields
from hmapdev.project.problems import Report

PLG_JSON = "plg.json"

# `output_send__<name>` has to fit the 64 characters of a model's function name.
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_-]{0,50}$(?!\n)"
NAME_RULE = "Up to 51 ASCII letters, digits, '_' and '-', starting with a letter or digit."
PYTHON_PATTERN = r"^3\.(1[0-9]|20)$(?!\n)"
_Python = Annotated[str, Meta(pattern=PYTHON_PATTERN)]

Capability = Literal[
    "io",
    "memory",
    "doc_memory",
    "knowledge",
    "text_memory",
    "llm",
    "social",
    "events",
    "plugin_mgr",
    "settings_cross",
    "kernel_control",
]


class Proxy(msgspec.Struct, frozen=True, omit_defaults=True):
    """A local server of the plugin's that the kernel makes reachable."""

    target: Annotated[str, Meta(min_length=1)]
    name: str = ""
    host: Annotated[str, Meta(pattern=r"^([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?)?$")] = ""
    path: str = ""
    strip_path: bool = False
    websocket: bool = False
    auth: Literal["", "homeagent", "none"] = ""


class ProjectManifest(msgspec.Struct, frozen=True):
    """The settings of a plugin project."""

    name: Annotated[str, Meta(pattern=NAME_PATTERN, description=NAME_RULE)]
    version: Annotated[str, Meta(pattern=r"\S", description='Text such as "0.1.0".')]
    name_zh: Annotated[str, Meta(description="The display name in Chinese.")] = ""
    name_en: Annotated[str, Meta(description="The display name in English.")] = ""
    description: Annotated[str, Meta(description="A line on what the plugin does.")] = ""
    author: Annotated[str, Meta(description="The author's name, as text.")] = ""
    license: Annotated[str, Meta(description='The name of a licence, such as "MIT".')] = ""
    homepage: Annotated[str, Meta(description="The address of the plugin's page.")] = ""
    repository: Annotated[str, Meta(description="The address of its source.")] = ""
    tags: Annotated[tuple[str, ...], Meta(description="A list of keywords.")] = ()

    language: Annotated[
        Literal["python", "go", "lua"] | None,
        Meta(description="When absent, the files decide."),
    ] = None
    entry: Annotated[str, Meta(description='"main.lua" for Lua, else "plugin.bin".')] = ""
    sdk: Annotated[str, Meta(description='A full SDK version, such as "1.2.0".')] = ""
    sdk_path: Annotated[str, Meta(description="An SDK folder to use instead of `sdk`.")] = ""
    targets: Annotated[
        str | tuple[str, ...],
        Meta(description='What to build, such as "all" or "linux/amd64,darwin/arm64".'),
    ] = ""
    bundle: Annotated[bool, Meta(description="true puts all targets in one file.")] = False
    standalone: Annotated[bool, Meta(description="true puts a Python in each bundle.")] = False
    large: Annotated[
        bool, Meta(description="true allows 512 MiB, which released kernels do not take.")
    ] = False
    outdir: Annotated[str, Meta(description="The folder that bundles go to.")] = "dist"
    ignore_checks: Annotated[
        tuple[str, ...],
        Meta(description='Findings to overrule: a list such as ["import-missing:helper"].'),
    ] = ()

    dependencies: Annotated[
        tuple[str, ...], Meta(description='Python packages to vendor, such as ["httpx>=0.28"].')
    ] = ()
    exclude_dependencies: Annotated[
        tuple[str, ...], Meta(description='Indirect packages to leave out, such as ["scipy"].')
    ] = ()
    python: Annotated[
        _Python | tuple[_Python, ...],
        Meta(description='The CPython to build for, in quotes: "3.11", or ["3.11", "3.12"].'),
    ] = ()

    replaces: Annotated[
        dict[str, str], Meta(description="Go modules, each with the folder that replaces it.")
    ] = {}
    source_dirs: Annotated[
        tuple[str, ...], Meta(description="A list of folders whose Go packages are linked in.")
    ] = ()
    go_version: Annotated[str, Meta(description="Text. Unused: go.mod decides.")] = ""
    rawfiles: Annotated[
        tuple[str | dict[str, Any], ...],
        Meta(description='More for rawfile/: a list of paths, or of objects with "from" or "url".'),
    ] = ()

    capabilities: Annotated[
        tuple[Capability, ...],
        Meta(description="A list of the kernel services that the plugin may use. Empty means all."),
    ] = ()
    min_version: Annotated[str, Meta(description="The oldest kernel version, as text.")] = ""
    deprecated: Annotated[bool, Meta(description="true marks the plugin as retired.")] = False
    auto_start: Annotated[bool, Meta(description="false leaves it stopped until asked.")] = True
    handshake_timeout_sec: Annotated[
        int, Meta(ge=0, le=300, description="Whole seconds that the plugin may take to start.")
    ] = 0
    requires_facilities: Annotated[
        tuple[str, ...], Meta(description="A list of the parts of the kernel that it needs.")
    ] = ()
    proxies: Annotated[
        tuple[Proxy, ...], Meta(description='A list of objects, each with a "target".')
    ] = ()

    @property
    def pythons(self) -> tuple[str, ...]:
        return (self.python,) if isinstance(self.python, str) else self.python

    def plugin_json(self, entry: str, **extra: object) -> bytes:
        """The manifest that the kernel reads. Empty `extra` values are left out."""
        blank = ProjectManifest("", "")
        keys = [key for key in _IF_SET if getattr(self, key) != getattr(blank, key)]
        content = {key: getattr(self, key) for key in (*_ALWAYS, *keys)}
        content |= {key: value for key, value in extra.items() if value} | {"entry": entry}
        plain = msgspec.to_builtins(content)
        return json.dumps(plain, ensure_ascii=False, indent=2, sort_keys=True).encode()


_ALWAYS = ("name", "name_zh", "name_en", "version", "description", "author")
_IF_SET = (
    *("license", "homepage", "repository", "tags", "capabilities", "min_version", "deprecated"),
    *("auto_start", "handshake_timeout_sec", "requires_facilities", "proxies"),
)


def read_object(root: Path, name: str) -> dict[str, Any]:
    """The JSON object in a project's file."""
    content = parse_json((root / name).read_bytes(), name)
    if not isinstance(content, dict):
        raise HmapError("not a JSON object", file=name, hint="Put its keys between { and }.")
    return content


def read_settings(root: Path) -> dict[str, Any]:
    """The keys of plg.json, unchecked, or none if there is no such file."""
    given = read_object(root, PLG_JSON) if (root / PLG_JSON).exists() else {}
    # Upstream's parser ignores the case of keys, and takes null for absent.
    settings = {key.lower(): value for key, value in given.items() if value is not None}
    settings.pop("$schema", None)
    return settings


def read_manifest(
    root: Path, report: Report, defaults: Mapping[str, object] | None = None
) -> ProjectManifest:
    """Read plg.json, if there is one, over `defaults`.

    A wrong value is reported and left out, so that the other checks can still run.
    """
    given = {**(defaults or {}), **read_settings(root)}
    values = Fields(PLG_JSON, "", report).usable(given, ProjectManifest)
    values.setdefault("name", "unnamed")
    values.setdefault("version", "0")
    return ProjectManifest(**values)


def read_under(root: Path, report: Report, defaults: Mapping[str, object]) -> ProjectManifest:
    """For a framework with a manifest of its own, whose name plg.json may not change."""
    found = read_manifest(root, report, defaults)
    if found.name != defaults["name"]:
        why = f"differs from {defaults['name']}, which the plugin's own manifest gives"
        report.error("manifest-field", why, file=PLG_JSON, field="name", hint="Remove it.")
    return found


def json_schema() -> dict[str, Any]:
    """The schema of plg.json, for editors."""
    _, models = msgspec.json.schema_components([ProjectManifest])
    schema: dict[str, Any] = models.pop("ProjectManifest") | {"title": PLG_JSON, "$defs": models}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **schema}
