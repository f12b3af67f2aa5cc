"""Add to a chosen release the plugins that it requires."""

from hmapdev.base.errors import HmapError
from hmapdev.base.versions import satisfies
from hmapdev.index.choosing import Choice, Chooser, HeldBackError, Plan

MAX_REQUIRED = 100


def with_required(chooser: Chooser, wanted: Choice, plan: Plan) -> list[Choice]:
    """It comes last, and each that the host lacks comes before what requires it."""
    chosen, ordered = {wanted.name: wanted}, dict[str, Choice]()

    def visit(choice: Choice, path: list[str]) -> None:
        if choice.name in path:
            raise HmapError(f"plugins require each other: {' -> '.join([*path, choice.name])}")
        if len(chosen) > MAX_REQUIRED + 1:
            raise HmapError(f"{wanted.name} requires over {MAX_REQUIRED} other plugins")
        for name, specifier in choice.release.requires.items():
            if name not in chosen:
                present = chooser.installed.get(name)
                if present and satisfies(present.version, specifier):
                    continue
                chosen[name] = _required(chooser, name, specifier, choice, plan.get(name))
            if name not in ordered:
                visit(chosen[name], [*path, choice.name])
        ordered[choice.name] = choice

    visit(wanted, [])
    _require_agreement(chooser, wanted.name, ordered, plan)
    return list(ordered.values())


def _require_agreement(
    chooser: Chooser, wanted: str, chosen: dict[str, Choice], plan: Plan
) -> None:
    """The chosen suit each other, and those that only came along suit the plugins that stay."""
    for choice in chosen.values():
        for name, specifier in choice.release.requires.items():
            if name in chosen and not satisfies(got := chosen[name].release.version, specifier):
                raise HmapError(
                    f"{choice.name} requires {name}{specifier}, but {got} was chosen",
                    hint=f"Name a version that suits all: hmapdev install {name}==VERSION",
                )
    for other, present in chooser.installed.items():
        if other not in chosen and not isinstance(plan.get(other), Choice):
            for name in (present.requires.keys() & chosen.keys()) - plan.keys():
                if not satisfies(chosen[name].release.version, wish := present.requires[name]):
                    raise HeldBackError(
                        f"{wanted} needs a newer {name}, and {other} requires {name}{wish}",
                        hint=f"To upgrade it all the same: hmapdev install {name}",
                    )


def _required(
    chooser: Chooser, name: str, specifier: str, by: Choice, planned: Choice | HmapError | None
) -> Choice:
    if isinstance(planned, Choice):
        return planned
    try:
        if planned:
            raise planned
        if bound := chooser.lookup.bound(name):
            index = chooser.lookup.index(bound)
        else:
            index = by.source if name in by.source.plugins else chooser.lookup.only_source(name)
        return chooser.choose(name, index, specifier=specifier)
    except HmapError as error:
        kind = HeldBackError if isinstance(error, HeldBackError) else HmapError
        reason = f"{by.name} requires the plugin {name}{specifier}: {error.message}"
        raise kind(reason, hint=error.hint) from None
