"""The project as the compiler should see it, worked out without writing into it."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from hmapdev.base.errors import HmapError, UsageError
from hmapdev.families.go.gomod import GoMod, quote
from hmapdev.families.go.upstream import MODULE_PATH, GoSdk
from hmapdev.families.go.vendor import use_vendor
from hmapdev.project.manifest import PLG_JSON
from hmapdev.project.model import Project
from hmapdev.project.problems import Report

# Go records a replacement's path in the binary, so the SDK appears at the same one everywhere.
_SDK_FOLDER = ".hmap/go-sdk"
# What an interrupted build by upstream's tool leaves in a project.
_LEFTOVERS = ("z_bridge_gen.go", "z_entry.c", "z_proc_shm_windows.go", "z_thirdpart.go")
_SDK_IMPORT = re.compile(rf'"({MODULE_PATH.pattern})/sdk"')
_COMMENT_OR_TEXT = re.compile(
    r"//[^\n]*|/\*.*?\*/|`[^`]*`|\"(?:[^\"\\\n]|\\.)*\"|'(?:[^'\\\n]|\\.)*'", re.DOTALL
)
_FACTORY = re.compile(r"\b(?:func|var)\s+(NewPlugin(?:Factory)?)\b")
_ADAPTER = """
import hmapdevSDK %s

func NewPluginFactory(name string, config map[string]interface{}) (hmapdevSDK.Plugin, error) {
	return NewPlugin(name, config)
}
"""
_STDOUT = re.compile(r"\bos\.Stdout\b")
# Go initialises variables by the order of their files' names, so this precedes the author's.
_PIPE_FILE = "0_hmapdev.go"
_PIPE = b"""package main

import "os"

var hmapdevPipe = func() (pipe *os.File) {
	pipe, os.Stdout = os.Stdout, os.Stderr
	return
}()
"""


class Overlay(NamedTuple):
    """Files by their names in the project."""

    generated: dict[str, bytes]
    """go.mod, go.sum and Go files. They take the place of any of `sdk_files`."""
    sdk_files: dict[str, Path]
    hidden: Sequence[str] = _LEFTOVERS


def make_overlay(project: Project, sdk: GoSdk, asked: Sequence[str]) -> Overlay | None:
    """`asked` holds the `--replace` options. Gives None after reporting what is wrong."""
    root, report = project.root, project.report
    earlier = len(report.errors)
    has_own = (root / "go.mod").is_file()
    gomod = GoMod.read(root / "go.mod") if has_own else GoMod("module homeagent-plugin")
    sources = _own_sources(root, sdk)
    sdk_module = _sdk_path_in_use(sources, gomod, sdk)
    replacements = _replacements(project, asked)
    vendored = use_vendor(root, gomod, {sdk_module, *replacements})
    gomod.require_go(sdk.go)
    for required in filter(MODULE_PATH.fullmatch, gomod.subjects("require")):
        if required != sdk_module:
            gomod.drop("require", required)
    for replaced in filter(MODULE_PATH.fullmatch, gomod.subjects("replace")):
        gomod.drop("replace", replaced)
    gomod.replace(sdk_module, f"./{_SDK_FOLDER}")
    imports = [f"{gomod.module}/{folder}" for folder in _linked_folders(project, report)]
    for module, folder in replacements.items():
        with report.catching("manifest-field", field="replaces"):
            gomod.replace(module, _replacement_path(root, module, folder, sdk_module))
            if go_files(root / folder):
                imports.append(module)
    code = "package main\n\n" + "".join(f"import _ {quote(path)}\n" for path in imports)
    if _needs_adapter(sources, report):
        code += _ADAPTER % quote(f"{sdk_module}/sdk")
    if len(report.errors) > earlier:
        return None
    sums = (folder / "go.sum" for folder in (root, sdk.folder))
    sdk_files = dict(_module_files(sdk.folder)) | sdk.wrapper
    # A wrapper does not always import the path that its own SDK declares.
    misnamed = sdk.wrapper if sdk_module == sdk.module else sdk_files
    generated = {
        "go.mod": str(gomod).encode("utf-8", "surrogateescape"),
        "go.sum": b"\n".join(path.read_bytes() for path in sums if path.is_file()),
        "z_hmapdev.go": code.encode(),
    }
    for name, path in misnamed.items():
        generated[name] = MODULE_PATH.sub(sdk_module, _read(path)).encode("latin-1")
    generated |= _reserve_stdout({name: generated[name] for name in sdk.wrapper})
    return Overlay(generated | vendored, sdk_files)


def _reserve_stdout(wrapper: dict[str, bytes]) -> dict[str, bytes]:
    """Leave stdout to the wrapper's frames, and send what the plugin prints to stderr."""
    changed: dict[str, bytes] = {}
    for name, content in wrapper.items():
        text = content.decode("latin-1")
        if _STDOUT.search(_COMMENT_OR_TEXT.sub(" ", text)):
            # Go refuses an import that is left unused.
            text = _STDOUT.sub("hmapdevPipe", text) + "\nvar _ = os.Stderr\n"
            changed |= {name: text.encode("latin-1"), _PIPE_FILE: _PIPE}
    return changed


