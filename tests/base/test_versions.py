from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from hmapdev.base.versions import release_numbers, version_order


def test_versions_rise():
    rising = ["dev", "main", "0", "0.9", "1.2a1", "1.2.0-beta.2", "1.2rc2", "1.2-rc.10", "1.2"]
    rising += ["1.2.post1", "1.2.1", "v1.10.0", "2026.1.1"]
    assert all(version_order(low) < version_order(high) for low, high in pairwise(rising))


def test_spellings_of_one_version():
    assert len({version_order(text) for text in ("1.2", "v1.2.0", " 1.2.0+abc", "1.02")}) == 1


def test_release_numbers_keep_their_zeros():
    assert [release_numbers(text) for text in ("1.21.0", "1.21rc2", "")] == [
        (1, 21, 0),
        (1, 21),
        (),
    ]


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.text("019.-+vrc版²", max_size=30), max_size=4))
def test_any_text_has_a_place(texts):
    assert sorted(map(version_order, texts)) == sorted(map(version_order, reversed(texts)))
