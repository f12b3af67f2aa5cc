from hypothesis import given, settings
from hypothesis import strategies as st

from hmapdev.runtime.process.arena import Arena


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(st.integers(-8, 300), max_size=60))
def test_blocks_never_overlap_and_all_space_comes_back(steps):
    arena, live = Arena(64, 1024), {}
    for step in steps:
        if step <= 0 and live:
            start = list(live)[step % len(live)]
            arena.free(start)
            del live[start]
            assert not arena.holds(start, 1)
        elif (start := arena.allocate(step)) is not None:
            assert 64 <= start <= start + step <= 64 + 1024
            assert all(start + step <= at or at + size <= start for at, size in live.items())
            assert arena.holds(start, step)
            assert not arena.holds(start + 1, step)
            live[start] = step
    for start in live:
        arena.free(start)
    assert (arena.used, arena.allocate(1024)) == (0, 64)
