import pytest

from tests.runtime.install.migrator import release


@pytest.fixture(scope="session")
def releases(tmp_path_factory):
    root = tmp_path_factory.mktemp("releases")
    return {version: release(root, version) for version in "12x"}
