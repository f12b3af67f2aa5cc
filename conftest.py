import pytest


@pytest.fixture(scope="session", autouse=True)
def shared_cache(tmp_path_factory):
    """Keep tests out of the user's cache, SDK store and runtime home."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HMAPDEV_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("HOMEAGENT_SDK_DIR", str(tmp_path_factory.mktemp("store") / "sdk"))
        patch.delenv("HOLOGRAM_SDK_DIR", raising=False)
        patch.setenv("HMAPDEV_HOME", str(tmp_path_factory.mktemp("home")))
        # Hundreds of commands are started, and each would compile hmapdev again.
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        yield
