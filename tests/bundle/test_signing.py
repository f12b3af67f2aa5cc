import hashlib
import json
import os

import pytest

from hmapdev.base.errors import HmapError
from hmapdev.bundle.filelist import Record
from hmapdev.bundle.keys import generate_keys, load_private_key, load_public_key
from hmapdev.bundle.signing import examine, sign
from tests.build.projects import build_one, make_project
from tests.bundle.helpers import alter, contents, plugin, verify, write_bundle, write_zip
from tests.support import hmapdev

LIST, SIGNATURE = ".hmap/files.json", ".hmap/signature.json"


@pytest.fixture
def key(tmp_path):
    return generate_keys(tmp_path / "key", tmp_path / "key.pub")


@pytest.fixture
def signed(tmp_path, key):
    bundle = write_bundle(tmp_path / "a.hmap", {"a": b"1", "b": b"2"})
    return sign(bundle, load_private_key(tmp_path / "key")).path


def codes(bundle, *trusted):
    return [violation.code for violation in examine(bundle, trusted).violations]


def test_from_the_command_line(tmp_path):
    def run(*args, **options):
        return hmapdev(*args, cwd=tmp_path, **options)

    bundle = write_bundle(tmp_path / "a.hmap", record=Record(("linux/arm64",), "digest"))
    before = contents(bundle)
    fingerprint = json.loads(run("keygen", "--json").stdout)["fingerprint"]
    private = tmp_path / "hmapdev.key"
    assert private.stat().st_mode & 0o777 == 0o600
    assert "not signed" in run("verify", bundle, "--key", "hmapdev.key.pub", status=1).stderr
    assert "HMAPDEV_SIGNING_KEY" in run("sign", bundle, status=2).stderr

    sums = tmp_path / "SHA256SUMS"
    sums.write_text(f"{hashlib.sha256(bundle.read_bytes()).hexdigest()}  a.hmap\n")
    run("sign", bundle, "--key", private)
    once = bundle.read_bytes()
    assert sums.read_text() == f"{hashlib.sha256(once).hexdigest()}  a.hmap\n"
    run("sign", bundle, env={"HMAPDEV_SIGNING_KEY": private.read_text()})
    assert bundle.read_bytes() == once
    assert contents(bundle) == before | {SIGNATURE: contents(bundle)[SIGNATURE]}
    assert fingerprint in run("verify", bundle, "--key", "hmapdev.key.pub").stdout

    report = json.loads(run("verify", alter(bundle, {"x": b""}), "--json", status=1).stdout)
    assert (report["ok"], report["problems"][0]["file"]) == (False, "x")


@pytest.mark.parametrize("existing", ["key", "key.pub"])
def test_a_key_is_never_overwritten(tmp_path, existing):
    (tmp_path / existing).write_text("precious")
    with pytest.raises(HmapError, match="never overwritten"):
        generate_keys(tmp_path / "key", tmp_path / "key.pub")
    assert {p.name: p.read_text() for p in tmp_path.iterdir()} == {existing: "precious"}


def test_every_difference_is_found(signed, key):
    assert codes(signed, key) == []
    alter(signed, {"a": b"9", "b": None, "c": b""}, {"plugin.json": 0o755})
    assert codes(signed, key) == ["file-changed", "file-removed", "file-added", "file-changed"]


def test_a_new_file_list_breaks_the_signature(tmp_path, signed, key):
    forged = write_bundle(tmp_path / "forged.hmap", {"a": b"9"})
    alter(forged, {SIGNATURE: contents(signed)[SIGNATURE]})
    assert codes(forged) == codes(forged, key) == ["signature-invalid"]


def test_the_signature_file_has_no_room_for_more(signed, key):
    padded = contents(signed)[SIGNATURE].replace(b"{", b'{"extra": 1, ')
    assert codes(alter(signed, {SIGNATURE: padded}), key) == ["signature-invalid"]


