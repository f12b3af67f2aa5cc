"""Tell from Go's errors that a project needs a later SDK, and which."""

import re
from pathlib import Path

from hmapdev.base.versions import version_order
from hmapdev.families.go.upstream import GoSdk
from hmapdev.sdk import store

# A name that the compiler looked for in the package `sdk`, or in one of its types.
_MISSING = re.compile(
    r"undefined: \w*sdk\.(\w+)"
    r"|\(type \*?\S*sdk\"?\.\w+ has no field or method (\w+)"
    r"|unknown field (\w+) in struct literal of type \S*sdk\"?\."
)


def later_sdk_hint(errors: str, used: GoSdk) -> str:
    """Empty unless `errors` name something that the SDK lacks."""
    names = sorted({"".join(groups) for groups in _MISSING.findall(errors)})
    if not names:
        return ""
    lack = f"SDK v{used.version} has no {', '.join(names)}."
    for sdk in reversed(store.available()):
        folder = sdk.part("go")
        is_later = version_order(sdk.version) > version_order(used.version)
        if folder and is_later and _mentions_all(folder, names):
            return f'{lack} v{sdk.version} does: set "sdk": "{sdk.version}" in plg.json.'
    return (
        f"{lack} If that is from a later SDK, run `hmapdev sdk install latest`, or "
        '`hmapdev sdk install main` for what is not yet released, and set "sdk" in plg.json '
        "to the version that it prints."
    )


def _mentions_all(folder: Path, names: list[str]) -> bool:
    code = "".join(path.read_text("utf-8", "replace") for path in folder.glob("sdk/*.go"))
    words = set(re.findall(r"\w+", re.sub(r"//.*", "", code)))
    return words.issuperset(names)
