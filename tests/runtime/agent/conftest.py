import pytest

from hmapdev.testing import Harness


@pytest.fixture
def bare_runtime():
    with Harness() as harness:
        yield harness
