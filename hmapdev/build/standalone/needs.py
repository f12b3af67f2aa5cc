"""What a standalone bundle still needs of its host, and whether its Python suits its code."""

from collections.abc import Sequence

from hmapdev.base.platforms import Platform
from hmapdev.base.pythons import in_prose, minor_of, minors_in
from hmapdev.base.versions import version_order
from hmapdev.build.dependencies.lock import Interpreter
from hmapdev.bundle.needs import HostNeeds
from hmapdev.project.imports import Scan
from hmapdev.project.manifest import PLG_JSON
from hmapdev.project.problems import Report

# They need a screen, a terminal or an installer.
LEFT_OUT_MODULES = ("tkinter", "turtle", "turtledemo", "idlelib", "curses", "readline", "ensurepip")


def remaining_needs(
    needs: HostNeeds, interpreter: Interpreter, platforms: Sequence[Platform], report: Report
) -> HostNeeds:
    """`needs` are those of the same bundle without its Python."""
    if minor_of(interpreter.python) not in minors_in(needs.python):
        report.error(
            "python-version",
            f"the bundle would carry Python {interpreter.python}, "
            f"and it needs {in_prose(needs.python)}",
            hint=f'Set "python": "{needs.python[0].removesuffix("+")}" in {PLG_JSON}.',
        )

    def floor(system: str, of_packages: str) -> str:
        floors = [interpreter.targets[str(each)].floor for each in platforms if each.os == system]
        return max(filter(None, [of_packages, *floors]), key=version_order, default="")

    return HostNeeds(glibc=floor("linux", needs.glibc), macos=floor("darwin", needs.macos))


def report_left_out(scan: Scan, report: Report) -> None:
    for use in scan.standard:
        if use.top in LEFT_OUT_MODULES and use.required and use.possible:
            why = f"the Python of a standalone bundle has no {use.top}"
            hint = "Do without it, import it inside a `try`, or build with --no-standalone."
            report.guess(
                "standalone-module",
                why,
                subject=use.top,
                is_error=use.reached,
                file=use.file,
                line=use.line,
                hint=hint,
            )
