"""Other interpreters, for tests that need one."""

import pytest

from hmapdev.base.pythons import find_python


def python_3(minor):
    return find_python([minor]) or pytest.skip(f"needs python3.{minor} on PATH")