@pytest.mark.parametrize("removed", [[LIST], [SIGNATURE], [LIST, SIGNATURE]])
def test_stripping_does_not_get_past_a_trusted_key(signed, key, removed):
    alter(signed, dict.fromkeys(removed))
    assert {"unsigned", "signature-invalid"} & set(codes(signed, key))


def test_any_trusted_key_will_do_and_no_other(tmp_path, signed, key):
    other = generate_keys(tmp_path / "other", tmp_path / "other.pub")
    verify(signed, [other, key])
    with pytest.raises(HmapError, match=key.fingerprint):
        verify(signed, [other])


def test_an_altered_bundle_is_not_signed(tmp_path, signed):
    before = alter(signed, {"a": b"9"}).read_bytes()
    with pytest.raises(HmapError, match="a: was changed"):
        sign(signed, load_private_key(tmp_path / "key"))
    assert signed.read_bytes() == before


def test_an_edit_is_not_signed_though_the_file_list_is_deleted_or_rewritten(tmp_path, signed):
    forged = contents(write_bundle(tmp_path / "b.hmap", {"a": b"9", "b": b"2"}))[LIST]
    for file_list in (forged, None):
        alter(signed, {"a": b"9", LIST: file_list})
        with pytest.raises(HmapError, match="does not match the files"):
            sign(signed, load_private_key(tmp_path / "key"))


def test_a_launcher_gives_away_an_edit_with_neither_list_nor_signature(tmp_path, key):
    bundle = build_one(make_project(tmp_path / "p")).rename(tmp_path / "moved.hmap")
    sign(bundle, load_private_key(tmp_path / "key"))
    alter(bundle, {"plugin.py": b"", LIST: None, SIGNATURE: None})
    with pytest.raises(HmapError, match="made for other files"):
        sign(bundle, load_private_key(tmp_path / "key"))


@pytest.mark.parametrize(
    ("file", "line", "encoding"),
    [
        ("SHA256SUMS", f"{'0' * 64}  beta.hmap\n{{}} *./a.hmap\r\n", "utf-8"),
        ("SHA256SUMS", "SHA256 (a.hmap) = {}\n", "utf-8-sig"),
        ("a.hmap.sha256", "{}\r\n", "utf-16"),
    ],
)
def test_a_checksum_beside_it_must_agree_and_is_kept_true(tmp_path, key, file, line, encoding):
    def true_line():
        return line.format(hashlib.sha256(bundle.read_bytes()).hexdigest()).encode(encoding)

    bundle = write_bundle(tmp_path / "a.hmap")
    (tmp_path / file).write_bytes(true_line())
    sign(bundle, load_private_key(tmp_path / "key"))
    assert (tmp_path / file).read_bytes() == true_line()
    write_bundle(bundle, {"swapped": b""})
    with pytest.raises(HmapError, match="another checksum"):
        sign(bundle, load_private_key(tmp_path / "key"))


def test_upstream_s_bundle_can_be_verified_once_signed(tmp_path, key):
    bundle = write_zip(tmp_path / "a.hmap", plugin())
    assert codes(bundle) == ["no-file-list"]
    sign(bundle, load_private_key(tmp_path / "key"))
    assert codes(bundle, key) == []


def test_signing_through_a_link_signs_the_file(tmp_path, key):
    bundle = write_bundle(tmp_path / "a.hmap")
    os.symlink(bundle, tmp_path / "latest.hmap")
    sign(tmp_path / "latest.hmap", load_private_key(tmp_path / "key"))
    assert codes(bundle, key) == []


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_keys_as_windows_saves_them(tmp_path, key, encoding):
    for path in (tmp_path / "key", tmp_path / "key.pub"):
        path.write_text(path.read_text(), encoding, newline="\r\n")
    assert load_public_key(tmp_path / "key.pub") == key
    assert load_private_key(tmp_path / "key").public_key().public_bytes_raw() == key.raw


def test_the_wrong_half_of_a_pair(tmp_path, key):
    with pytest.raises(HmapError, match=r"the \.pub file"):
        load_public_key(tmp_path / "key")
    with pytest.raises(HmapError, match="private key"):
        load_private_key(tmp_path / "key.pub")
