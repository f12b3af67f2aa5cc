"""The skeleton of a QQ bot that talks to NapCat."""

from hmapdev.project.scaffold import Skeleton, pin


def skeleton(name: str, sdk: str | None) -> Skeleton:
    return Skeleton(["qq"], {"sdk": pin(sdk, "python")}, "hmapdev build")