def _read(path: Path) -> str:
    """Go's syntax is ASCII, and Latin-1 keeps every other byte as it is."""
    return path.read_bytes().decode("latin-1")


def _own_sources(root: Path, sdk: GoSdk) -> list[str]:
    """The author's files in the package `main`."""
    not_own = (*_LEFTOVERS, *sdk.wrapper)
    sources = [_read(path) for path in sorted(go_files(root)) if path.name not in not_own]
    return [text for text in sources if not re.search(r"(?m)^//go:build ignore\s*$", text)]


def _sdk_path_in_use(sources: list[str], gomod: GoMod, sdk: GoSdk) -> str:
    """The path under which the project expects the SDK: its imports decide, then its go.mod."""
    if not MODULE_PATH.fullmatch(sdk.module):
        return sdk.module
    imported = [path for text in sources for path in _SDK_IMPORT.findall(text)]
    required = [path for path in gomod.subjects("require") if MODULE_PATH.fullmatch(path)]
    agreed = [path for path in imported if path in required]
    candidates: list[str] = [*agreed, *imported, *required, sdk.module]
    return candidates[0]


def _linked_folders(project: Project, report: Report) -> Iterator[str]:
    """The project's packages that are linked in even if nothing imports them."""
    for given in ("thirdpart", *project.manifest.source_dirs):
        folder = Path(os.path.normpath(project.root / given.replace("\\", "/")))
        if folder.is_dir() and folder.is_relative_to(project.root):
            if folder != project.root and go_files(folder):
                yield str(folder.relative_to(project.root))
        elif given != "thirdpart":
            why = f"{given} is not a folder in the project"
            hint = 'Code from elsewhere goes in "replaces".'
            report.error("manifest-field", why, file=PLG_JSON, field="source_dirs", hint=hint)


def _replacements(project: Project, asked: Sequence[str]) -> dict[str, Path]:
    """Folders are absolute, or relative to the project."""
    found = {
        module: Path(folder.replace("\\", "/")).expanduser()
        for module, folder in sorted(project.manifest.replaces.items())
    }
    for option in asked:
        module, _, folder = option.partition("=")
        if not module or not folder:
            raise UsageError(f"--replace {option}: give MODULE=PATH")
        found[module] = Path(os.path.relpath(Path(folder).expanduser().resolve(), project.root))
    return found


def _replacement_path(root: Path, module: str, folder: Path, sdk_module: str) -> str:
    if module == sdk_module or MODULE_PATH.fullmatch(module):
        raise HmapError(f"cannot replace the SDK, {module}", hint='Use "sdk_path" or --sdk-path.')
    if not (root / folder / "go.mod").is_file():
        raise HmapError(f"cannot replace {module} with {folder}, which has no go.mod")
    return os.path.join(".", folder)


def _needs_adapter(sources: list[str], report: Report) -> bool:
    """Whether the plugin has only the `NewPlugin` of upstream's guide."""
    names = set()
    for text in sources:
        if "NewPlugin" in text:
            names.update(_FACTORY.findall(_COMMENT_OR_TEXT.sub(" ", text)))
    if not names:
        hint = (
            "Add, in a UTF-8 file: func NewPluginFactory(name string, "
            "config map[string]interface{}) (sdk.Plugin, error)"
        )
        report.error("entry", "no Go file at the top declares NewPluginFactory", hint=hint)
    return names == {"NewPlugin"}


def go_files(folder: Path) -> list[Path]:
    return [
        path
        for path in folder.glob("[!._]*.go")
        if not path.name.endswith("_test.go") and path.is_file()
    ]


def _module_files(root: Path) -> Iterator[tuple[str, Path]]:
    """The SDK's Go packages, without the other modules in its repository."""
    yield f"{_SDK_FOLDER}/go.mod", root / "go.mod"
    for top, folders, names in os.walk(root):
        inside = top.removeprefix(str(root))
        if inside and "go.mod" in names:
            folders.clear()
            continue
        folders[:] = [name for name in folders if not name.startswith((".", "_"))]
        for name in names:
            if name.endswith(".go") or f"{inside}/".startswith("/sdk/"):
                yield f"{_SDK_FOLDER}{inside}/{name}", Path(top, name)
