import pytest

from hmapdev.runtime.home import trees


@pytest.mark.parametrize("count", [3, 100])
def test_durable_copies_are_whole_however_they_are_flushed(tmp_path, count):
    source, target = tmp_path / "source", tmp_path / "target"
    source.mkdir()
    for number in range(count):
        (source / str(number)).write_text(str(number))
    with trees.copier(durable=True) as copy:
        trees.copy_all(source, target, trees.names(source), copy)
    assert sorted(int(path.read_text()) for path in target.iterdir()) == list(range(count))
