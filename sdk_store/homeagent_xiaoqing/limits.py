"""Check the limits that a plugin passes to `core`."""

import math
from typing import Any


def require_positive(**limits: object) -> None:
    for name, value in limits.items():
        if type(value) is not int or value <= 0:
            raise ValueError(f"{name} must be a positive integer")


def positive_number(name: str, value: Any) -> float:
    if type(value) not in (int, float) or not 0 < value < math.inf:
        raise ValueError(f"{name} must be a positive, finite number")
    return float(value)


class Limits:
    """The base of a dataclass whose every field is a limit."""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            positive_number(name, value)
