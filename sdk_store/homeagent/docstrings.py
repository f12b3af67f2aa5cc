"""Split a docstring into what it says of the function and of each argument."""

import inspect
from collections.abc import Callable
from typing import Any


def describe(function: Callable[..., Any]) -> tuple[str, dict[str, str]]:
    """Understands Google's `Args:` section and Sphinx's `:param name:` lines."""
    summary: list[str] = []
    arguments: dict[str, str] = {}
    name, entry_indent, in_section = "", 0, False
    for line in (inspect.getdoc(function) or "").splitlines():
        text = line.strip()
        indent = len(line) - len(line.lstrip())
        if text in ("Args:", "Arguments:", "Parameters:"):
            name, in_section = "", True
        elif name and text and indent > entry_indent:
            arguments[name] = f"{arguments[name]} {text}".strip()
        elif text.startswith(":param ") or (in_section and indent and ":" in text):
            head, _, description = text.removeprefix(":param ").partition(":")
            name, entry_indent = (head.partition("(")[0].split() or [""])[-1], indent
            arguments[name] = description.strip()
        else:
            name, in_section = "", in_section and not text
            summary.append(line)
    return "\n".join(summary).strip(), arguments
