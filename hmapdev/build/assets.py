"""The files that ship beside a Go or Lua plugin, whose code all goes into its entry file."""

from collections.abc import Iterator

from hmapdev.project.model import Project


def asset_names(project: Project) -> Iterator[str]:
    for name in project.files:
        match name.split("/"):
            case ["README.md" | "LICENSE"] | ["rawfile", _, *_]:
                yield name
            case ["skill", skill, *_] if skill.startswith("."):
                continue
            case ["skill", _]:
                hint = "Give each skill a folder, as in skill/NAME/SKILL.md."
                project.report.error("skill", "is outside any skill", file=name, hint=hint)
            case ["skill", _, *_]:
                yield name
