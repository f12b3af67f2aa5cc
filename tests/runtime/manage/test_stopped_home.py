import shutil

from tests.plugins import Service, bundle
from tests.support import hmapdev


def test_a_command_for_a_stopped_home_says_what_to_do_and_reaches_no_other(tmp_path):
    plugin, copy = bundle(tmp_path, "p", ""), tmp_path / "备份 1"
    with Service(tmp_path / "home", plugin) as service:
        shutil.copytree(service.home, copy, symlinks=True)
        for command in (["plugins", "remove", "p", "--purge"], ["install", plugin]):
            error = hmapdev(*command, "--home", copy, status=1).stderr
            assert f"hmapdev run --home '{copy}'" in error
        assert service.api.get("/plugins/p").json()["alive"]
    error = hmapdev("plugins", "disable", "p", "--home", service.home, status=1).stderr
    assert "disabled_plugins" in error
