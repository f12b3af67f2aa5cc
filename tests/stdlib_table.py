"""Rewrite hmapdev/project/stdlib.txt from typeshed. Run it when a new Python is released.

    pip install --upgrade typeshed-client && python -m tests.stdlib_table

Reading typeshed takes many seconds, which is why a build does not do it.
"""

import ast
import logging
from collections.abc import Iterator
from importlib.metadata import version

import typeshed_client as typeshed

from hmapdev.base.pythons import NEWEST_MINOR, OLDEST_MINOR
from hmapdev.project.stdlib import TABLE

NEWEST_RELEASED = 15


def names_in(minor: int) -> set[str]:
    """Every public module, name in a module, and member of a class."""
    context = typeshed.get_search_context(version=(3, minor), platform="linux", search_path=[])
    resolver, found = typeshed.Resolver(context), set()
    for module, _ in typeshed.get_all_stub_files(context):
        found.add(module)
        path = typeshed.ModulePath(tuple(module.split(".")))
        names = resolver.get_module(path).names
        listed = resolver.get_module(path).get_dunder_all(resolver) or ()
        for name, info in names.items():
            if (info.is_exported or name in listed) and not is_only_for_checkers(info):
                found.add(f"{module}.{name}")
                found.update(f"{module}.{name}.{each}" for each in members(resolver, path, name))
    # Tk's widgets would be half of the table, and no bot has a screen.
    return {name for name in found if "._" not in f".{name}" and not name.startswith("tkinter.")}


def is_only_for_checkers(info: typeshed.NameInfo) -> bool:
    return any("type_check_only" in ast.dump(d) for d in getattr(info.ast, "decorator_list", ()))


def members(resolver: typeshed.Resolver, module: typeshed.ModulePath, name: str) -> Iterator[str]:
    """With those inherited, since a method may move to a base class."""
    info = resolver.get_name(module, name)
    if isinstance(info, typeshed.ImportedInfo):
        module, info = info.source_module, info.info
    if isinstance(info, typeshed.NameInfo) and isinstance(info.ast, ast.ClassDef):
        yield from info.child_nodes or ()
        for base in info.ast.bases:
            *parents, last = ast.unparse(base).partition("[")[0].split(".")
            yield from members(resolver, typeshed.ModulePath(tuple(parents)) or module, last)


def rows() -> Iterator[str]:
    spans: dict[str, list[int]] = {}
    for minor in range(OLDEST_MINOR, NEWEST_RELEASED + 1):
        for name in names_in(minor):
            spans.setdefault(name, []).append(minor)
    everywhere = list(range(OLDEST_MINOR, NEWEST_RELEASED + 1))
    for name, minors in sorted(spans.items()):
        if minors not in (everywhere, spans.get(name.rpartition(".")[0])):
            last = NEWEST_MINOR if minors[-1] == NEWEST_RELEASED else minors[-1]
            yield f"{name} {minors[0]} {last}\n"


if __name__ == "__main__":
    logging.disable()
    origin = f"typeshed-client {version('typeshed-client')}"
    heading = (
        f"# Each name, and the first and last Python 3 that has it. Generated from {origin}.\n"
    )
    TABLE.write_text(heading + "".join(rows()))
