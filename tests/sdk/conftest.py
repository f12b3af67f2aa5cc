import pytest


@pytest.fixture(autouse=True)
def root(tmp_path, monkeypatch):
    """An empty store, and a remote that cannot be the real one."""
    monkeypatch.setenv("HOMEAGENT_SDK_DIR", str(tmp_path / "SDK 仓库"))
    monkeypatch.setenv("HMAPDEV_SDK_REMOTE", str(tmp_path / "no remote"))
    return tmp_path / "SDK 仓库"
