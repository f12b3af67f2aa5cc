"""New Go projects."""

from hmapdev.families.go.compiler import find_go
from hmapdev.families.go.gomod import quote
from hmapdev.families.go.upstream import open_sdk
from hmapdev.project.scaffold import Skeleton, pin
from hmapdev.sdk import store


def go_skeleton(template: str, name: str, asked_sdk: str | None) -> Skeleton:
    find_go()
    sdk = open_sdk(store.resolve(pin(asked_sdk, "go"), "go"))
    context = {
        "sdk": sdk.version,
        "sdk_module": sdk.module,
        "sdk_folder": quote(str(sdk.folder)),
        "go_version": sdk.go,
        "setup_steps": [("Install the SDK", f"hmapdev sdk install {sdk.folder.name}")],
    }
    if template == "qq":
        return Skeleton(["go/common", "qq-go"], context, "hmapdev build")
    return Skeleton(["go/common", "go/basic"], context, f"hmapdev call . {name}_hello")
