import base64
import json
import random
import re
import tracemalloc
from urllib.parse import quote, quote_plus

import httpx
import pytest

from hmapdev.runtime.logs.masks import EARLIER_VALUES, HIDDEN, Masks

SPELLINGS = [
    str,
    repr,
    ascii,
    quote,
    quote_plus,
    json.dumps,
    lambda secret: repr(secret.encode()),
    lambda secret: repr(f"'\"{secret}"),
    lambda secret: quote(secret, safe="").replace("%2F", "%2f"),
    lambda secret: str(httpx.URL("http://host/", params={"key": secret})),
]


def masks_of(*secrets):
    masks = Masks()
    masks.replace("", secrets)
    return masks


@pytest.mark.parametrize("spell", SPELLINGS)
def test_a_secret_is_masked_however_it_is_spelled(spell):
    chance = random.Random(1)
    middles = ["/+key=", *("".join(chance.choices("/+=&\\'\" é密<a", k=6)) for _ in range(100))]
    for middle in middles:
        secret = f"s3cr3t{middle}z9"
        masked = masks_of(secret).apply(f"before {spell(secret)} after")
        assert "s3cr3t" not in masked
        assert HIDDEN in masked
        assert (masked[:7], masked[-6:]) == ("before ", " after")


def test_numbers_nested_values_and_each_line_are_masked():
    masks = masks_of(918273, {"keys": ["first line\nsecond line"]}, True, None, "abc")
    assert masks.apply("918273, second line") == f"{HIDDEN}, {HIDDEN}"
    assert masks.apply("True None abc 50%25 a+b") == "True None abc 50%25 a+b"


def test_rotation_takes_flat_memory_and_forgets_only_its_own_old_values():
    masks = masks_of("never rotated")
    tracemalloc.start()
    for turn in range(200):
        masks.replace("a.token", [f"token-{turn}-" * 500])
        masks.apply("a line")
    used = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert used < 200_000
    for text in ("never rotated", "token-199-" * 500, f"token-{199 - EARLIER_VALUES}-" * 500):
        assert masks.apply(text) == HIDDEN


@pytest.mark.parametrize("secret", ["sk-0123456789abcdefghijklmnopqrstuvwxyz", "hunter2!"])
def test_what_a_cut_leaves_of_a_secret_is_masked(secret):
    masks = masks_of(secret)
    for kept in range(min(8, len(secret) // 2), len(secret)):
        assert masks.apply(f'got "{secret[:kept]}…') == f'got "{HIDDEN}…'
        assert masks.apply(f"'{secret[:kept]}...{secret[-kept:]}'") == f"'{HIDDEN}...{HIDDEN}'"
    for harmless in (f"{secret[:3]}…", "and so on... and on", f"{secret[:7]} and…"):
        assert masks.apply(harmless) == harmless


def test_a_secret_that_is_cut_with_no_ellipsis_is_masked():
    secret = base64.b64encode(random.Random(1).randbytes(240)).decode()
    masks = masks_of(secret, secret[30:40], f"{secret[:20]}-old")
    with pytest.raises(ValueError, match=re.escape(secret[:100])) as error:
        int(secret)
    assert masks.apply(str(error.value)) == f"invalid literal for int() with base 10: '{HIDDEN}"
    for kept in range(12, len(secret)):
        for part in (secret[:kept], secret[-kept:], quote(secret[:kept], safe="")):
            assert masks.apply(f"({part}) or {part}") == f"({HIDDEN}) or {HIDDEN}"
    assert masks.apply(quote_plus(secret)) == HIDDEN


def test_text_that_only_starts_like_a_secret_is_not_masked():
    masks = masks_of("https://hooks.example.com/send/0123456789", "eyJhbGciOiJIUzI1NiJ9.ours")
    for harmless in ("see https://hooks.example.com/", "eyJhbGciOiJIUzI1NiJ9.theirs"):
        assert masks.apply(harmless) == harmless
    assert masks.apply("POST /send/0123456789") == f"POST /{HIDDEN}"


@pytest.mark.parametrize("prefix", ["base64://", "data:image/png;base64,"])
def test_only_a_short_secret_in_a_real_file_is_put_down_to_chance(prefix):
    masks, picture = masks_of("demo", "longsecret"), "A" * 2000
    assert masks.apply(file := f"{prefix}{picture}demo{picture}") == file
    for text in ("demo", f"{picture} demo", f"{picture}longsecret"):
        assert masks.apply(prefix + text).endswith(HIDDEN)
