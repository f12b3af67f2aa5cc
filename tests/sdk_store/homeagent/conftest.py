"""Every test that runs a plugin runs it both forked from a warm parent and started by itself."""

import pytest

from hmapdev.runtime.process.warm import COLD_VARIABLE


@pytest.fixture(scope="module", autouse=True)
def how_started(request):
    """A fixture that keeps a plugin running asks for this one, and so is made twice."""
    with pytest.MonkeyPatch.context() as patch:
        if getattr(request, "param", None) == "cold":
            patch.setenv(COLD_VARIABLE, "1")
        yield


def pytest_generate_tests(metafunc):
    if hasattr(metafunc.module, "Harness") or "start_plugin" in metafunc.fixturenames:
        metafunc.parametrize("how_started", ["warm", "cold"], indirect=True, scope="module")
