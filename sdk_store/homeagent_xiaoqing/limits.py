"""Check the limits that a plugin passes to `core`."""


def require_positive(**limits: object) -> None:
    for name, value in limits.items():
        if type(value) is not int or value <= 0:
            raise ValueError(f"{name} must be a positive integer")
