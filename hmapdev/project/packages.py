"""A package's name in its normal form, without the import time of `packaging`."""

import re


def package_name(requirement: str) -> str:
    return re.sub(r"[-_.]+", "-", re.split(r"[^\w.-]", requirement.strip())[0]).lower()
