import shutil

import pytest

from tests.bundle.helpers import alter
from tests.plugins import Service, bundle
from tests.released.stored import unpacked
from tests.support import hmapdev


@pytest.fixture(scope="module")
def bundles(tmp_path_factory):
    """One plugin: unsigned, and signed with each of two keys."""
    root = tmp_path_factory.mktemp("signed")
    made = {"none": bundle(root, "keeper", "")}
    for key in ("first", "second"):
        made[key] = shutil.copy(made["none"], root / f"{key}.hmap")
        hmapdev("keygen", root / key)
        hmapdev("sign", made[key], "--key", root / key)
    return made


def install(home, bundle, *options, status=0):
    return hmapdev("install", bundle, "--home", home, *options, status=status).stderr


def test_trusted_keys_outlast_a_restart(tmp_path, bundles):
    with Service(tmp_path, "--trust", bundles["first"].with_suffix(".pub")) as service:
        assert service.install(bundles["none"]).status_code == 400
        assert service.install(bundles["first"]).status_code == 200
    with Service(tmp_path):
        for other in ("none", "second"):
            assert "not trusted" in install(tmp_path, bundles[other], "--accept-signer", status=1)
        install(tmp_path, bundles["first"])


def test_another_signer_or_none_needs_the_owners_word(tmp_path, bundles):
    with Service(tmp_path, bundles["none"]) as service:
        install(tmp_path, bundles["first"])
        assert "is not signed" in install(tmp_path, bundles["none"], status=1)
        service.api.delete("/plugins/keeper").raise_for_status()
        assert "--accept-signer" in install(tmp_path, bundles["second"], status=1)
        install(tmp_path, bundles["second"], "--accept-signer")
        install(tmp_path, bundles["first"], status=1)


def test_the_signer_of_what_0_1_0_installed_is_known(tmp_path, bundles):
    with Service(home := unpacked("home", tmp_path)):
        assert "5ca929a2ee2e333b5a1ce92ae0c7184a" in install(home, bundles["none"], status=1)


def test_a_signature_that_does_not_fit_is_refused(tmp_path, bundles):
    forged = alter(shutil.copy(bundles["first"], tmp_path / "f.hmap"), {".hmap/files.json": None})
    with Service(tmp_path / "home") as service:
        assert "altered after it was signed" in service.install(forged).json()["details"]


def test_a_rollback_to_unsigned_code_does_not_forget_the_signer(tmp_path, bundles):
    with Service(home := tmp_path / "home", bundle(tmp_path, "keeper", "# older")) as service:
        install(home, bundles["first"])
        service.api.post("/plugins/keeper/rollback").raise_for_status()
        assert "is not signed" in install(home, bundles["none"], status=1)
