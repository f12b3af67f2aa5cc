import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hmapdev.project.globs import Pattern, Rules


@pytest.mark.parametrize(
    ("line", "path", "matches"),
    [
        ("*a*a*a*a*a*a*a*a*a*b", "a" * 250, False),
        ("*a*a*a*a*a*a*a*a*a*b", "ba" * 120, False),
        ("*a*a*a*a*a*a*a*a*a*b", "ab" * 120, True),
        ("**/a/" * 20 + "b?", "b/" + "a/" * 90 + "c", False),
        ("[" * 5000, "[" * 200, False),
        ("\\#notes\\ ", "x/#notes ", True),
        ("[]x]y", "]y", True),
        ("a[/]b", "a/b", False),
        ("[z-a]", "m", False),
        ("资料/*.txt", "资料/一.txt", True),
    ],
    ids=lambda value: str(value)[:20],
)
def test_patterns_and_that_none_hangs(line, path, matches):
    assert bool(Rules([line]).match(path, is_folder=False)) == matches


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.text("ab/*?[]!\\-^:", min_size=1, max_size=7), st.text("ab/]-", min_size=1, max_size=5))
def test_the_index_loses_no_match(line, path):
    indexed = Rules([line, *["other"] * 30])
    assert bool(indexed.match(path, True)) == Pattern(line).matches(path, True)


def test_a_long_file_costs_little_more_for_each_path_than_a_short_one():
    forms = ["*.ext{}", "/gen{}/", "**/cache{}/*.tmp", "file{}*.txt"]
    paths = [f"src/{n % 50}/module{n}.py" for n in range(2000)]

    def cost(lines):
        rules = Rules(forms[n % 4].format(n) for n in range(lines))
        start = time.process_time()
        assert not any(rules.match(path, False) for path in paths)
        return time.process_time() - start

    assert cost(2000) < 10 * cost(40)
