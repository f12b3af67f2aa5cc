"""Do what Python's own command line does, for the `python` of a bundle.

A real virtual environment needs links and absolute paths, which a bundle cannot carry.
"""

import builtins
import getopt
import json
import os
import runpy
import sys
from collections.abc import Sequence
from types import ModuleType

_SHORT_OPTIONS = "bBc:dEhiIm:OPqRsSuvVW:xX:"
_LONG_OPTIONS = ["help", "version", "check-hash-based-pycs="]
# The bundle's `python` starts every interpreter with these.
_ALWAYS = ["-s", "-S", "-X", "utf8"]


def run(launcher: str, arguments: Sequence[str]) -> None:
    options, program = _split(list(arguments))
    if options:
        python = os.environ["HOMEAGENT_PYTHON"]
        os.execv(python, [python, *_ALWAYS, *options, launcher, "--python", *program])
    _mount_adapters_packages()
    # The launcher's functions go on being used, so the program gets a namespace of its own.
    sys.modules["__launcher__"] = sys.modules["__main__"]
    sys.modules["__main__"] = main = ModuleType("__main__")
    vars(main)["__builtins__"] = builtins
    match program:
        case ["-m", module, *rest]:
            _start(["-m", *rest], os.getcwd())
            runpy._run_module_as_main(module)  # type: ignore[attr-defined]
        case ["-c", code, *rest]:
            _start(["-c", *rest], "")
            exec(compile(code, "<string>", "exec", dont_inherit=True), vars(main))
        case [] | ["-", *_]:
            _start(program or [""], "")
            exec(compile(sys.stdin.buffer.read(), "<stdin>", "exec", dont_inherit=True), vars(main))
        case [script, *_]:
            _run_script(script, program, main)


def _mount_adapters_packages() -> None:
    """A worker is sent functions by their modules' names, and an adapter makes up some of those."""
    for name, folder in json.loads(os.environ.get("HOMEAGENT_MOUNTS", "{}")).items():
        sys.modules[name] = package = ModuleType(name)
        package.__path__ = [folder]


def _split(arguments: list[str]) -> tuple[list[str], list[str]]:
    """The interpreter's options, and the program with its arguments."""
    options: list[str] = []
    while arguments and arguments[0].startswith("-") and arguments[0] not in ("-", "--"):
        # Taken a word at a time, since all that follows -c or -m is the program's.
        for taken in (1, 2):
            try:
                found, _ = getopt.getopt(arguments[:taken], _SHORT_OPTIONS, _LONG_OPTIONS)
                break
            except getopt.GetoptError:
                continue
        else:
            return arguments, []  # Python itself will say what is wrong.
        arguments = arguments[taken:]
        for option, value in found:
            if option in ("-c", "-m"):
                return options, [option, value, *arguments]
            options += [option, value] if value else [option]
    return options, arguments[1:] if arguments[:1] == ["--"] else arguments


def _start(argv: list[str], first_folder: str) -> None:
    sys.argv = argv
    if not sys.flags.isolated and not getattr(sys.flags, "safe_path", False):
        sys.path.insert(0, first_folder)


def _run_script(script: str, argv: list[str], main: ModuleType) -> None:
    if not os.path.exists(script):
        print(f"{sys.executable}: can't open file {script!r}: there is none", file=sys.stderr)
        sys.exit(2)
    if os.path.isdir(script) or script.endswith((".zip", ".pyz")):
        sys.argv = argv
        sys.path.insert(0, os.path.abspath(script))
        runpy._run_module_as_main("__main__", alter_argv=False)  # type: ignore[attr-defined]
        return
    _start(argv, os.path.dirname(os.path.realpath(script)))
    main.__file__ = os.path.abspath(script)
    with open(script, "rb") as file:
        source = file.read()
    exec(compile(source, main.__file__, "exec", dont_inherit=True), vars(main))
