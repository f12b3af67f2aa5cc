import pytest

from tests.plugins import KERNEL_TOOL, bundle


@pytest.fixture(scope="session")
def kernel_bundle(tmp_path_factory):
    """The plugin `k`, whose tool makes any call that a plugin can."""
    return bundle(tmp_path_factory.mktemp("k"), "k", KERNEL_TOOL)
